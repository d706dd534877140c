// The separation loss on all channels, where every pair shares the batch's distances and DTMs.
#pragma once

#include "cpu/simd/grouped_cloud.h"
#include "cpu/simd/pair_topology.h"
#include "cpu/simd/sparse_pulls.h"
#include "cpu/simd/waves.h"

namespace toporeg::cpu::TOPOREG_ISA {

/// A strategy for `Waves`. A tile writes the slopes of DTMs that no other tile has, and its own
/// stretch of one list of pulls, so a wave leaves nothing to commit.
template <class T>
class SharedChannels {
 public:
  using V = Vec<T>;
  using Cloud = GroupedCloud<Spread<T>>;

  template <class Layout>
  struct Scratch {
    Buffer<V> distances;
    PairTopology<Layout> topology;

    Scratch(int capacity, const SharedChannels& strategy)
        : distances(strategy.is_one_pair<Layout>() ? 0
                                                   : GroupedCloud<Layout>::matrix_size(capacity)),
          topology(capacity, strategy.batch_.formula, strategy.batch_.orders) {}
  };

  /// Measures the whole batch.
  SharedChannels(const SeparationPairs<T>& batch, Workers workers)
      : batch_(batch),
        groups_(batch.groups),
        shape_{groups_.counted(), static_cast<int>(batch.features.width), groups_.count()},
        workers_(workers.worth(int64_t{shape_.vertices} * shape_.vertices * (shape_.channels + 32) /
                               32)),
        cloud_(shape_, batch.formula),
        pulls_(batch.gradient.data == nullptr
                   ? 0
                   : batch.orders * (groups_.pair_rows - 2 * groups_.pairs)) {
    cloud_.reshape(shape_, groups_.starts.data());
    workers_.evenly().for_each(cloud_.slots(), [&](int64_t slot, int) {
      const int first = static_cast<int>(slot) * kLanes<T>;
      pack_panel<T>(
          shape_.vertices - first, shape_.channels,
          [&](int i) { return batch.features[groups_.rows[first + i]]; },
          cloud_.points().panels[slot]);
    });
    cloud_.measure(workers_);
  }

  bool reserve(Job& job) {
    job.output = pull_count_;
    pull_count_ += int64_t{job.tile.pairs} * batch_.orders * (job.tile.size - 2);
    return true;
  }

  template <class Layout>
  math::Terms<double> solve(const Job& job, Scratch<Layout>& scratch, Workers workers) const {
    const Tile& tile = job.tile;
    Matrix<V> distances = cloud_.distances();
    if (!is_one_pair<Layout>() && tile.size > 2) {
      distances = {scratch.distances.data(), Matrix<V>::stride_for(Layout::slots(tile.size))};
      copy_distances(Layout{}, tile, distances, workers);
    }

    V* const gaps = scratch.topology.gaps();
    for (int slot = 0; slot < Layout::slots(tile.size); ++slot) gaps[slot] = V{};
    for_each_vertex(tile, [&](int pair, int vertex, unsigned row) {
      at<Layout>(gaps, vertex, pair) =
          scalars(&reach(row, tile.first[pair]).ball.dtm)[row % kLanes<T>] -
          scalars(&reach(row, tile.second[pair]).ball.dtm)[row % kLanes<T>];
    });
    const math::Terms<double> terms = scratch.topology.solve(tile, distances, workers);
    if (batch_.gradient.data == nullptr) return terms;

    Pull<T>* next = pulls_.data() + job.output;
    const int64_t row_length = cloud_.distances().stride * kLanes<T>;
    scratch.topology.differentiate(tile, [&](int pair, int u, int v, T strength) {
      const PairRows rows(groups_, tile, pair);
      *next++ = {static_cast<uint32_t>(rows[u] * row_length + rows[v]), strength};
    });
    for_each_vertex(tile, [&](int pair, int vertex, unsigned row) {
      const T slope = at<Layout>(gaps, vertex, pair);
      const bool in_first = vertex < tile.split;
      const int other = in_first ? tile.second[pair] : tile.first[pair];
      scalars(&reach(row, other).slope)[row % kLanes<T>] = in_first ? -slope : slope;
    });
    return terms;
  }

  void commit(const Job* /*jobs*/, int /*count*/, Workers /*workers*/) {}

  /// Once all tiles are solved: writes the gradient of the counted rows.
  void write_gradient() {
    const int slots = cloud_.slots();
    workers_.evenly().for_each(slots,
                               [&](int64_t slot, int) { fill_own_slopes(static_cast<int>(slot)); });
    cloud_.gather_pulls(pulls_.data(), pull_count_, workers_);
    if (pulls_are_sparse()) {
      SparsePulls<T>(cloud_.distances(), shape_.vertices, workers_)
          .write_gradient(
              shape_.channels, [&](int64_t u) { return batch_.features[groups_.rows[u]]; },
              [&](int64_t u) { return batch_.gradient[groups_.rows[u]]; });
      return;
    }
    const int64_t blocks = divide_up(shape_.channels, kChannelBlock);
    workers_.evenly().for_each(blocks * slots, [&](int64_t task, int) {
      const auto slot = static_cast<int>(task % slots);
      const int begin = static_cast<int>(task / slots) * kChannelBlock;
      const int end = lesser(begin + kChannelBlock, shape_.channels);
      const int first = slot * kLanes<T>;
      V panel[kChannelBlock];
      cloud_.gradient(slot, begin, end, panel);
      unpack_panel<T>(shape_.vertices - first, end - begin, panel,
                      [&](int i) { return batch_.gradient[groups_.rows[first + i]] + begin; });
    });
  }

 private:
  /// Whether skipping zeros repays finding them. A row pulls on its neighbours, and they on it.
  bool pulls_are_sparse() const {
    int neighbours = 0;
    for (int group = 0; group < shape_.groups; ++group) {
      neighbours += math::Neighbours<T>::of(batch_.formula.mass, groups_.size(group)).touched;
    }
    return shape_.channels >= 4 * kLanes<T> && 3 * neighbours <= shape_.vertices;
  }

  /// Then the batch's distances are the pair's.
  template <class Layout>
  bool is_one_pair() const {
    return Layout::kClouds == 1 && shape_.groups == 2;
  }

  typename Cloud::Reach& reach(unsigned row, int group) const {
    return cloud_.reach(static_cast<int>(row / kLanes<T>), group);
  }

  template <class Visit>
  TOPOREG_INLINE void for_each_vertex(const Tile& tile, Visit visit) const {
    for (int pair = 0; pair < tile.pairs; ++pair) {
      const PairRows rows(groups_, tile, pair);
      for (int vertex = 0; vertex < tile.size; ++vertex) visit(pair, vertex, rows[vertex]);
    }
  }

  void copy_distances(Spread<T> /*layout*/, const Tile& tile, Matrix<V> to, Workers workers) const {
    const PairRows rows(groups_, tile, 0);
    const Matrix<V> distances = cloud_.distances();
    const int slots = Spread<T>::slots(tile.size);
    workers.evenly().for_each(tile.size, [&](int64_t vertex, int) {
      const T* const from = scalars(distances[rows[static_cast<int>(vertex)]]);
      for (int slot = 0; slot < slots; ++slot) {
        // The second group follows the first, so both reads start within the row.
        const int start = slot * kLanes<T>;
        to[vertex][slot] = Spread<T>::vertices(slot) < rows.split
                               ? load(from + rows.first_start + start)
                               : load(from + rows.second_start - rows.split + start);
      }
    });
  }

  void copy_distances(Stacked<T> /*layout*/, const Tile& tile, Matrix<V> to,
                      Workers /*workers*/) const {
    const Matrix<V> distances = cloud_.distances();
    for (int u = 0; u < tile.size; ++u) {
      for (int v = 0; v <= u; ++v) to[u][v] = V{};
    }
    for (int pair = 0; pair < tile.pairs; ++pair) {
      const PairRows rows(groups_, tile, pair);
      for (int u = 1; u < tile.size; ++u) {
        const T* const from = scalars(distances[rows[u]]);
        for (int v = 0; v < u; ++v) at<Stacked<T>>(to[u], v, pair) = from[rows[v]];
      }
    }
    for (int u = 0; u < tile.size; ++u) {
      for (int v = 0; v < u; ++v) to[v][u] = to[u][v];
    }
  }

  /// A birth depends on a difference of two DTMs, so each row's slopes add up to zero.
  void fill_own_slopes(int slot) const {
    V others{};
    for (int group = 0; group < shape_.groups; ++group) others += cloud_.reach(slot, group).slope;
    const auto row = Spread<T>::vertices(slot);
    for (int group = 0; group < shape_.groups; ++group) {
      V& slope = cloud_.reach(slot, group).slope;
      slope =
          ((row >= groups_.starts[group]) & (row < groups_.starts[group + 1])) ? -others : slope;
    }
  }

  const SeparationPairs<T>& batch_;
  const Groups& groups_;
  typename Cloud::Shape shape_;
  Workers workers_;
  Cloud cloud_;
  Buffer<Pull<T>> pulls_;
  int64_t pull_count_ = 0;
};

}  // namespace toporeg::cpu::TOPOREG_ISA
