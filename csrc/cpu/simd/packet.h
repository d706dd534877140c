// A walk through a `SpatialTree` by several queries at once, one in each lane.
#pragma once

#include "cpu/simd/refiner.h"

namespace toporeg::cpu::TOPOREG_ISA {

/// Queries that lie near each other need much the same leaves. With many channels they need most,
/// and a packet has several slots, so that each leaf is read once for all.
template <class T>
class Packet {
 public:
  using V = Vec<T>;
  using Node = typename SpatialTree<T>::Node;
  static constexpr int kMaxSlots = Refiner<T>::kMaxSlots;

  explicit Packet(const SpatialTree<T>& tree)
      : tree_(tree),
        channels_(tree.channels()),
        memory_(int64_t{kMaxSlots} * (channels_ | 1)),
        panels_{memory_.data(), channels_ | 1},
        refiner_(tree) {}

  /// In queries.
  static int capacity(const SpatialTree<T>& tree) {
    return (tree.channels() < 16 ? 1 : kMaxSlots) * kLanes<T>;
  }

  int slots() const { return slots_; }

  /// Takes `count` queries, at least one: the i-th is at `place(i)` of their own tree.
  template <class Place>
  TOPOREG_INLINE void load(const SpatialTree<T>& queries, int count, Place place) {
    slots_ = Spread<T>::slots(count);
    const auto place_or_last = [&](int i) { return place(lesser(i, count - 1)); };
    for (int i = 0; i < slots_ * kLanes<T>; ++i) {
      const unsigned own = place_or_last(i);
      const T* const from = queries.panel(own - own % kLanes<T>) + own % kLanes<T>;
      T* const to = scalars(panels_[i / kLanes<T>]) + i % kLanes<T>;
#pragma GCC unroll 1
      for (int64_t c = 0; c < int64_t{channels_} * kLanes<T>; c += kLanes<T>) to[c] = from[c];
    }
    if (tree_.is_sketched()) refiner_.load(queries, slots_, place_or_last);
  }

  /// Shows `visitors`, one per slot, the leaves that they want, the nearest first.
  ///
  /// `wants(node, sums)` returns the `lane_bits` of the queries that could gain from a node whose
  /// points are at least `sums` away. `take(place, count, block)` gets the sums to `count`
  /// points, of which the j-th is at `place(j)`; they may be of no use after all. `prefers(lane,
  /// far, sums, near, sums)` may send a query to the farther of two nodes first.
  template <class Visitor>
  TOPOREG_INLINE void search(Visitor* visitors) {
    if (tree_.is_sketched()) {
      walk<Sums::kSketched, kMaxSlots>(visitors);
      for (int slot = 0; slot < slots_; ++slot) refiner_.flush(slot, visitors[slot]);
    } else if (tree_.ruler().is_manhattan()) {
      walk<Sums::kManhattan, kMaxSlots>(visitors);
    } else if (slots_ == 1) {
      walk<Sums::kSquares, 1>(visitors);
    } else {
      walk<Sums::kSquares, kMaxSlots>(visitors);
    }
  }

 private:
  enum class Sums : uint8_t { kSquares, kManhattan, kSketched };

  /// A node that some `slots` wanted when its parent was seen, and their sums to its box.
  template <int Slots>
  struct Task {
    V sums[Slots];
    int node;
    unsigned slots;
  };

  template <Sums Kind, int Slots, class Visitor>
  void walk(Visitor* visitors) {
    Task<Slots> stack[Cuts<T>::kMaxDepth + 3];
    stack[0] = {{}, 0, (1U << slots_) - 1};
    for (Task<Slots>* end = stack + 1; end != stack;) {
      Task<Slots>& task = *--end;
      const int index = task.node;
      unsigned wanting = 0;
      int guide_slot = 0;  // A query that wants the node, and if possible lies in its box.
      int guide_lane = 0;
      for_each_bit(Slots == 1 ? 1 : task.slots, [&](int slot) __attribute__((always_inline)) {
        const unsigned lanes = visitors[slot].wants(index, task.sums[slot]);
        if (lanes == 0) return;
        const unsigned inside = lanes & lane_bits(task.sums[slot] == 0);
        wanting |= 1U << slot;
        guide_slot = slot;
        guide_lane = __builtin_ctz(inside != 0 ? inside : lanes);
      });
      if (wanting == 0) continue;
      const Node& node = tree_.node(index);
      if (node.second == 0) {
        visit_leaf<Kind>(index, Slots == 1 ? 1 : wanting, visitors);
        continue;
      }
      const int second_is_near = scalars(panels_[guide_slot] + node.axis)[guide_lane] > node.pivot;
      Task<Slots>& first = end[1 - second_is_near];
      Task<Slots>& second = end[second_is_near];
      end += 2;
      first.node = index + 1;
      second.node = node.second;
      first.slots = second.slots = wanting;
      for_each_bit(Slots == 1 ? 1 : wanting, [&](int slot) __attribute__((always_inline)) {
        box_sums<Kind>(panels_[slot], {tree_.box(index + 1), tree_.box(node.second)},
                       {&first.sums[slot], &second.sums[slot]});
      });
      const Task<Slots>& far = end[-2];
      const Task<Slots>& near = end[-1];
      if (visitors[guide_slot].prefers(guide_lane, far.node, far.sums[guide_slot], near.node,
                                       near.sums[guide_slot])) {
        *end = far;
        end[-2] = near;
        end[-1] = *end;
      }
    }
  }

  template <Sums Kind>
  TOPOREG_INLINE V bound(V sums) const {
    if (Kind != Sums::kSketched) return sums;
    return greater(V{}, sums * tree_.sketch().factor - tree_.sketch().margin);
  }

  /// Rounds as `block_sums` does, so it never exceeds the sum to a point in the box.
  template <Sums Kind>
  TOPOREG_INLINE void box_sums(const V* panel, const T* const (&boxes)[2],
                               V* const (&to)[2]) const {
    V sums[2] = {};
    for (int channel = 0; channel < channels_; ++channel) {
      for (int i = 0; i < 2; ++i) {
        const V above_low = greater(panel[channel], splat<V>(boxes[i][channel]));
        const V nearest = lesser(above_low, splat<V>(boxes[i][channels_ + channel]));
        sums[i] += math::channel_term<Kind == Sums::kManhattan>(panel[channel] - nearest);
      }
    }
    *to[0] = bound<Kind>(sums[0]);
    *to[1] = bound<Kind>(sums[1]);
  }

  template <Sums Kind, class Visitor>
  TOPOREG_INLINE void visit_leaf(int index, unsigned slots, Visitor* visitors) {
    const Node& leaf = tree_.node(index);
    for (int place = leaf.begin; place < leaf.end; place += kLanes<T>) {
      const auto* const pivots = reinterpret_cast<const V*>(tree_.panel(place));
      for_each_bit(slots, [&](int slot) __attribute__((always_inline)) {
        V block[kLanes<T>];
        block_sums<Spread<T>, Kind == Sums::kManhattan>(panels_[slot], pivots, channels_, block);
        Visitor& visitor = visitors[slot];
        if (visitor.wants(index, bound<Kind>(least_row(block))) == 0) return;
        const int count = lesser(kLanes<T>, leaf.end - place);
        if constexpr (Kind == Sums::kSketched) {
          for (int j = 0; j < count; ++j) {
            refiner_.add(slot, place + j, visitor.wants(index, bound<Kind>(block[j])) != 0,
                         visitor);
          }
        } else {
          visitor.take([place](int j) { return place + j; }, count, block);
        }
      });
    }
  }

  const SpatialTree<T>& tree_;
  int channels_;
  int slots_ = 0;
  Buffer<V> memory_;
  Matrix<V> panels_;
  Refiner<T> refiner_;
};

}  // namespace toporeg::cpu::TOPOREG_ISA
