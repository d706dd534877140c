// Distances to measure, a band of queries at a time.
#include "cuda/band.cuh"
#include "cuda/teams.cuh"
#include "math/dtm.h"

namespace toporeg::cuda {
namespace {

/// What the backward pass needs to know of a query.
template <class T>
struct Note {
  T radius;
  T dtm;
  math::IntOf<T> last;  // The `math::standing` of its last neighbour.
};
static_assert(sizeof(Note<float>) <= DtmProblem<float>::kSpareNotes * sizeof(float));

template <class T>
struct EncloseWork {
  Band<T> band;
  double mass;
  T power;
  T* values;
  Note<T>* notes;
};

/// A team takes a query.
template <class Team>
struct Enclose {
  template <class T>
  __device__ static void run(const EncloseWork<T>& work, Crew crew) {
    const Band<T>& band = work.band;
    Team::share(crew, band.clouds * band.queries, [&](int64_t task) {
      const int64_t cloud = band.first_cloud + task / band.queries;
      const int64_t query = task % band.queries;
      const Note<T> note =
          query < band.queries_of(cloud).count ? enclose(work, cloud, query) : Note<T>{};
      if (Team::rank() > 0) return;
      work.values[band.start(cloud) + query] = note.dtm;
      if (work.notes != nullptr) work.notes[band.start(cloud) + query] = note;
    });
  }

  template <class T>
  __device__ __forceinline__ static Note<T> enclose(const EncloseWork<T>& work, int64_t cloud,
                                                    int64_t query) {
    const Band<T>& band = work.band;
    const auto samples = static_cast<int>(band.pairs.samples.length(cloud));
    if (samples == 0 || !band.magnitudes[cloud].is_finite()) return {0, math::kNaN<T>, 0};
    const auto k = math::Neighbours<T>::of(work.mass, samples);
    const T* const row = band.matrix_of(cloud)[query] + Team::rank();
    const int own = divide_up(samples - Team::rank(), Team::kSize);
    const auto distance = [&](int64_t i) { return row[i * Team::kSize]; };
    const T radius = math::select_by_bisection<T, Team>(own, k.touched, distance);
    const T dtm = math::power_mean<Team>(radius, k, work.power, own, distance);
    if (work.notes == nullptr) return {radius, dtm, 0};
    return {radius, dtm, math::last_standing<T, Team>(k, own, [&](int i) {
              return math::standing(distance(i), radius, i * Team::kSize + Team::rank());
            })};
  }
};

/// A query's distances are read many times. A warp for each long row would overflow the cache.
template <class T>
void enclose(const EncloseWork<T>& work, const Device& device) {
  const int64_t queries = work.band.clouds * work.band.queries;
  if (work.band.pairs.samples.size > 2 * kMaxThreads) {
    launch_stage<Enclose<WholeBlock>>(work, queries, device, WholeBlock::kSharedBytes);
  } else {
    launch_stage<Enclose<WholeWarp>>(work, divide_up(queries, kMaxWarps), device);
  }
}

/// Replaces a band's distances with strengths. A warp takes a stretch of one query's.
template <class T>
struct Weigh {
  static constexpr int kStretch = 32 * kWarp;

  Band<T> band;
  double mass;
  T power;
  const Note<T>* notes;
  const T* by_values;

  TOPOREG_INLINE int64_t stretches() const { return divide_up(band.pairs.samples.size, kStretch); }
  TOPOREG_INLINE int64_t tasks() const { return band.clouds * band.queries * stretches(); }

  __device__ static void run(const Weigh& work, Crew crew) {
    crew.by_warp(work.tasks(), [&](int64_t task) {
      const int64_t row = task / work.stretches();
      const int64_t cloud = work.band.first_cloud + row / work.band.queries;
      const int64_t query = row % work.band.queries;
      if (query >= work.band.queries_of(cloud).count) return;
      work.weigh(cloud, query, static_cast<int>(task % work.stretches() * kStretch));
    });
  }

  __device__ __forceinline__ void weigh(int64_t cloud, int64_t query, int first) const {
    const auto samples = static_cast<int>(band.pairs.samples.length(cloud));
    const auto k = math::Neighbours<T>::of(mass, samples);
    const math::Ruler<T> ruler = band.ruler_for_pulls(cloud);
    const Note<T> note = notes[band.start(cloud) + query];
    const T by_value = by_values[band.start(cloud) + query];
    const auto strength = [&](T distance, int sample) -> T {
      const auto standing = math::standing(distance, note.radius, sample);
      if (standing > note.last) return 0;
      const T slope = math::neighbour_slope(distance, note.dtm, k, power);
      return by_value * ruler.strength(slope, distance) * (standing == note.last ? k.last : 1);
    };
    T* const row = band.matrix_of(cloud)[query];
    const int end = math::lesser(first + kStretch, samples);
    for (int start = first + lane(); start < end; start += 4 * kWarp) {
      T distances[4];  // Read at once, before any branch.
      unrolled<4>(
          [&](int i) { distances[i] = start + i * kWarp < end ? row[start + i * kWarp] : 0; });
      unrolled<4>([&](int i) {
        const int sample = start + i * kWarp;
        if (sample < end) row[sample] = strength(distances[i], sample);
      });
    }
  }
};

template <class T>
struct DtmPulls {
  Band<T> band;
  T* by_points;

  __device__ auto reader(int64_t cloud) const {
    return [matrix = band.matrix_of(cloud)](int query, int sample) {
      return [strength = matrix[query][sample]] { return strength; };
    };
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
    measure(band, device);
    enclose<T>({band, problem.mass, problem.power, values, static_cast<Note<T>*>(problem.notes)},
               device);
  });
}

template <class T>
void dtm_backward(const DtmProblem<T>& problem, const T* by_values, T* by_queries, T* by_samples,
                  Device& device) {
  if (problem.queries.count * problem.queries.size == 0) return;
  Band<T>::for_each(problem, device, [&](const Band<T>& band) {
    measure(band, device);
    const Weigh<T> weigh{band, problem.mass, problem.power,
                         static_cast<const Note<T>*>(problem.notes), by_values};
    launch_stage<Weigh<T>>(weigh, divide_up(weigh.tasks(), kMaxWarps), device);
    Pull<T, DtmPulls<T>>::launch({band, by_queries}, /*on_samples=*/false, device);
    Pull<T, DtmPulls<T>>::launch({band, by_samples}, /*on_samples=*/true, device);
  });
}

template void dtm(const DtmProblem<float>&, float*, Device&);
template void dtm(const DtmProblem<double>&, double*, Device&);
template void dtm_backward(const DtmProblem<float>&, const float*, float*, float*, Device&);
template void dtm_backward(const DtmProblem<double>&, const double*, double*, double*, Device&);

}  // namespace toporeg::cuda
