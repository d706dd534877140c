// The balls around queries that hold their nearest samples, and their distances to measure.
#pragma once

#include "cpu/simd/distances.h"
#include "cpu/simd/packet.h"

namespace toporeg::cpu::TOPOREG_ISA {

/// The samples that may lie in the ball of some query of one slot, with their sums to all of them.
/// Whenever the pool has doubled, the balls shrink to fit it and the samples outside are dropped.
template <class T>
class SamplePool {
 public:
  using V = Vec<T>;

  explicit SamplePool(const BallSearch<T>& search)
      : search_(search),
        rows_(search.tree.points().count + 1),
        samples_(search.tree.points().count + 1) {}

  /// Takes the queries' places from `first` on. A lane without a query wants nothing.
  void reset(int first) {
    first_ = first;
    for (int lane = 0; lane < kLanes<T>; ++lane) bar_[lane] = query(lane) < 0 ? -1 : kInfinity<T>;
    count_ = 0;
    full_ = search_.k.touched + search_.k.touched / 2;
  }

  TOPOREG_INLINE unsigned wants(int /*node*/, V sums) const { return lane_bits(sums < bar_); }

  static constexpr bool prefers(auto... /*choice*/) { return false; }

  template <class Place>
  TOPOREG_INLINE void take(Place place, int count, const V* block) {
    const int* const vertices = search_.tree.vertices();
    const V bar = bar_;
    int64_t kept = count_;
#pragma GCC unroll 16
    for (int j = 0; j < kLanes<T>; ++j) {
      rows_[kept] = block[j];
      samples_[kept] = vertices[place(j)];
      kept += (j < count) & (lane_bits(block[j] < bar) != 0);
    }
    count_ = static_cast<int>(kept);
    if (count_ >= full_) shrink();
  }

  /// Once the search is over.
  void write() {
    const math::Ruler<T> ruler = search_.tree.ruler();
    const V radius = ruler.length(shrink());
    V* const rows = rows_.data();
    for (int i = 0; i < count_; ++i) rows[i] = ruler.length(rows[i]);
    const V dtm = math::power_mean(radius, search_.k, search_.power, count_,
                                   [rows](int i) { return rows[i]; });
    for (int lane = 0; search_.values != nullptr && lane < kLanes<T>; ++lane) {
      if (query(lane) >= 0) search_.values[query(lane)] = dtm[lane];
    }
    if (search_.neighbours.data != nullptr) list_neighbours(radius, dtm);
  }

 private:
  int query(int lane) const { return search_.queries.vertices()[first_ + lane]; }

  /// Returns the sums at the balls' rims.
  V shrink() {
    V* const rows = rows_.data();
    const V rim =
        math::select_by_bisection<V>(count_, search_.k.touched, [rows](int i) { return rows[i]; });
    // Slightly greater sums can round to the same length. But nothing beats a ball of duplicates.
    bar_ = lesser(bar_, rim * (1 + 8 * std::numeric_limits<T>::epsilon()));
    const V bar = bar_;
    int64_t kept = 0;
    for (int i = 0; i < count_; ++i) {
      const V row = rows[kept] = rows[i];
      samples_[kept] = samples_[i];
      kept += lane_bits(row <= bar) != 0;
    }
    count_ = static_cast<int>(kept);
    // A pool that holds much of the cloud will hold most of it in the end, whatever is dropped.
    full_ = int64_t{4} * count_ < search_.tree.points().count ? 2 * count_ : math::kLargest<int>;
    return rim;
  }

  void list_neighbours(V radius, V dtm) const {
    const math::Neighbours<T> k = search_.k;
    const math::Ruler<T> ruler = search_.ruler_for_pulls;
    const T power = search_.power;
    const auto strength = [&](V length) {
      return ruler.strength(math::neighbour_slope(length, dtm, k, power), length);
    };
    const auto standing = [&](int i) { return math::standing(rows_[i], radius, samples_[i]); };
    const IntOf<V> last = math::last_standing<V>(k, count_, standing);

    Neighbour<T> unused;
    Neighbour<T>* ends[kLanes<T>];
    for (int lane = 0; lane < kLanes<T>; ++lane) {
      const int list = search_.by_row ? query(lane) : first_ + lane - search_.begin;
      ends[lane] = query(lane) < 0 ? &unused : search_.neighbours[list];
    }
    const unsigned queries = lane_bits(bar_ >= 0);
    for (int i = 0; i < count_; ++i) {
      const unsigned counts = queries & lane_bits(standing(i) < last);
      const V strengths = strength(rows_[i]);
      const int sample = samples_[i];
#pragma GCC unroll 16
      for (int lane = 0; lane < kLanes<T>; ++lane) {
        *ends[lane] = {sample, strengths[lane]};
        ends[lane] += counts >> lane & 1;
      }
    }
    const V strengths = strength(radius) * k.last;
    for (int lane = 0; lane < kLanes<T>; ++lane) {
      *ends[lane] = {static_cast<int>(last[lane] - 1), strengths[lane]};
    }
  }

  V bar_{};  // Sums from here on are of no use.
  const BallSearch<T>& search_;
  Buffer<V> rows_;
  Buffer<int> samples_;
  int first_ = 0;
  int count_ = 0;
  int full_ = 0;
};

/// For all points of one cloud, whose symmetry halves the work.
template <class T>
void find_balls_in_matrix(const BallSearch<T>& search, Workers workers) {
  using V = Vec<T>;
  const SpatialTree<T>& tree = search.tree;
  const int slots = tree.places() / kLanes<T>;
  // `measure_blocks` only reads the panels.
  const Points<V> points{{reinterpret_cast<V*>(const_cast<T*>(tree.panel(0))), tree.channels()},
                         tree.places(),
                         tree.channels()};
  const int64_t stride = tree.places() + 1;
  const Buffer<V> memory(slots * stride);
  const Matrix<V> columns{memory.data(), stride};
  measure_blocks(points, points, tree.ruler(), workers, [&](int slot, int other, V* block) {
    for (int j = 0; j < kLanes<T>; ++j) columns[slot][other * kLanes<T> + j] = block[j];
    transpose<kLanes<T>>(block);
    for (int j = 0; j < kLanes<T>; ++j) columns[other][slot * kLanes<T> + j] = block[j];
  });
  const Buffer<SamplePool<T>> pools(workers.count(), search);
  workers.for_each(slots, [&](int64_t slot, int worker) {
    SamplePool<T>& pool = pools[worker];
    pool.reset(static_cast<int>(slot) * kLanes<T>);
    for (int step = 0; step < slots; ++step) {  // From its own slot on, which tends to be near.
      const int place =
          static_cast<int>(slot + step - (slot + step < slots ? 0 : slots)) * kLanes<T>;
      int count = kLanes<T>;
      while (tree.vertices()[place + count - 1] == SpatialTree<T>::kPadding) --count;
      pool.take([place](int j) { return place + j; }, count, columns[slot] + place);
    }
    pool.write();
  });
}

template <class T>
void find_balls(const BallSearch<T>& search, Workers workers) {
  const SpatialTree<T>& tree = search.tree;
  const int queries = search.end - search.begin;
  // A matrix may be larger than usual if it is no more than eight times the points.
  const int64_t channels = tree.channels();
  const int64_t largest =
      lesser(32 * channels, greater(kMaxDenseSize<T>, lesser(8 * channels, 2 * kMaxDenseSize<T>)));
  if (&search.queries == &tree && queries == tree.places() && !tree.is_sketched() &&
      tree.points().count <= largest) {
    find_balls_in_matrix(search, workers);
    return;
  }
  const int capacity = Packet<T>::capacity(tree);
  const int slots = lesser(capacity, queries) / kLanes<T>;
  const Buffer<Packet<T>> packets(workers.count(), tree);
  const Buffer<SamplePool<T>> all_pools(int64_t{workers.count()} * slots, search);
  workers.for_each(divide_up(queries, capacity), [&](int64_t task, int worker) {
    const int first = search.begin + static_cast<int>(task) * capacity;
    Packet<T>& packet = packets[worker];
    packet.load(search.queries, lesser(capacity, search.end - first),
                [first](int i) { return first + i; });
    SamplePool<T>* const pools = &all_pools[int64_t{worker} * slots];
    for (int slot = 0; slot < packet.slots(); ++slot) pools[slot].reset(first + slot * kLanes<T>);
    packet.search(pools);
    for (int slot = 0; slot < packet.slots(); ++slot) pools[slot].write();
  });
}

}  // namespace toporeg::cpu::TOPOREG_ISA
