// The stages that the ops on pairs of clouds share: magnitudes, distances, and their gradient.
#pragma once

#include <algorithm>

#include "cuda/pull_tiles.cuh"

namespace toporeg::cuda {

/// Returns one for each pair of clouds, and checks their lengths.
template <class T>
const math::Magnitude<T>* find_magnitudes(const CloudPairs<T>& pairs, Device& device);

/// For `Crew::by_crew`: a block for each of a cloud's `tasks`. Clouds without padding are mostly
/// far below their `size`, so they get only a few.
template <class T>
int64_t crew_size(const Clouds<T>& clouds, int64_t tasks) {
  return std::clamp<int64_t>(tasks, 1, clouds.starts == nullptr ? math::kLargest<int> : 8);
}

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
    return {pairs, find_magnitudes(pairs, device), 0, pairs.queries.count, 0, pairs.queries.size,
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
void measure(const Band<T>& band, const Device& device);

/// The gradient of one side of a band. `Pulls` has the `band`; `reader(cloud)`, which returns a
/// function of (query, sample) as `PullTiles` wants it, for strengths from `ruler_for_pulls`; and
/// `store(cloud, row, channel, sum)`, with rows counted through all clouds.
template <class T, class Pulls>
struct Pull {
  Pulls pulls;
  bool on_samples;
  PullTiles<T> tiles;
  int64_t blocks_each;

  static void launch(const Pulls& pulls, bool on_samples, const Device& device) {
    const Band<T>& band = pulls.band;
    const int64_t targets = on_samples ? band.pairs.samples.size : band.queries;
    const int64_t pivots = on_samples ? band.queries : band.pairs.samples.size;
    const PullTiles<T> tiles(band.clouds, targets, pivots, band.pairs.queries.channels);
    const Pull work{pulls, on_samples, tiles, crew_size(band.pairs.queries, tiles.blocks(targets))};
    const auto launch = band.pairs.metric == Metric::kManhattan ? launch_stage<Stage<true>, Pull>
                                                                : launch_stage<Stage<false>, Pull>;
    launch(work, band.clouds * work.blocks_each, device, PullTiles<T>::kSharedBytes);
  }

  template <bool Manhattan>
  struct Stage {
    __device__ static void run(const Pull& work, Crew grid) {
      const Band<T>& band = work.pulls.band;
      const bool on_samples = work.on_samples;
      grid.by_crew(band.clouds, work.blocks_each, [&](int64_t job, Crew crew) {
        const int64_t cloud = band.first_cloud + job;
        const T scale = band.ruler_for_pulls(cloud).scale;
        const ScaledRows<T> queries{band.queries_of(cloud), scale};
        const ScaledRows<T> samples{band.pairs.samples[cloud], scale};
        const auto read = work.pulls.reader(cloud);
        work.tiles.template sum<Manhattan>(
            on_samples ? samples : queries, on_samples ? queries : samples, crew,
            [&](int u, int v) { return read(on_samples ? v : u, on_samples ? u : v); },
            [&](int row, int channel, T sum) {
              const int64_t top = on_samples ? band.pairs.samples.start(cloud) : band.start(cloud);
              work.pulls.store(cloud, top + row, channel, sum);
            });
      });
    }
  };
};

}  // namespace toporeg::cuda
