// When edges enter a filtration, and the derivatives of that.
#pragma once

#include "math/lanes.h"

namespace toporeg::math {

/// The plain Rips filtration, or the weighted one with p = 1, 2 or ∞.
enum class Filtration : uint8_t { kPlain, kP1, kP2, kPInfinity };

/// For p = 2: how far the ball of the later birth has grown towards the other when they touch.
template <class V>
TOPOREG_INLINE V later_reach(V earlier, V later, V length) {
  return greater(V{}, (length - (later - earlier) * ((later + earlier) / length)) / 2);
}

/// The value at which an edge of `length` enters: a radius, unless the filtration is plain.
template <class V>
TOPOREG_INLINE V edge_value(Filtration filtration, V birth_u, V birth_v, V length) {
  if (filtration == Filtration::kPlain) return length;
  const V later = greater(birth_u, birth_v);
  if (filtration == Filtration::kP1) return greater(later, (birth_u + birth_v + length) / 2);
  if (filtration == Filtration::kPInfinity) return greater(later, length / 2);
  // √(later² + reach²), with no square that could overflow.
  const V reach = later_reach(lesser(birth_u, birth_v), later, length);
  const V longer = greater(later, reach);
  const V ratio = reach == 0 ? V{} : lesser(later, reach) / longer;
  return longer * root(1 + ratio * ratio);
}

/// At most the `edge_value` of any edge whose `birth_v` and `length` are at least these.
template <class V>
TOPOREG_INLINE V edge_floor(Filtration filtration, V birth_u, V birth_v, V length) {
  const V value = edge_value(filtration, birth_u, birth_v, length);
  if (filtration != Filtration::kP2) return value;
  // Only this formula is not monotonic once it is rounded.
  constexpr auto kSlack = 1 - 32 * std::numeric_limits<ScalarOf<V>>::epsilon();
  return greater(greater(birth_u, birth_v), value * kSlack);
}

template <class T>
struct EdgeSlopes {
  T by_birth_u;
  T by_birth_v;
  T by_length;
};

/// The derivatives of `edge_value`, given the `value` that it returned. Only p = 2 reads `length`.
template <class T>
TOPOREG_INLINE EdgeSlopes<T> edge_slopes(Filtration filtration, T birth_u, T birth_v, T value,
                                         T length = 0) {
  constexpr T kHalf = 0.5;
  if (filtration == Filtration::kPlain) return {0, 0, 1};
  const T earlier = lesser(birth_u, birth_v);
  const T later = greater(birth_u, birth_v);
  if (filtration == Filtration::kP1 && (value > later || birth_u == birth_v)) {
    return {kHalf, kHalf, kHalf};
  }
  if (filtration == Filtration::kPInfinity && value > later) return {0, 0, kHalf};
  const T reach = filtration == Filtration::kP2 ? later_reach(earlier, later, length) : 0;
  if (reach > 0) {
    const T part = reach / length;
    const auto by = [&](T birth) { return birth / value * (birth == later ? 1 - part : part); };
    return {by(birth_u), by(birth_v), reach / value * (1 - part)};
  }
  if (birth_u == birth_v) return {kHalf, kHalf, 0};
  return {static_cast<T>(birth_u > birth_v), static_cast<T>(birth_v > birth_u), 0};
}

}  // namespace toporeg::math
