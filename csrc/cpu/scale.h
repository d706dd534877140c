#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

namespace toporeg::cpu {

/// The largest magnitude among `values`; infinite or NaN unless they all are finite.
template <class T>
T largest_magnitude(std::span<const T> values) {
  T largest = 0;
  T poison = 0;
#pragma omp simd reduction(max : largest) reduction(+ : poison)
  for (size_t i = 0; i < values.size(); ++i) {
    largest = std::max(largest, std::abs(values[i]));
    poison += 0 * values[i];
  }
  return largest + poison;
}

/// A power of two that brings a finite `magnitude` near one. Scaling by it is exact, and spares
/// the squares of very large or very small coordinates from overflow and underflow.
template <class T>
T unit_scale(T magnitude) {
  constexpr int kRange = std::numeric_limits<T>::max_exponent - 2;
  return magnitude == 0 ? 1 : std::ldexp(T{1}, std::clamp(-std::ilogb(magnitude), -kRange, kRange));
}

}  // namespace toporeg::cpu
