// Arithmetic that reads the same on a scalar (a CUDA thread) and on a compiler vector (CPU lanes).
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

// Forced inlining leaves no out-of-line copy for the linker to share between instruction sets.
#ifdef __CUDACC__
#define TOPOREG_INLINE __host__ __device__ __forceinline__
#else
#define TOPOREG_INLINE [[gnu::always_inline]] inline
#endif

namespace toporeg::math {

template <class V>
concept Vector = !std::is_arithmetic_v<V>;

template <class V>
struct LaneTypes {
  using Scalar = V;
  using Int = std::conditional_t<sizeof(V) == 4, int32_t, int64_t>;
};

template <Vector V>
struct LaneTypes<V> {
  using Scalar = std::remove_cvref_t<decltype(V{}[0])>;
  using Int [[gnu::vector_size(sizeof(V))]] = typename LaneTypes<Scalar>::Int;
};

/// The type of one lane of V.
template <class V>
using ScalarOf = typename LaneTypes<V>::Scalar;

/// Signed integers with the number and width of V's lanes.
template <class V>
using IntOf = typename LaneTypes<V>::Int;

template <class V>
inline constexpr ScalarOf<V> kInfinity = std::numeric_limits<ScalarOf<V>>::infinity();

template <class V>
inline constexpr ScalarOf<V> kNaN = std::numeric_limits<ScalarOf<V>>::quiet_NaN();

template <class V>
inline constexpr ScalarOf<V> kLargest = std::numeric_limits<ScalarOf<V>>::max();

/// `value` in every lane of a V.
template <class V, class From>
TOPOREG_INLINE V splat(From value) {
  if constexpr (Vector<From>) {
    return value;
  } else {
    return static_cast<ScalarOf<V>>(value) - V{};
  }
}

/// Lane `index` of a vector; a scalar is the same in every lane.
template <class V>
TOPOREG_INLINE ScalarOf<V> lane(const V& value, [[maybe_unused]] int index) {
  if constexpr (Vector<V>) {
    return value[index];
  } else {
    return value;
  }
}

/// Whether a comparison holds in some lane.
template <class Mask>
TOPOREG_INLINE bool any(Mask mask) {
  if constexpr (Vector<Mask>) {
    ScalarOf<Mask> bits{};
    for (unsigned i = 0; i < sizeof(Mask) / sizeof(bits); ++i) bits |= mask[i];
    return bits != 0;
  } else {
    return mask;
  }
}

template <class Int>
TOPOREG_INLINE constexpr Int divide_up(Int count, std::type_identity_t<Int> step) {
  return (count + step - 1) / step;
}

template <class V>
TOPOREG_INLINE V lesser(V a, V b) {
  return b < a ? b : a;
}

template <class V>
TOPOREG_INLINE V greater(V a, V b) {
  return b > a ? b : a;
}

template <class V>
TOPOREG_INLINE V magnitude(V x) {
  return greater(x, -x);
}

/// `size` with the sign of x, and zero at zero: the slope of size · |x| as autograd takes it.
template <class V>
TOPOREG_INLINE V with_sign_of(V x, V size) {
  return x > 0 ? size : (x < 0 ? -size : V{});
}

template <class V>
TOPOREG_INLINE V root(V x) {
  if constexpr (Vector<V>) {
    V result;
    for (unsigned i = 0; i < sizeof(V) / sizeof(x[0]); ++i) result[i] = std::sqrt(x[i]);
    return result;
  } else {
    return std::sqrt(x);
  }
}

template <class V>
TOPOREG_INLINE V convert(IntOf<V> whole) {
  if constexpr (Vector<V>) {
    V result;
    for (unsigned i = 0; i < sizeof(V) / sizeof(whole[0]); ++i) {
      result[i] = static_cast<ScalarOf<V>>(whole[i]);
    }
    return result;
  } else {
    return static_cast<V>(whole);
  }
}

/// The bit patterns of negative numbers run backwards.
template <class Int>
TOPOREG_INLINE Int mirror_negatives(Int bits) {
  return bits ^ (bits >> (8 * sizeof(ScalarOf<Int>) - 1) & kLargest<Int>);
}

/// An integer that orders as `value` does. Adding zero makes −0 equal to 0.
template <class V>
TOPOREG_INLINE IntOf<V> ordinal(V value) {
  return mirror_negatives(__builtin_bit_cast(IntOf<V>, value + 0));
}

template <class V>
TOPOREG_INLINE V from_ordinal(IntOf<V> ordinal) {
  return __builtin_bit_cast(V, mirror_negatives(ordinal));
}

}  // namespace toporeg::math
