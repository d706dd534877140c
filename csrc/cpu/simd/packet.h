// A walk through a `SpatialTree` by several queries at once, one in each lane.
#pragma once

#include "cpu/simd/points.h"

namespace toporeg::cpu::TOPOREG_ISA {

/// Queries that lie near each other need much the same leaves. With many channels they need most,
/// and a packet has several slots, so that each leaf is read once for all.
template <class T>
class Packet {
 public:
  using V = Vec<T>;
  using Node = typename SpatialTree<T>::Node;
  static constexpr int kMaxSlots = 8;

  explicit Packet(const SpatialTree<T>& tree)
      : tree_(tree),
        channels_(static_cast<int>(tree.points().width)),
        memory_(int64_t{capacity(tree) / kLanes<T>} * (channels_ | 1)),
        panels_{memory_.data(), channels_ | 1} {}

  /// In queries.
  static int capacity(const SpatialTree<T>& tree) {
    return (tree.points().width < 16 ? 1 : kMaxSlots) * kLanes<T>;
  }

  int slots() const { return slots_; }

  /// Takes `count` queries, at least one. `row(i)` points at the coordinates of the i-th.
  template <class Row>
  TOPOREG_INLINE void load(int count, Row row) {
    slots_ = Spread<T>::slots(count);
    for (int slot = 0; slot < slots_; ++slot) {
      const int first = slot * kLanes<T>;
      V* const panel = panels_[slot];
      pack_panel<T>(count - first, channels_, [&](int i) { return row(first + i); }, panel);
      for (int channel = 0; channel < channels_; ++channel) panel[channel] *= tree_.ruler().scale;
    }
  }

  /// Shows `visitors`, one per slot, the leaves that they want, the nearest first.
  ///
  /// `wants(node, sums)` returns the `lane_bits` of the queries that could gain from a node whose
  /// points are at least `sums` away. `take(node, place, count, block)` gets the sums to the
  /// `count` points from `place` on.
  template <class Visitor>
  TOPOREG_INLINE void search(Visitor* visitors) const {
    if (tree_.ruler().is_manhattan()) {
      walk<true>(visitors);
    } else {
      walk<false>(visitors);
    }
  }

 private:
  template <bool Manhattan, class Visitor>
  void walk(Visitor* visitors) const {
    struct Task {
      int node;
      unsigned slots;
    };
    Task stack[Cuts<T>::kMaxDepth + 2];
    stack[0] = {0, (1U << slots_) - 1};
    for (int height = 1; height > 0;) {
      const Task task = stack[--height];
      unsigned wanting = 0;
      const T* guide = nullptr;  // A query that wants the node, and if possible lies in its box.
      for_each_bit(task.slots, [&](int slot) __attribute__((always_inline)) {
        const V sums = box_sums<Manhattan>(panels_[slot], tree_.box(task.node));
        const unsigned lanes = visitors[slot].wants(task.node, sums);
        if (lanes == 0) return;
        const unsigned inside = lanes & lane_bits(sums == 0);
        wanting |= 1U << slot;
        guide = scalars(panels_[slot]) + __builtin_ctz(inside != 0 ? inside : lanes);
      });
      if (wanting == 0) continue;
      const Node& node = tree_.node(task.node);
      if (node.second == 0) {
        visit_leaf<Manhattan>(task.node, wanting, visitors);
        continue;
      }
      const bool first_is_near = guide[int64_t{node.axis} * kLanes<T>] <= node.pivot;
      stack[height++] = {first_is_near ? node.second : task.node + 1, wanting};
      stack[height++] = {first_is_near ? task.node + 1 : node.second, wanting};
    }
  }

  /// Rounds as `block_sums` does, so it never exceeds the sum to a point in the box.
  template <bool Manhattan>
  TOPOREG_INLINE V box_sums(const V* panel, const T* box) const {
    V sums{};
    for (int channel = 0; channel < channels_; ++channel) {
      const V nearest = lesser(greater(panel[channel], splat<V>(box[channel])),
                               splat<V>(box[channels_ + channel]));
      sums += math::channel_term<Manhattan>(panel[channel] - nearest);
    }
    return sums;
  }

  template <bool Manhattan, class Visitor>
  TOPOREG_INLINE void visit_leaf(int index, unsigned slots, Visitor* visitors) const {
    const Node& leaf = tree_.node(index);
    for (int place = leaf.begin; place < leaf.end; place += kLanes<T>) {
      const auto* const pivots = reinterpret_cast<const V*>(tree_.panel(place));
      for_each_bit(slots, [&](int slot) __attribute__((always_inline)) {
        V block[kLanes<T>];
        block_sums<Spread<T>, Manhattan>(panels_[slot], pivots, channels_, block);
        visitors[slot].take(index, place, lesser(kLanes<T>, leaf.end - place), block);
      });
    }
  }

  const SpatialTree<T>& tree_;
  int channels_;
  int slots_ = 0;
  Buffer<V> memory_;
  Matrix<V> panels_;
};

}  // namespace toporeg::cpu::TOPOREG_ISA
