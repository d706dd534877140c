#pragma once

#include <algorithm>
#include <cmath>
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

}  // namespace toporeg::cpu
