// Exact rescaling, which spares the squares of very large or very small coordinates from overflow
// and underflow.
#pragma once

#include "math/lanes.h"

namespace toporeg::math {

/// The power of two that brings a finite `magnitude` into [1, 2), as far as T reaches.
template <class T>
TOPOREG_INLINE T unit_scale(T magnitude) {
  constexpr int kRange = std::numeric_limits<T>::max_exponent - 2;
  if (magnitude == 0) return 1;
  return std::ldexp(T{1}, -greater(-kRange, lesser(std::ilogb(magnitude), kRange)));
}

/// Adds `slope` times the derivative of ‖u − v‖ by u to `by_u` and, unless it is null, that by v
/// to `by_v`. Both are zero if u = v.
template <class T>
TOPOREG_INLINE void pull_apart(const T* u, const T* v, int64_t channels, T slope, T* by_u,
                               T* by_v) {
  T largest = 0;
  for (int64_t c = 0; c < channels; ++c) largest = greater(largest, magnitude(u[c] - v[c]));
  if (largest == 0) return;
  const T scale = unit_scale(largest);
  T squares = 0;
  for (int64_t c = 0; c < channels; ++c) {
    const T difference = (u[c] - v[c]) * scale;
    squares += difference * difference;
  }
  const T strength = slope / root(squares);
  for (int64_t c = 0; c < channels; ++c) {
    const T step = (u[c] - v[c]) * scale * strength;
    by_u[c] += step;
    if (by_v != nullptr) by_v[c] -= step;
  }
}

}  // namespace toporeg::math
