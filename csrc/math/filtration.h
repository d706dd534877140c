// When edges enter a filtration, and the one order that settles their ties.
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
  static constexpr ScalarOf<Key> kEndMask = kMaxVertices - 1;

  V value;
  Key key;  // From the top: the lower end, the higher end, and whether the higher one joins.

  /// `inside` is a Key or, if it is the same in all lanes, a scalar.
  template <class Inside>
  TOPOREG_INLINE static Key key_of(Inside inside, Key joining) {
    return lesser<Key>((inside << kHalfBits | 1) | joining << 1,
                       joining << kHalfBits | inside << 1);
  }

  TOPOREG_INLINE Key lower_end() const { return key >> kHalfBits; }
  TOPOREG_INLINE Key higher_end() const { return key >> 1 & kEndMask; }
  TOPOREG_INLINE Key joining_end() const {
    return key >> (kHalfBits - (key & 1) * (kHalfBits - 1)) & kEndMask;
  }

  /// As a diagram holds a killer. Key 0 is no edge: that of the vertex that never dies.
  TOPOREG_INLINE void write(V* death, int64_t* ends) const {
    *death = value;
    ends[0] = key == 0 ? -1 : lower_end();
    ends[1] = key == 0 ? -1 : higher_end();
  }

  TOPOREG_INLINE auto before(const Edge& other) const {
    return (value < other.value) | ((value == other.value) & (key < other.key));
  }

  /// The earlier of this edge and `other`. A NaN in `other` is ignored, and one in this is kept.
  TOPOREG_INLINE Edge or_earlier(const Edge& other) const {
    return {lesser(value, other.value), other.before(*this) ? other.key : key};
  }
};

}  // namespace toporeg::math
