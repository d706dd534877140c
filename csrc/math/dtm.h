// The distance to measure of a query among samples, and its derivative.
//
// `distance(i)` is the query's distance to sample i. With vectors, each lane is a query of its own.
#pragma once

#include "math/lanes.h"

namespace toporeg::math {

/// The k = mass · samples nearest samples, of which the last may count in part.
template <class T>
struct Neighbours {
  int samples;
  int touched;  // ⌈k⌉
  T count;      // k

  /// Any k below one gives the nearest distance, as k = 1 does.
  TOPOREG_INLINE static Neighbours of(double mass, int samples) {
    const double count = greater(1.0, mass * samples);
    const auto whole = static_cast<int>(count);
    return {samples, whole + static_cast<int>(whole < count), static_cast<T>(count)};
  }
};

/// The smallest ball around a query that holds its neighbours.
template <class V>
struct Ball {
  V radius;
  V rim;  // The neighbours at exactly `radius`; the samples there take it up in index order.
  V dtm;
};

inline constexpr int kFewNeighbours = 4;

/// Writes the kFewNeighbours smallest distances in rising order, by insertion in registers.
template <class V, class Distance>
TOPOREG_INLINE void select_few(int samples, Distance distance, V (&nearest)[kFewNeighbours]) {
  for (V& entry : nearest) entry = splat<V>(kInfinity<V>);
  for (int i = 0; i < samples; ++i) {
    const V next = distance(i);
    for (int j = kFewNeighbours - 1; j > 0; --j) {
      nearest[j] = lesser(nearest[j], greater(nearest[j - 1], next));
    }
    nearest[0] = lesser(nearest[0], next);
  }
}

/// The `rank`-th smallest distance, by bisecting bit patterns, which order as distances do.
///
/// Both bounds snap to distances that occur, so ties cost nothing and about log₂(samples) passes
/// suffice; the width of the type bounds them for any input.
template <class V, class Distance>
TOPOREG_INLINE V select_by_bisection(int samples, int rank, Distance distance) {
  using Int = IntOf<V>;
  const auto bits = [&](int i) { return __builtin_bit_cast(Int, V{distance(i)}) & kLargest<Int>; };
  Int low = splat<Int>(kLargest<Int>);
  Int high{};
  for (int i = 0; i < samples; ++i) {
    low = lesser(low, bits(i));
    high = greater(high, bits(i));
  }
  if (rank == samples) low = high;
  while (any(low < high)) {
    const Int middle = low + ((high - low) >> 1);
    Int inside{};
    Int below = low;
    Int above = high;
    for (int i = 0; i < samples; ++i) {
      const Int next = bits(i);
      inside = next <= middle ? inside + 1 : inside;
      below = next <= middle ? greater(below, next) : below;
      above = next <= middle ? above : lesser(above, next);
    }
    low = inside < rank ? above : (inside == rank ? below : low);
    high = inside >= rank ? below : (inside == rank - 1 ? above : high);
  }
  return __builtin_bit_cast(V, low);
}

/// The ball of `radius`, given `count` distances that include all those below it.
template <class V, class Distance>
TOPOREG_INLINE Ball<V> ball_of(V radius, ScalarOf<V> neighbours, int count, Distance distance) {
  V inside{};
  V squares{};
  for (int i = 0; i < count; ++i) {
    const V next = distance(i);
    inside += next < radius ? splat<V>(1) : V{};
    squares += next < radius ? next * next : V{};
  }
  const V rim = neighbours - inside;
  return {radius, rim, root((squares + rim * radius * radius) * (1 / neighbours))};
}

template <class V, class Distance>
TOPOREG_INLINE Ball<V> enclose(const Neighbours<ScalarOf<V>>& k, Distance distance) {
  if (k.touched > kFewNeighbours) {
    const V radius = select_by_bisection<V>(k.samples, k.touched, distance);
    return ball_of(radius, k.count, k.samples, distance);
  }
  V nearest[kFewNeighbours];
  select_few(k.samples, distance, nearest);
  V radius = nearest[0];
  for (int j = 1; j < kFewNeighbours; ++j) radius = j < k.touched ? nearest[j] : radius;
  return ball_of(radius, k.count, kFewNeighbours - 1, [&](int j) { return nearest[j]; });
}

/// Hands out the gradient of a DTM to the samples, which must be visited in index order.
template <class V>
class BallGradient {
 public:
  using T = ScalarOf<V>;

  /// `slope` is the derivative by `ball.dtm`. Distances up to `floor` are constants.
  TOPOREG_INLINE BallGradient(const Ball<V>& ball, const Neighbours<T>& k, V slope, T floor)
      : radius_(ball.radius),
        rim_(ball.rim),
        scale_(ball.dtm > 0 ? slope / (k.count * ball.dtm) : V{}),
        floor_(floor) {}

  /// The c for which the next sample adds c · (query − sample) to the query's gradient.
  TOPOREG_INLINE V pull(V distance) {
    const V part = lesser(rim_, distance == radius_ ? splat<V>(1) : V{});
    rim_ -= part;
    const V share = distance < radius_ ? splat<V>(1) : part;
    return distance > floor_ ? share * scale_ : V{};
  }

 private:
  V radius_;
  V rim_;
  V scale_;
  T floor_;
};

}  // namespace toporeg::math
