// When edges enter a filtration, the one order that settles their ties, and the elder rule.
#pragma once

#include "math/lanes.h"

namespace toporeg::math {

/// The radius at which an edge of `length` enters the weighted Rips filtration with p = 1.
template <class V>
TOPOREG_INLINE V edge_value(V birth_u, V birth_v, V length) {
  return greater(greater(birth_u, birth_v), (birth_u + birth_v + length) * ScalarOf<V>{0.5});
}

template <class T>
struct EdgeSlopes {
  T by_birth_u;
  T by_birth_v;
  T by_length;
};

/// The derivatives of `edge_value`, given the `value` that it returned.
template <class T>
TOPOREG_INLINE EdgeSlopes<T> edge_slopes(T birth_u, T birth_v, T value) {
  if (value > greater(birth_u, birth_v) || birth_u == birth_v) return {T{0.5}, T{0.5}, T{0.5}};
  return {static_cast<T>(birth_u > birth_v), static_cast<T>(birth_v > birth_u), 0};
}

/// An edge by which a vertex joins a growing tree.
///
/// Edges are ordered by (value, lower end, higher end). The order is strict, so every algorithm on
/// every device finds the same spanning tree and the same pairing.
template <class V>
struct Edge {
  using Key = IntOf<V>;
  static constexpr int kHalfBits = 4 * sizeof(ScalarOf<V>);
  static constexpr int64_t kMaxVertices = int64_t{1} << (kHalfBits - 1);
  static constexpr ScalarOf<Key> kNoKey = kLargest<Key>;

  V value;
  Key key;  // From the top: the lower end, the higher end, and whether the higher one joins.

  /// Comes after every real edge.
  TOPOREG_INLINE static Edge never() { return {splat<V>(kInfinity<V>), splat<Key>(kNoKey)}; }

  /// `inside` is a Key or, if it is the same in all lanes, a scalar.
  template <class Inside>
  TOPOREG_INLINE static Key key_of(Inside inside, Key joining) {
    return lesser<Key>((inside << kHalfBits | 1) | joining << 1,
                       joining << kHalfBits | inside << 1);
  }

  TOPOREG_INLINE Key lower_end() const { return key >> kHalfBits; }
  TOPOREG_INLINE Key higher_end() const {
    return (key >> 1) & static_cast<ScalarOf<Key>>(kMaxVertices - 1);
  }
  TOPOREG_INLINE Key joining_end() const { return (key & 1) != 0 ? higher_end() : lower_end(); }

  TOPOREG_INLINE auto before(const Edge& other) const {
    return (value < other.value) | ((value == other.value) & (key < other.key));
  }
};

/// A run of vertices in Prim's order that has become one component.
template <class T>
struct Component {
  Edge<T> link;  // To the run before it.
  T birth;
  int eldest;
};

/// Pairs vertices with the edges that kill them, and returns the vertex that never dies.
///
/// `step(i)` is the edge by which Prim's algorithm, started at vertex 0, adds its i-th vertex
/// (0 < i < count). Two vertices merge at the latest step between their places in that order, so
/// one pass with a stack of `count` entries replaces sorting and union-find. Of two components
/// the one whose eldest has the larger (`birth`, `rank`) dies, and `kill(vertex, edge)` is called.
template <class T, class Step, class Birth, class Rank, class Kill>
TOPOREG_INLINE int apply_elder_rule(int count, Component<T>* stack, Step step, Birth birth,
                                    Rank rank, Kill kill) {
  Component<T> top{Edge<T>::never(), birth(0), 0};
  const auto merge_before = [&](const Edge<T>& limit) {
    while (top.link.before(limit)) {
      const Component<T> below = *--stack;
      int dies = top.birth > below.birth ? top.eldest : below.eldest;
      if (top.birth == below.birth && rank(top.eldest) > rank(below.eldest)) dies = top.eldest;
      kill(dies, top.link);
      top = {below.link, lesser(top.birth, below.birth), top.eldest ^ below.eldest ^ dies};
    }
  };
  for (int place = 1; place < count; ++place) {
    const Edge<T> link = step(place);
    merge_before(link);
    *stack++ = top;
    const auto vertex = static_cast<int>(link.joining_end());
    top = {link, birth(vertex), vertex};
  }
  merge_before(Edge<T>::never());
  return top.eldest;
}

}  // namespace toporeg::math
