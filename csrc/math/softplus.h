// Softplus and its slope to a few units in the last place, without branches or library calls.
#pragma once

#include <numbers>

#include "math/lanes.h"

namespace toporeg::math {

/// Σ xⁱ / (First + i)! for i up to Last − First, which is eˣ for First = 0.
template <int First, int Last, long Factorial = 1, class V>
TOPOREG_INLINE V exp_series(V x) {
  constexpr auto kCoefficient = static_cast<ScalarOf<V>>(1.0 / Factorial);
  if constexpr (First == Last) {
    return splat<V>(kCoefficient);
  } else {
    return kCoefficient + x * exp_series<First + 1, Last, Factorial*(First + 1)>(x);
  }
}

/// Σ xⁱ / (First + 2i) for denominators up to Last, which is atanh(√x) / √x for First = 1.
template <int First, int Last, class V>
TOPOREG_INLINE V atanh_series(V x) {
  constexpr auto kCoefficient = static_cast<ScalarOf<V>>(1.0 / First);
  if constexpr (First == Last) {
    return splat<V>(kCoefficient);
  } else {
    return kCoefficient + x * atanh_series<First + 2, Last>(x);
  }
}

/// e⁻ˣ for x ≥ 0. A result too small for a normal number is zero.
template <class V>
TOPOREG_INLINE V decay(V x) {
  using T = ScalarOf<V>;
  using Int = IntOf<V>;
  constexpr bool kSingle = sizeof(T) == 4;
  constexpr int kFractionBits = kSingle ? 23 : 52;
  constexpr int kExponentBias = kSingle ? 127 : 1023;
  constexpr T kUnderflow = kSingle ? 87 : 708;
  // Adding this rounds to an integer and leaves that integer in the low bits.
  constexpr auto kRounder = static_cast<T>(3LL << (kFractionBits - 1));
  // ln 2 in two parts, the first short enough that its multiples are exact.
  constexpr auto kLn2High = static_cast<T>(355.0 / 512);
  constexpr auto kLn2Low = static_cast<T>(-2.121944400546905827679e-4);

  const V bounded = lesser(x, splat<V>(kUnderflow));
  const V rounded = bounded * std::numbers::log2e_v<T> + kRounder;
  const V halvings = rounded - kRounder;
  const V rest = (halvings * kLn2High - bounded) + halvings * kLn2Low;
  const Int exponent = kExponentBias - (__builtin_bit_cast(Int, rounded) & kExponentBias);
  const V scale = __builtin_bit_cast(V, exponent << kFractionBits);
  return x > kUnderflow ? V{} : exp_series<0, (kSingle ? 7 : 13)>(rest) * scale;
}

/// ln(1 + x) for x in [0, 1].
template <class V>
TOPOREG_INLINE V log_one_plus(V x) {
  const V ratio = x / (x + 2);
  return 2 * ratio * atanh_series<1, (sizeof(ScalarOf<V>) == 4 ? 13 : 33)>(ratio * ratio);
}

/// softplus(x) and softplus(−x), which share all their work, each with its own slope.
template <class V>
struct Softplus {
  V value[2];
  V slope[2];
};

template <class V>
TOPOREG_INLINE Softplus<V> softplus(V x) {
  const V tail = decay(magnitude(x));
  const V bend = log_one_plus(tail);
  const V steep = 1 / (1 + tail);
  const V shallow = tail * steep;
  return {{greater(x, V{}) + bend, greater(-x, V{}) + bend},
          {x > 0 ? steep : shallow, x > 0 ? shallow : steep}};
}

}  // namespace toporeg::math
