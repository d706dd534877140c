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

  __device__ T strength(int64_t cloud, int64_t query, int64_t sample) const {
    const int64_t width = band.pairs.samples.size;
    const int64_t top = cloud * band.queries;
    const int64_t entry = (top + query) * width + sample;
    const T mirrored = is_one_cloud ? by_distances[(top + sample) * width + query] : 0;
    return band.ruler_for_pulls(cloud).strength(by_distances[entry] + mirrored, distances[entry]);
  }

  __device__ void store(int64_t /*cloud*/, int64_t row, int64_t channel, T sum) const {
    by_points[row * band.pairs.queries.channels + channel] = sum;
  }
};

}  // namespace

template <class T>
void distances(const CloudPairs<T>& pairs, T* distances, Device& device) {
  if (pairs.queries.count == 0) return;
  Measure<T>::launch(Band<T>::whole(pairs, distances, device), device);
}

template <class T>
void distances_backward(const CloudPairs<T>& pairs, Side side, const T* distances,
                        const T* by_distances, T* by_points, Device& device) {
  if (pairs.queries.count == 0) return;
  const DistancePulls<T> pulls{Band<T>::whole(pairs, nullptr, device), side == Side::kBoth,
                               distances, by_distances, by_points};
  if (side == Side::kSamples) {
    Pull<T, true>::launch(pulls, device);
  } else {
    Pull<T, false>::launch(pulls, device);
  }
}

template void distances(const CloudPairs<float>&, float*, Device&);
template void distances(const CloudPairs<double>&, double*, Device&);
template void distances_backward(const CloudPairs<float>&, Side, const float*, const float*, float*,
                                 Device&);
template void distances_backward(const CloudPairs<double>&, Side, const double*, const double*,
                                 double*, Device&);

}  // namespace toporeg::cuda
