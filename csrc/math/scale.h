// Exact rescaling, which spares the squares of very large or very small coordinates from overflow
// and underflow.
#pragma once

#include "math/lanes.h"

namespace toporeg::math {

/// The power of two that brings `magnitude` into [1, 2) · 2^`exponent`, as far as T reaches.
template <class T>
TOPOREG_INLINE T unit_scale(T magnitude, int exponent = 0) {
  using Int = IntOf<T>;
  constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
  constexpr Int kBias = std::numeric_limits<T>::max_exponent - 1;
  const Int own = (__builtin_bit_cast(Int, magnitude) >> kFractionBits) - kBias;
  const Int shift = greater(1 - kBias, lesser(exponent - own, kBias - 1));
  return magnitude == 0 ? 1 : __builtin_bit_cast(T, (shift + kBias) << kFractionBits);
}

/// What some values' bit patterns say of their size. It starts as zero.
template <class V>
struct Magnitude {
  using Int = IntOf<V>;
  Int finite_bits;  // Of the largest finite magnitude.
  Int all_bits;     // Of the largest of all, with infinity and then NaN on top.

  TOPOREG_INLINE void include(V value) {
    const Int bits = __builtin_bit_cast(Int, value) & kLargest<Int>;
    const Int infinite = __builtin_bit_cast(Int, splat<V>(kInfinity<V>));
    finite_bits = greater(finite_bits, bits < infinite ? bits : Int{});
    all_bits = greater(all_bits, bits);
  }

  TOPOREG_INLINE Magnitude with(const Magnitude& other) const {
    return {greater(finite_bits, other.finite_bits), greater(all_bits, other.all_bits)};
  }

  TOPOREG_INLINE V largest() const { return __builtin_bit_cast(V, finite_bits); }
  TOPOREG_INLINE bool is_finite() const { return all_bits == finite_bits; }
  TOPOREG_INLINE bool has_nan() const { return !(__builtin_bit_cast(V, all_bits) >= 0); }
};

}  // namespace toporeg::math
