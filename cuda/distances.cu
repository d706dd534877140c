// Matrices of distances, and their gradient.
#include "cuda/band.cuh"

namespace toporeg::cuda {
namespace {

template <class T>
struct DistancePulls {
  Band<T> band;
  bool is_one_cloud;
  const T* distances;
  const T* by_distances;
  T* by_points;

  __device__ auto reader(int64_t cloud) const {
    const int64_t width = band.pairs.samples.size;
    const int64_t first = cloud * band.queries * width;
    return [this, width, first, ruler = band.ruler_for_pulls(cloud)](int query, int sample) {
      const int64_t entry = first + query * width + sample;
      const T mirrored = is_one_cloud ? by_distances[first + sample * width + query] : 0;
      return [ruler, slope = by_distances[entry] + mirrored, distance = distances[entry]] {
        return ruler.strength(slope, distance);
      };
    };
  }

  __device__ void store(int64_t /*cloud*/, int64_t row, int64_t channel, T sum) const {
    by_points[row * band.pairs.queries.channels + channel] = sum;
  }
};

}  // namespace

template <class T>
void distances(const CloudPairs<T>& pairs, T* distances, Device& device) {
  if (pairs.queries.count == 0) return;
  measure(Band<T>::whole(pairs, distances, device), device);
}

template <class T>
void distances_backward(const CloudPairs<T>& pairs, Side side, const T* distances,
                        const T* by_distances, T* by_points, Device& device) {
  if (pairs.queries.count == 0) return;
  const DistancePulls<T> pulls{Band<T>::whole(pairs, nullptr, device), side == Side::kBoth,
                               distances, by_distances, by_points};
  Pull<T, DistancePulls<T>>::launch(pulls, side == Side::kSamples, device);
}

template void distances(const CloudPairs<float>&, float*, Device&);
template void distances(const CloudPairs<double>&, double*, Device&);
template void distances_backward(const CloudPairs<float>&, Side, const float*, const float*, float*,
                                 Device&);
template void distances_backward(const CloudPairs<double>&, Side, const double*, const double*,
                                 double*, Device&);

}  // namespace toporeg::cuda
