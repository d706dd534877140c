// The vectors of the instruction set being compiled.
//
// Everything in this folder is compiled once per instruction set, inside a namespace of that name.
// It must not instantiate code that outlives inlining elsewhere, such as std::vector's growth: the
// linker could hand the AVX-512 copy to every caller. tests/cpp/check_symbols.cmake watches this.
#pragma once

#include <cstring>
#include <utility>

#ifdef __SSE2__
#include <immintrin.h>
#endif

#include "math/lanes.h"

namespace toporeg::cpu::TOPOREG_ISA {

using math::divide_up;
using math::greater;
using math::IntOf;
using math::kInfinity;
using math::lane;
using math::lesser;
using math::ScalarOf;
using math::splat;

inline constexpr int kVectorBytes = TOPOREG_VECTOR_BYTES;
inline constexpr int kRegisters = kVectorBytes == 64 ? 32 : 16;

template <class T>
struct VectorOf {
  using Type [[gnu::vector_size(kVectorBytes)]] = T;
  // Unlike memcpy, a store through this is known to change nothing but values of T.
  using Unaligned [[gnu::vector_size(kVectorBytes), gnu::aligned(sizeof(T))]] = T;
};

template <class T>
using Vec = typename VectorOf<T>::Type;

template <class V>
inline constexpr int kLanes = kVectorBytes / sizeof(ScalarOf<V>);

template <class V>
using EachLane = std::make_integer_sequence<int, kLanes<V>>;

template <class Int>
constexpr Int round_up(Int count, int step) {
  return divide_up(count, step) * step;
}

/// The lanes of an array of vectors, one after another.
template <class V>
TOPOREG_INLINE auto* scalars(V* vectors) {
  using T = ScalarOf<std::remove_const_t<V>>;
  return reinterpret_cast<std::conditional_t<std::is_const_v<V>, const T, T>*>(vectors);
}

template <class T>
TOPOREG_INLINE Vec<T> load(const T* from) {
  return *reinterpret_cast<const typename VectorOf<T>::Unaligned*>(from);
}

template <class T>
TOPOREG_INLINE void store(T* to, Vec<T> value) {
  *reinterpret_cast<typename VectorOf<T>::Unaligned*>(to) = value;
}

/// Reads no more than `count` values, and fills any further lanes with zero.
template <class T>
TOPOREG_INLINE Vec<T> load_up_to(const T* from, int64_t count) {
  if (count >= kLanes<T>) return load(from);
  Vec<T> result{};
  std::memcpy(&result, from, count * sizeof(T));
  return result;
}

template <class T>
TOPOREG_INLINE void store_up_to(T* to, int64_t count, Vec<T> value) {
  if (count >= kLanes<T>) {
    store(to, value);
  } else {
    std::memcpy(to, &value, count * sizeof(T));
  }
}

/// 0, 1, 2, …
template <class V>
TOPOREG_INLINE V lane_numbers() {
  return []<int... Lane>(std::integer_sequence<int, Lane...>) { return V{Lane...}; }(EachLane<V>{});
}

/// Lane i of the result is lane Source[i] of a and b laid end to end.
template <int... Source, class V>
TOPOREG_INLINE V shuffle(V a, V b) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, Source...);
#else
  return __builtin_shuffle(a, b, IntOf<V>{Source...});
#endif
}

/// Folds all lanes into one value, in a fixed order.
template <class V, class Fold, int Step = kLanes<V> / 2>
TOPOREG_INLINE ScalarOf<V> fold_lanes(V value, Fold fold) {
  if constexpr (Step == 0) {
    return value[0];
  } else {
    const V partner = [&]<int... Lane>(std::integer_sequence<int, Lane...>) {
      return shuffle<(Lane ^ Step)...>(value, value);
    }(EachLane<V>{});
    return fold_lanes<V, Fold, Step / 2>(fold(value, partner), fold);
  }
}

/// Bit i tells whether a comparison holds in lane i.
template <class Mask>
TOPOREG_INLINE unsigned lane_bits(Mask mask) {
  [[maybe_unused]] constexpr bool kNarrow = sizeof(mask[0]) == 4;
#if TOPOREG_VECTOR_BYTES == 64 && defined(__AVX512DQ__)
  const auto bits = __builtin_bit_cast(__m512i, mask);
  return kNarrow ? _mm512_movepi32_mask(bits) : _mm512_movepi64_mask(bits);
#elif TOPOREG_VECTOR_BYTES == 32 && defined(__AVX__)
  return kNarrow ? _mm256_movemask_ps(__builtin_bit_cast(__m256, mask))
                 : _mm256_movemask_pd(__builtin_bit_cast(__m256d, mask));
#elif TOPOREG_VECTOR_BYTES == 16 && defined(__SSE2__)
  return kNarrow ? _mm_movemask_ps(__builtin_bit_cast(__m128, mask))
                 : _mm_movemask_pd(__builtin_bit_cast(__m128d, mask));
#else
  const Mask bits = mask & (splat<Mask>(1) << lane_numbers<Mask>());
  return static_cast<unsigned>(fold_lanes(bits, [](Mask a, Mask b) { return a | b; }));
#endif
}

/// Calls `visit(i)` for each bit i that is set, from the lowest.
template <class Visit>
TOPOREG_INLINE void for_each_bit(unsigned bits, Visit visit) {
  for (; bits != 0; bits &= bits - 1) visit(__builtin_ctz(bits));
}

/// Transposes a square of `Size` vectors in registers. A size of one leaves its vector alone.
template <int Size, int Step = Size / 2, class V>
TOPOREG_INLINE void transpose(V* square) {
  if constexpr (Step > 0) {
#pragma GCC unroll 16
    for (int pair = 0; pair < Size / 2; ++pair) {
      const int row = pair / Step * 2 * Step + pair % Step;
      const V a = square[row];
      const V b = square[row + Step];
      [&]<int... Lane>(std::integer_sequence<int, Lane...>) {
        square[row] = shuffle<((Lane & Step) != 0 ? Size + Lane - Step : Lane)...>(a, b);
        square[row + Step] = shuffle<((Lane & Step) != 0 ? Size + Lane : Lane + Step)...>(a, b);
      }(EachLane<V>{});
    }
    transpose<Size, Step / 2>(square);
  }
}

}  // namespace toporeg::cpu::TOPOREG_ISA
