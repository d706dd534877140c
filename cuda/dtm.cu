// Distances to measure, a band of queries at a time, which bounds the memory.
#include "cuda/magnitude.cuh"
#include "cuda/points.cuh"
#include "math/dtm.h"

namespace toporeg::cuda {
namespace {

/// A band has this many distances, unless it is a single warp's worth of queries.
constexpr int64_t kBandEntries = 1 << 24;

template <class T>
struct Band {
  Rows<const T> queries;
  Rows<const T> samples;
  math::Neighbours<T> k;
  Magnitude<T>* magnitude;  // Of all queries and samples.
  Rows<T> matrix;           // [sample, query]: distances, and later pulls.

  T* values;  // Forward only; the others are backward only.
  const T* by_values;
  Rows<T> by_queries;
  Rows<T> by_samples;

  __device__ ScaledRows<T> scaled(Rows<const T> rows) const {
    return {rows, magnitude->unit_scale()};
  }
};

struct FindMagnitude {
  template <class T>
  __device__ static void run(const Band<T>& all, Crew crew) {
    const int64_t first = crew.block * kMaxThreads + thread_in_block();
    const int64_t step = crew.blocks * kMaxThreads;
    all.magnitude->include(all.queries.data, all.queries.count * all.queries.width, first, step);
    all.magnitude->include(all.samples.data, all.samples.count * all.samples.width, first, step);
  }
};

struct Measure {
  template <class T>
  __device__ static void run(const Band<T>& band, Crew crew) {
    DistanceTiles<T>::measure(
        band.scaled(band.samples), band.scaled(band.queries), crew,
        [&](int64_t sample, int64_t query, T distance) { band.matrix[sample][query] = distance; });
  }
};

/// Writes the values or, backward, replaces the distances with pulls.
struct Enclose {
  template <class T>
  __device__ static void run(const Band<T>& band, Crew crew) {
    crew.by_warp(divide_up(band.queries.count, kWarp), [&](int64_t task) {
      const int64_t query = task * kWarp + lane();
      if (query >= band.queries.count) return;
      const auto entry = [&](int sample) -> T& { return band.matrix[sample][query]; };
      const math::Ball<T> ball = math::enclose<T>(band.k, entry);
      if (band.values != nullptr) {
        band.values[query] =
            band.magnitude->is_finite() ? ball.dtm / band.magnitude->unit_scale() : math::kNaN<T>;
        return;
      }
      math::BallGradient<T> gradient(ball, band.k, band.by_values[query], 0);
      for (int sample = 0; sample < band.k.samples; ++sample) {
        entry(sample) = gradient.pull(entry(sample));
      }
    });
  }
};

template <bool OnQueries>
struct Pull {
  template <class T>
  __device__ static void run(const Band<T>& band, Crew crew) {
    const Rows<T> gradient = OnQueries ? band.by_queries : band.by_samples;
    const bool is_finite = band.magnitude->is_finite();
    PullTiles<T>::sum(
        band.scaled(OnQueries ? band.queries : band.samples),
        band.scaled(OnQueries ? band.samples : band.queries), crew,
        [&](int64_t u, int64_t v) { return OnQueries ? band.matrix[v][u] : band.matrix[u][v]; },
        [&](int64_t row, int64_t channel, T sum) {
          gradient[row][channel] += is_finite ? sum : math::kNaN<T>;
        });
  }
};

/// Takes `all` through the stages, but for the fields that it fills in itself.
template <class T>
void run_bands(Band<T> all, double mass, Device& device) {
  const int64_t queries = all.queries.count;
  const int64_t samples = all.samples.count;
  const int64_t width = all.samples.width;
  const int64_t most = math::lesser(queries, math::greater<int64_t>(kBandEntries / samples, kWarp));
  all.k = math::Neighbours<T>::of(mass, static_cast<int>(samples));
  all.magnitude = device.allocate<Magnitude<T>>(1);
  all.matrix = {device.allocate<T>(samples * most), samples, most};
  check(cudaMemsetAsync(all.magnitude, 0, sizeof(Magnitude<T>), device.stream()));
  launch_stage<FindMagnitude>(all, divide_up((queries + samples) * width, int64_t{4} * kMaxThreads),
                              device);

  for (int64_t first = 0; first < queries; first += most) {
    const int64_t count = math::lesser(most, queries - first);
    Band<T> band = all;
    band.queries = {all.queries[first], count, width};
    if (all.values != nullptr) {
      band.values += first;
    } else {
      band.by_values += first;
      band.by_queries.data = all.by_queries[first];
    }
    launch_stage<Measure>(band, DistanceTiles<T>::count(samples, count), device,
                          DistanceTiles<T>::kSharedBytes);
    launch_stage<Enclose>(band, divide_up(count, kWarp), device);
    if (all.values != nullptr) continue;
    launch_stage<Pull<true>>(band, PullTiles<T>::count(count, width), device,
                             PullTiles<T>::kSharedBytes);
    launch_stage<Pull<false>>(band, PullTiles<T>::count(samples, width), device,
                              PullTiles<T>::kSharedBytes);
  }
}

}  // namespace

template <class T>
void dtm(Rows<const T> queries, Rows<const T> samples, double mass, T* values, Device& device) {
  run_bands<T>({queries, samples, {}, nullptr, {}, values, nullptr, {}, {}}, mass, device);
}

template <class T>
void dtm_backward(Rows<const T> queries, Rows<const T> samples, double mass, const T* by_values,
                  T* by_queries, T* by_samples, Device& device) {
  run_bands<T>({queries,
                samples,
                {},
                nullptr,
                {},
                nullptr,
                by_values,
                {by_queries, queries.count, queries.width},
                {by_samples, samples.count, samples.width}},
               mass, device);
}

template void dtm(Rows<const float>, Rows<const float>, double, float*, Device&);
template void dtm(Rows<const double>, Rows<const double>, double, double*, Device&);
template void dtm_backward(Rows<const float>, Rows<const float>, double, const float*, float*,
                           float*, Device&);
template void dtm_backward(Rows<const double>, Rows<const double>, double, const double*, double*,
                           double*, Device&);

}  // namespace toporeg::cuda
