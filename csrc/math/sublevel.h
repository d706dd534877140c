// The order in which the vertices of a grid or a graph enter, and what the boundary loss penalises.
#pragma once

#include "math/lanes.h"

namespace toporeg::math {

/// An index that names no vertex.
inline constexpr int kNoVertex = -1;

template <class T>
TOPOREG_INLINE bool enters_before(T value_u, int u, T value_v, int v) {
  return (value_u < value_v) | ((value_u == value_v) & (u < v));
}

/// If the interval from `extremum` to `saddle` is a surplus piece of the boundary, the end whose
/// score is nearer zero. Zero itself counts as positive.
template <class T>
TOPOREG_INLINE int critical_vertex(const T* scores, int extremum, int saddle) {
  if (saddle == kNoVertex || (scores[extremum] < 0) == (scores[saddle] < 0)) return kNoVertex;
  return magnitude(scores[saddle]) < magnitude(scores[extremum]) ? saddle : extremum;
}

}  // namespace toporeg::math
