// Distances to measure, a band of queries at a time.
#include "cuda/band.cuh"
#include "cuda/teams.cuh"
#include "math/dtm.h"

namespace toporeg::cuda {
namespace {

template <class T>
struct EncloseWork {
  Band<T> band;
  double mass;
  T power;
  T* values;           // Forward only.
  const T* by_values;  // Backward only.
};

/// A team takes a query. It writes the value or, backward, replaces the distances with strengths.
template <class Team>
struct Enclose {
  template <class T>
  __device__ static void run(const EncloseWork<T>& work, Crew crew) {
    const Band<T>& band = work.band;
    Team::share(crew, band.clouds * band.queries, [&](int64_t task) {
      const int64_t cloud = band.first_cloud + task / band.queries;
      const int64_t query = task % band.queries;
      const T value = query < band.queries_of(cloud).count ? enclose(work, cloud, query) : 0;
      if (work.values != nullptr && Team::rank() == 0) {
        work.values[band.start(cloud) + query] = value;
      }
    });
  }

  template <class T>
  __device__ __forceinline__ static T enclose(const EncloseWork<T>& work, int64_t cloud,
                                              int64_t query) {
    const Band<T>& band = work.band;
    const auto samples = static_cast<int>(band.pairs.samples.length(cloud));
    if (samples == 0 || !band.magnitudes[cloud].is_finite()) return math::kNaN<T>;
    const auto k = math::Neighbours<T>::of(work.mass, samples);
    T* const row = band.matrix_of(cloud)[query];
    const int own = divide_up(samples - Team::rank(), Team::kSize);
    const auto sample = [](int i) { return i * Team::kSize + Team::rank(); };
    const auto distance = [&](int i) { return row[sample(i)]; };
    const T radius = math::select_by_bisection<T, Team>(own, k.touched, distance);
    const T dtm = math::power_mean<Team>(radius, k, work.power, own, distance);
    if (work.values != nullptr) return dtm;

    const auto standing = [&](int i) { return math::standing(distance(i), radius, sample(i)); };
    const auto last = math::last_standing<T, Team>(k, own, standing);
    const math::Ruler<T> ruler = band.ruler_for_pulls(cloud);
    const T slope = work.by_values[band.start(cloud) + query];
    for (int i = 0; i < own; ++i) {
      const T strength =
          ruler.strength(math::neighbour_slope(distance(i), dtm, k, work.power), distance(i));
      row[sample(i)] =
          standing(i) > last ? 0 : slope * strength * (standing(i) == last ? k.last : 1);
    }
    return dtm;
  }
};

/// A band of long rows has too few of them to fill the device with a warp each.
template <class T>
void enclose(const EncloseWork<T>& work, const Device& device) {
  const int64_t queries = work.band.clouds * work.band.queries;
  Measure<T>::launch(work.band, device);
  if (work.band.pairs.samples.size > 2 * kMaxThreads &&
      queries < int64_t{32} * device.multiprocessors()) {
    launch_stage<Enclose<WholeBlock>>(work, queries, device, WholeBlock::kSharedBytes);
  } else {
    launch_stage<Enclose<WholeWarp>>(work, divide_up(queries, kMaxWarps), device);
  }
}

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
    enclose<T>({band, problem.mass, problem.power, values, nullptr}, device);
  });
}

template <class T>
void dtm_backward(const DtmProblem<T>& problem, const T* by_values, T* by_queries, T* by_samples,
                  Device& device) {
  if (problem.queries.count * problem.queries.size == 0) return;
  Band<T>::for_each(problem, device, [&](const Band<T>& band) {
    enclose<T>({band, problem.mass, problem.power, nullptr, by_values}, device);
    Pull<T, false>::launch(DtmPulls<T>{band, by_queries}, device);
    Pull<T, true>::launch(DtmPulls<T>{band, by_samples}, device);
  });
}

template void dtm(const DtmProblem<float>&, float*, Device&);
template void dtm(const DtmProblem<double>&, double*, Device&);
template void dtm_backward(const DtmProblem<float>&, const float*, float*, float*, Device&);
template void dtm_backward(const DtmProblem<double>&, const double*, double*, double*, Device&);

}  // namespace toporeg::cuda
