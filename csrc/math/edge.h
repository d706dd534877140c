// The one order of edges, which settles their ties.
#pragma once

#include "math/lanes.h"

namespace toporeg::math {

/// Writes a vertex's slot of a diagram. An edge of infinite value never enters, and kills nothing.
template <class T>
TOPOREG_INLINE void write_killer(T value, int64_t u, int64_t v, T* death, int64_t* ends) {
  const bool enters = value != kInfinity<T>;
  *death = value;
  ends[0] = enters ? lesser(u, v) : -1;
  ends[1] = enters ? greater(u, v) : -1;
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

  TOPOREG_INLINE void write(V* death, int64_t* ends) const {
    write_killer(value, lower_end(), higher_end(), death, ends);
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
