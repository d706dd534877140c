#pragma once

#include "cpu/buffer.h"
#include "cpu/simd/layout.h"
#include "math/elder_rule.h"

namespace toporeg::cpu::TOPOREG_ISA {

/// Prim's algorithm on complete graphs, from vertex 0. Any edge values, even NaN, give a tree.
///
/// A step is `offer` and then `join`, each a chain of dependent instructions. They are separate so
/// that callers can take turns between trees.
template <class Layout>
class Prim {
 public:
  using T = typename Layout::T;
  using V = typename Layout::V;
  using Int = typename Layout::Int;
  using Each = typename Layout::Each;
  using Edge = math::Edge<V>;

  Prim() = default;

  /// `frontier` has room for the slots of `vertices`.
  TOPOREG_INLINE Prim(int vertices, int slots, Edge* frontier)
      : frontier_(frontier), slots_(slots) {
    for (int slot = 0; slot < slots_; ++slot) {
      const Int vertex = Layout::vertices(slot);
      frontier_[slot] = {close(splat<V>(kInfinity<V>), vertex >= vertices),
                         Edge::key_of(ScalarOf<Int>{0}, vertex)};
    }
  }

  /// The vertex that joined the tree last.
  IntOf<Each> newest() const { return newest_; }

  /// `values(slot)` gives the edges from `newest()` to a slot.
  template <class Values>
  TOPOREG_INLINE void offer(Values values) {
    const Int newest = splat<Int>(newest_);
    V lightest = splat<V>(kInfinity<V>);
    Int vertex = Layout::vertices(0);
#pragma GCC unroll 4
    for (int slot = 0; slot < slots_; ++slot, vertex += Layout::kSlotVertices) {
      Edge best = frontier_[slot].or_earlier({values(slot), Edge::key_of(newest, vertex)});
      best.value = close(best.value, vertex == newest);
      frontier_[slot] = best;
      lightest = lesser(lightest, best.value);
    }
    lightest_ = least<Layout>(lightest);
  }

  /// Adds the next vertex, and returns the edge by which it joins.
  TOPOREG_INLINE math::Edge<Each> join() {
    const Int none = splat<Int>(math::kLargest<Int>);
    Int first = none;
#pragma GCC unroll 4
    for (int slot = 0; slot < slots_; ++slot) {
      first = lesser(first, frontier_[slot].value == lightest_ ? frontier_[slot].key : none);
    }
    const math::Edge<Each> step{lightest_, least<Layout>(first)};
    newest_ = step.joining_end();
    return step;
  }

 private:
  /// A vertex in the tree has the value NaN, which no comparison selects or replaces.
  TOPOREG_INLINE static V close(V value, Int mask) {
    return __builtin_bit_cast(V, __builtin_bit_cast(Int, value) | mask);
  }

  Edge* frontier_;  // The lightest edge from the tree to each vertex.
  int slots_;
  IntOf<Each> newest_{};
  Each lightest_{};
};

/// Room for `math::ElderRule` on one tree.
template <class T>
class ElderMemory {
 public:
  explicit ElderMemory(int capacity) : runs_(capacity + 2), killers_(capacity) {}

  math::ElderRule<T> rule(int count, int first) const {
    return {count, first, runs_.data(), killers_.data()};
  }

 private:
  Buffer<typename math::ElderRule<T>::Run> runs_;
  Buffer<typename math::ElderRule<T>::Wide> killers_;
};

}  // namespace toporeg::cpu::TOPOREG_ISA
