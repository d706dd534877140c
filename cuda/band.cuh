// The stages that the ops on pairs of clouds share: magnitudes, distances, and their gradient.
#pragma once

#include "cuda/points.cuh"
#include "cuda/report.cuh"

namespace toporeg::cuda {

template <class T>
struct FindMagnitudes {
  CloudPairs<T> pairs;
  math::Magnitude<T>* magnitudes;

  /// Returns one for each pair of clouds, and checks their lengths.
  static const math::Magnitude<T>* of(const CloudPairs<T>& pairs, Device& device) {
    const int64_t count = pairs.queries.count;
    const FindMagnitudes work{pairs, device.allocate<math::Magnitude<T>>(count)};
    check(cudaMemsetAsync(work.magnitudes, 0, count * sizeof(math::Magnitude<T>), device.stream()));
    launch_stage<FindMagnitudes>(work, count * work.blocks_each(), device);
    return work.magnitudes;
  }

  TOPOREG_INLINE int64_t blocks_each() const {
    const int64_t values = (pairs.queries.size + pairs.samples.size) * pairs.queries.channels;
    return crew_size(pairs.queries.count, values / (int64_t{8} * kMaxThreads));
  }

  __device__ static void run(const FindMagnitudes& work, Crew grid) {
    grid.by_crew(work.pairs.queries.count, work.blocks_each(), [&](int64_t cloud, Crew crew) {
      math::Magnitude<T> seen{};
      const auto include = [&](const Clouds<T>& clouds) {
        if (crew.leads()) require_length(clouds, cloud);
        const Rows<const T> rows = clouds[cloud];
        crew.by_thread(rows.count * rows.width, [&](int64_t i) { seen.include(rows.data[i]); });
      };
      include(work.pairs.queries);
      include(work.pairs.samples);
      raise(work.magnitudes[cloud].finite_bits, seen.finite_bits);
      raise(work.magnitudes[cloud].all_bits, seen.all_bits);
    });
  }

 private:
  __device__ static void raise(math::IntOf<T>& shared, AtomicInt<T> own) {
    own = -warp_least(-own);
    if (lane() == 0 && own != 0) atomicMax(reinterpret_cast<AtomicInt<T>*>(&shared), own);
  }
};

/// Some queries of some clouds, and a row of `matrix` for each: one entry per sample.
template <class T>
struct Band {
  CloudPairs<T> pairs;
  const math::Magnitude<T>* magnitudes;
  int64_t first_cloud;
  int64_t clouds;
  int64_t first_query;  // Within each cloud.
  int64_t queries;
  T* matrix;

  static Band whole(const CloudPairs<T>& pairs, T* matrix, Device& device) {
    return {
        pairs, FindMagnitudes<T>::of(pairs, device), 0, pairs.queries.count, 0, pairs.queries.size,
        matrix};
  }

  /// Calls `body(band)` for bands that cover all queries, with one matrix in the workspace. A cloud
  /// is split only if it has more than `band_entries`. There is a query, and a sample.
  template <class Body>
  static void for_each(const CloudPairs<T>& pairs, Device& device, Body body) {
    const Clouds<T>& all = pairs.queries;
    const auto rows = math::greater<int64_t>(device.band_entries() / pairs.samples.size, 1);
    const int64_t queries = math::lesser(rows, all.size);
    const int64_t clouds = math::lesser(rows / queries, all.count);
    Band band = whole(pairs, device.allocate<T>(clouds * queries * pairs.samples.size), device);
    for (band.first_cloud = 0; band.first_cloud < all.count; band.first_cloud += clouds) {
      band.clouds = math::lesser(clouds, all.count - band.first_cloud);
      for (band.first_query = 0; band.first_query < all.size; band.first_query += queries) {
        band.queries = math::lesser(queries, all.size - band.first_query);
        body(band);
      }
    }
  }

  /// The first of a cloud's queries in the band, counted through all clouds.
  __device__ int64_t start(int64_t cloud) const { return pairs.queries.start(cloud) + first_query; }

  /// Without padding.
  __device__ Rows<const T> queries_of(int64_t cloud) const {
    const Rows<const T> all = pairs.queries[cloud];
    return {all[first_query],
            math::greater<int64_t>(0, math::lesser(queries, all.count - first_query)), all.width};
  }

  __device__ Rows<T> matrix_of(int64_t cloud) const {
    const int64_t width = pairs.samples.size;
    const int64_t top = first_cloud == 0 ? first_query : start(first_cloud);
    return {matrix + (start(cloud) - top) * width, queries, width};
  }

  __device__ math::Ruler<T> ruler_for_pulls(int64_t cloud) const {
    return math::Ruler<T>::for_pulls(pairs.metric, magnitudes[cloud].largest());
  }
};

/// Fills a band's matrix with distances.
template <class T>
struct Measure {
  static void launch(const Band<T>& band, const Device& device) {
    launch_stage<Measure>(band, band.clouds * blocks_each(band), device,
                          DistanceTiles<T>::kSharedBytes);
  }

  TOPOREG_INLINE static int64_t blocks_each(const Band<T>& band) {
    return crew_size(band.clouds, DistanceTiles<T>::count(band.queries, band.pairs.samples.size));
  }

  __device__ static void run(const Band<T>& band, Crew grid) {
    grid.by_crew(band.clouds, blocks_each(band), [&](int64_t job, Crew crew) {
      const int64_t cloud = band.first_cloud + job;
      const auto ruler =
          math::Ruler<T>::for_sums(band.pairs.metric, band.magnitudes[cloud].largest());
      const Rows<T> matrix = band.matrix_of(cloud);
      DistanceTiles<T>::measure({band.queries_of(cloud), ruler.scale},
                                {band.pairs.samples[cloud], ruler.scale}, ruler, crew,
                                [&](int64_t u, int64_t v, T distance) { matrix[u][v] = distance; });
    });
  }
};

/// The gradient of one side of a band. `Pulls` has the `band`, `strength(cloud, query, sample)` as
/// from `ruler_for_pulls`, and `store(cloud, row, channel, sum)`, with rows counted through all
/// clouds.
template <class T, bool OnSamples, bool Manhattan = false>
struct Pull {
  template <class Pulls>
  static void launch(const Pulls& pulls, const Device& device) {
    const int64_t blocks = pulls.band.clouds * blocks_each(pulls.band);
    if (pulls.band.pairs.metric == Metric::kManhattan) {
      launch_stage<Pull<T, OnSamples, true>>(pulls, blocks, device, PullTiles<T>::kSharedBytes);
    } else {
      launch_stage<Pull>(pulls, blocks, device, PullTiles<T>::kSharedBytes);
    }
  }

  TOPOREG_INLINE static int64_t blocks_each(const Band<T>& band) {
    const int64_t targets = OnSamples ? band.pairs.samples.size : band.queries;
    return crew_size(
        band.clouds,
        divide_up(PullTiles<T>::count(targets, band.pairs.queries.channels), kMaxWarps));
  }

  template <class Pulls>
  __device__ static void run(const Pulls& pulls, Crew grid) {
    const Band<T>& band = pulls.band;
    grid.by_crew(band.clouds, blocks_each(band), [&](int64_t job, Crew crew) {
      const int64_t cloud = band.first_cloud + job;
      const T scale = band.ruler_for_pulls(cloud).scale;
      const ScaledRows<T> queries{band.queries_of(cloud), scale};
      const ScaledRows<T> samples{band.pairs.samples[cloud], scale};
      PullTiles<T>::template sum<Manhattan>(
          OnSamples ? samples : queries, OnSamples ? queries : samples, crew,
          [&](int64_t u, int64_t v) {
            return pulls.strength(cloud, OnSamples ? v : u, OnSamples ? u : v);
          },
          [&](int64_t row, int64_t channel, T sum) {
            const int64_t first = OnSamples ? band.pairs.samples.start(cloud) : band.start(cloud);
            pulls.store(cloud, first + row, channel, sum);
          });
    });
  }
};

}  // namespace toporeg::cuda
