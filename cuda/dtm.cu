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

template <class T>
struct DtmPulls {
  Band<T> band;
  double mass;
  T power;
  const Note<T>* notes;
  const T* by_values;
  T* by_points;

  __device__ auto reader(int64_t cloud) const {
    const auto k =
        math::Neighbours<T>::of(mass, static_cast<int>(band.pairs.samples.length(cloud)));
    return [this, k, top = band.start(cloud), matrix = band.matrix_of(cloud),
            ruler = band.ruler_for_pulls(cloud)](int query, int sample) {
      const int64_t row = top + query;
      return [this, k, ruler, row, sample, distance = matrix[query][sample],
              radius = notes[row].radius]() -> T {
        if (!(distance <= radius)) return 0;
        const Note<T> note = notes[row];
        const auto standing = math::standing(distance, radius, sample);
        if (standing > note.last) return 0;
        const T slope = math::neighbour_slope(distance, note.dtm, k, power);
        return by_values[row] * ruler.strength(slope, distance) *
               (standing == note.last ? k.last : 1);
      };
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
    for (const bool on_samples : {false, true}) {
      Pull<T, DtmPulls<T>>::launch(
          {band, problem.mass, problem.power, static_cast<const Note<T>*>(problem.notes), by_values,
           on_samples ? by_samples : by_queries},
          on_samples, device);
    }
  });
}

template void dtm(const DtmProblem<float>&, float*, Device&);
template void dtm(const DtmProblem<double>&, double*, Device&);
template void dtm_backward(const DtmProblem<float>&, const float*, float*, float*, Device&);
template void dtm_backward(const DtmProblem<double>&, const double*, double*, double*, Device&);

}  // namespace toporeg::cuda
