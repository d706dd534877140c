// Distances to measure, a band of queries at a time.
#include "cuda/band.cuh"
#include "math/dtm.h"

namespace toporeg::cuda {
namespace {

/// A warp takes a query. It writes the value or, backward, replaces the distances with strengths.
template <class T>
struct Enclose {
  Band<T> band;
  double mass;
  T power;
  T* values;           // Forward only.
  const T* by_values;  // Backward only.

  void launch(const Device& device) const {
    Measure<T>::launch(band, device);
    launch_stage<Enclose>(*this, divide_up(band.clouds * band.queries, kMaxWarps), device);
  }

  __device__ static void run(const Enclose& work, Crew crew) {
    const Band<T>& band = work.band;
    crew.by_warp(band.clouds * band.queries, [&](int64_t task) {
      const int64_t cloud = band.first_cloud + task / band.queries;
      const int64_t query = task % band.queries;
      const T value = query < band.queries_of(cloud).count ? work.enclose(cloud, query) : 0;
      if (work.values != nullptr && lane() == 0) work.values[band.start(cloud) + query] = value;
    });
  }

  __device__ __forceinline__ T enclose(int64_t cloud, int64_t query) const {
    const auto samples = static_cast<int>(band.pairs.samples.length(cloud));
    if (samples == 0 || !band.magnitudes[cloud].is_finite()) return math::kNaN<T>;
    const auto k = math::Neighbours<T>::of(mass, samples);
    T* const row = band.matrix_of(cloud)[query];
    const int own = divide_up(samples - lane(), kWarp);
    const auto distance = [&](int i) { return row[i * kWarp + lane()]; };
    const T radius = math::select_by_bisection<T, WholeWarp>(own, k.touched, distance);
    const math::Ball<T> ball = math::powered_ball<WholeWarp>(radius, k.count, power, own, distance);
    if (values != nullptr) return ball.dtm;

    const math::Ruler<T> ruler = band.ruler_for_pulls(cloud);
    const T slope = by_values[band.start(cloud) + query];
    int on_rim = 0;  // The samples there take it up in index order.
    for (int sample = lane(); sample - lane() < samples; sample += kWarp) {
      const T length = sample < samples ? row[sample] : math::kNaN<T>;
      const unsigned ties = __ballot_sync(kAllLanes, length == radius);
      const T rest = ball.rim - static_cast<T>(on_rim + __popc(ties & ((1U << lane()) - 1)));
      on_rim += __popc(ties);
      const T share = length < radius ? 1 : (length == radius ? math::lesser<T>(rest, 1) : 0);
      const T part = share * math::neighbour_slope(length, ball.dtm, k.count, power);
      if (sample < samples) row[sample] = share > 0 ? ruler.strength(slope * part, length) : 0;
    }
    return ball.dtm;
  }
};

template <class T>
struct DtmPulls {
  Band<T> band;
  T* by_points;

  __device__ T strength(int64_t cloud, int64_t query, int64_t sample) const {
    return band.matrix_of(cloud)[query][sample];
  }

  __device__ void store(int64_t cloud, int64_t row, int64_t channel, T sum) const {
    if (band.pairs.queries.length(cloud) == 0) return;
    const bool is_sound =
        band.magnitudes[cloud].is_finite() && band.pairs.samples.length(cloud) > 0;
    by_points[row * band.pairs.queries.channels + channel] += is_sound ? sum : math::kNaN<T>;
  }
};

}  // namespace

template <class T>
void dtm(const DtmProblem<T>& problem, T* values, Device& device) {
  if (problem.queries.count * problem.queries.size == 0) return;
  Band<T>::for_each(problem, device, [&](const Band<T>& band) {
    Enclose<T>{band, problem.mass, problem.power, values, nullptr}.launch(device);
  });
}

template <class T>
void dtm_backward(const DtmProblem<T>& problem, const T* by_values, T* by_queries, T* by_samples,
                  Device& device) {
  if (problem.queries.count * problem.queries.size == 0) return;
  Band<T>::for_each(problem, device, [&](const Band<T>& band) {
    Enclose<T>{band, problem.mass, problem.power, nullptr, by_values}.launch(device);
    Pull<T, false>::launch(DtmPulls<T>{band, by_queries}, device);
    Pull<T, true>::launch(DtmPulls<T>{band, by_samples}, device);
  });
}

template void dtm(const DtmProblem<float>&, float*, Device&);
template void dtm(const DtmProblem<double>&, double*, Device&);
template void dtm_backward(const DtmProblem<float>&, const float*, float*, float*, Device&);
template void dtm_backward(const DtmProblem<double>&, const double*, double*, double*, Device&);

}  // namespace toporeg::cuda
