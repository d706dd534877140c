// The balls around queries that hold their nearest samples, and their distances to measure.
#pragma once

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

  /// Takes the entries of `search.order` from `first` on. A lane without a query wants nothing.
  void reset(size_t first) {
    first_ = first;
    for (int lane = 0; lane < kLanes<T>; ++lane) bar_[lane] = query(lane) < 0 ? -1 : kInfinity<T>;
    count_ = 0;
    full_ = search_.k.touched + search_.k.touched / 2;
  }

  TOPOREG_INLINE unsigned wants(int /*node*/, V sums) const { return lane_bits(sums < bar_); }

  TOPOREG_INLINE void take(int /*node*/, int place, int count, const V* block) {
    V least = block[0];
#pragma GCC unroll 16
    for (int j = 1; j < kLanes<T>; ++j) least = lesser(least, block[j]);
    if (lane_bits(least < bar_) == 0) return;
    const int* const vertices = search_.tree.vertices() + place;
    const V bar = bar_;
    int64_t kept = count_;
#pragma GCC unroll 16
    for (int j = 0; j < kLanes<T>; ++j) {
      rows_[kept] = block[j];
      samples_[kept] = vertices[j];
      kept += (j < count) & (lane_bits(block[j] < bar) != 0);
    }
    count_ = static_cast<int>(kept);
    if (count_ >= full_) shrink();
  }

  /// Once the search is over.
  void write() {
    if (lane_bits(bar_ >= 0) == 0) return;
    const math::Ruler<T> ruler = search_.tree.ruler();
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
  int query(int lane) const {
    return first_ + lane < search_.order.size() ? search_.order[first_ + lane] : -1;
  }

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
    full_ = 2 * count_;
    return rim;
  }

  /// Those inside the ball come first, and then those of lowest index on its rim.
  void list_neighbours(int lane, const math::Ball<T>& ball) const {
    const math::Neighbours<T>& k = search_.k;
    Neighbour<T>* const list = search_.neighbours[static_cast<int64_t>(first_) + lane];
    const auto length = [&](int64_t i) { return scalars(rows_.data())[i * kLanes<T> + lane]; };
    int inside = 0;
    for (int i = 0; i < count_; ++i) {
      list[inside] = {samples_[i], length(i), 1};
      inside += length(i) < ball.radius;
    }
    int listed = inside;
    for (int i = 0; i < count_; ++i) {
      if (length(i) != ball.radius) continue;
      int rank = listed;
      for (; rank > inside && list[rank - 1].sample > samples_[i]; --rank) {
        if (rank < k.touched) list[rank] = list[rank - 1];
      }
      if (rank < k.touched) list[rank] = {samples_[i], ball.radius, 1};
      listed = lesser(listed + 1, k.touched);
    }
    for (int rank = 0; rank < k.touched; ++rank) {
      list[rank].slope = math::neighbour_slope(list[rank].length, ball.dtm, k.count, search_.power);
    }
    list[k.touched - 1].slope *= k.count - static_cast<T>(k.touched - 1);
  }

  V bar_{};  // Sums from here on are of no use.
  const BallSearch<T>& search_;
  Buffer<V> rows_;
  Buffer<int> samples_;
  size_t first_ = 0;
  int count_ = 0;
  int full_ = 0;
};

template <class T>
void find_balls(const BallSearch<T>& search, Workers workers) {
  const int capacity = Packet<T>::capacity(search.tree);
  const int slots = capacity / kLanes<T>;
  const auto queries = static_cast<int64_t>(search.order.size());
  const Buffer<Packet<T>> packets(workers.count(), search.tree);
  const Buffer<SamplePool<T>> all_pools(int64_t{workers.count()} * slots, search);
  workers.for_each(divide_up(queries, capacity), [&](int64_t task, int worker) {
    const int64_t first = task * capacity;
    Packet<T>& packet = packets[worker];
    packet.load(static_cast<int>(lesser<int64_t>(capacity, queries - first)),
                [&](int i) { return search.queries[greater(search.order[first + i], 0)]; });
    SamplePool<T>* const pools = &all_pools[int64_t{worker} * slots];
    for (int slot = 0; slot < packet.slots(); ++slot) pools[slot].reset(first + slot * kLanes<T>);
    packet.search(pools);
    for (int slot = 0; slot < packet.slots(); ++slot) pools[slot].write();
  });
}

}  // namespace toporeg::cpu::TOPOREG_ISA
