#pragma once

#include "cpu/simd/buffer.h"
#include "cpu/simd/layout.h"
#include "math/filtration.h"

namespace toporeg::cpu::TOPOREG_ISA {

/// Prim's algorithm on complete graphs, from vertex 0, one step per call.
///
/// A step is a chain of dependent instructions, so callers alternate between several trees. Any
/// edge values, even NaN, give a valid tree.
template <class Layout>
class Prim {
 public:
  using T = typename Layout::T;
  using V = typename Layout::V;
  using Int = typename Layout::Int;
  using Each = typename Layout::Each;
  using Edge = math::Edge<V>;

  explicit Prim(int capacity) : frontier_(Layout::slots(capacity)), steps_(capacity) {}

  void start(int vertices) {
    slots_ = Layout::slots(vertices);
    newest_ = IntOf<Each>{};
    for (int slot = 0; slot < slots_; ++slot) {
      const Int vertex = Layout::vertices(slot);
      const Edge closed = Edge::never();
      frontier_[slot] = {closed.value,
                         vertex < vertices ? Edge::key_of(ScalarOf<Int>{0}, vertex) : closed.key};
    }
  }

  /// The vertex that joined the tree last.
  IntOf<Each> newest() const { return newest_; }

  /// Adds the `place`-th vertex. `values(slot)` gives the edges from `newest()` to a slot.
  template <class Values>
  TOPOREG_INLINE void grow(int place, Values values) {
    const Edge closed = Edge::never();
    const IntOf<Each> newest = newest_;
    const int slots = slots_;
    Edge* const frontier = frontier_.data();

    V lightest = closed.value;
    for (int slot = 0; slot < slots; ++slot) {
      const Int vertex = Layout::vertices(slot);
      const Edge known = frontier[slot];
      const Edge offered{values(slot), Edge::key_of(newest, vertex)};
      const auto better = offered.before(known);
      const auto in_tree = (known.key == closed.key) | (vertex == newest);
      const V value = in_tree ? closed.value : lesser(known.value, offered.value);
      frontier[slot] = {value, in_tree ? closed.key : (better ? offered.key : known.key)};
      lightest = lesser(lightest, value);
    }

    const Each value = least<Layout>(lightest);
    Int first = closed.key;
    for (int slot = 0; slot < slots; ++slot) {
      first = frontier[slot].value == value ? lesser(first, frontier[slot].key) : first;
    }
    const math::Edge<Each> step{value, least<Layout>(first)};
    steps_[place] = step;
    newest_ = step.joining_end();
  }

  /// The edge by which the `place`-th vertex of `cloud` joined.
  math::Edge<T> step(int place, int cloud) const {
    return {lane(steps_[place].value, cloud), lane(steps_[place].key, cloud)};
  }

 private:
  Buffer<Edge> frontier_;  // The lightest edge from the tree to each vertex outside it.
  Buffer<math::Edge<Each>> steps_;
  IntOf<Each> newest_{};
  int slots_ = 0;
};

}  // namespace toporeg::cpu::TOPOREG_ISA
