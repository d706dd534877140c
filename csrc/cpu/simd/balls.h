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

  /// `ruler` turns the sums that it is given into lengths.
  SamplePool(const BallSearch<T>& search, const math::Ruler<T>& ruler)
      : search_(search),
        ruler_(ruler),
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
    const math::Ruler<T> ruler = ruler_;
    const V radius = ruler.length(shrink());
    V* const rows = rows_.data();
    for (int i = 0; i < count_; ++i) rows[i] = ruler.length(rows[i]);
    const math::Ball<V> ball = math::powered_ball(radius, search_.k.count, search_.power, count_,
                                                  [rows](int i) { return rows[i]; });
    for (int lane = 0; lane < kLanes<T>; ++lane) {
      if (query(lane) < 0) continue;
      if (search_.values != nullptr) search_.values[query(lane)] = ball.dtm[lane];
      if (search_.neighbours.data == nullptr) continue;
      list_neighbours(lane, {ball.radius[lane], ball.rim[lane], ball.dtm[lane]});
    }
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

  /// Those inside the ball come first, and then those of lowest index on its rim.
  void list_neighbours(int lane, const math::Ball<T>& ball) const {
    const math::Neighbours<T>& k = search_.k;
    Neighbour<T>* const list =
        search_.neighbours[search_.by_row ? query(lane) : first_ + lane - search_.begin];
    const auto length = [&](int64_t i) { return scalars(rows_.data())[i * kLanes<T> + lane]; };
    int inside = 0;  // Until the end, a neighbour's strength is its distance.
    for (int i = 0; i < count_; ++i) {
      list[inside] = {samples_[i], length(i)};
      inside += length(i) < ball.radius;
    }
    int listed = inside;
    for (int i = 0; i < count_; ++i) {
      if (length(i) != ball.radius) continue;
      int rank = listed;
      for (; rank > inside && list[rank - 1].sample > samples_[i]; --rank) {
        if (rank < k.touched) list[rank] = list[rank - 1];
      }
      if (rank < k.touched) list[rank] = {samples_[i], ball.radius};
      listed = lesser(listed + 1, k.touched);
    }
    const math::Ruler<T> ruler = search_.ruler_for_pulls;
    const T count = k.count;
    const T power = search_.power;
    for (Neighbour<T>* next = list; next != list + k.touched; ++next) {
      const T slope = math::neighbour_slope(next->strength, ball.dtm, count, power);
      next->strength = ruler.strength(slope, next->strength);
    }
    list[k.touched - 1].strength *= count - static_cast<T>(k.touched - 1);
  }

  V bar_{};  // Sums from here on are of no use.
  const BallSearch<T>& search_;
  math::Ruler<T> ruler_;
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
  const Buffer<SamplePool<T>> pools(workers.count(), search,
                                    math::Ruler<T>{Metric::kManhattan, 1, 1});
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
  if (&search.queries == &tree && queries == tree.places() && !tree.is_sketched() &&
      tree.points().count <= lesser<int64_t>(int64_t{32} * tree.channels(), kMaxDenseSize<T>)) {
    find_balls_in_matrix(search, workers);
    return;
  }
  const int capacity = Packet<T>::capacity(tree);
  const int slots = lesser(capacity, queries) / kLanes<T>;
  const Buffer<Packet<T>> packets(workers.count(), tree);
  const Buffer<SamplePool<T>> all_pools(int64_t{workers.count()} * slots, search, tree.ruler());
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
