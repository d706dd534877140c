// The distance to measure of a query among samples, and its derivative.
//
// `distance(i)` is the query's distance to sample i. With vectors, each lane is a query of its own.
#pragma once

#include "math/team.h"

namespace toporeg::math {

/// The k = mass · samples nearest samples, of which the last may count in part.
template <class T>
struct Neighbours {
  int samples;
  int touched;  // ⌈k⌉
  T count;      // k
  T last;       // The share of the last one, in (0, 1].

  /// Any k below one gives the nearest distance, as k = 1 does. A mass of 7 / 100 is meant to give
  /// 7 of 100 samples, though the product rounds to slightly more.
  TOPOREG_INLINE static Neighbours of(double mass, int samples) {
    const double exact = greater(1.0, mass * samples);
    const auto whole = static_cast<int>(exact);
    const double count = exact - whole <= exact * 0x1p-51 ? whole : exact;
    const int touched = whole + static_cast<int>(whole < count);
    return {samples, touched, static_cast<T>(count), static_cast<T>(count - (touched - 1))};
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
template <class V, class Team = Alone, class Distance>
TOPOREG_INLINE V select_by_bisection(int samples, int rank, Distance distance) {
  using Int = IntOf<V>;
  const auto bits = [&](int i) { return __builtin_bit_cast(Int, V{distance(i)}) & kLargest<Int>; };
  const auto most = [](Int value) { return -Team::least(-value); };
  Int low = splat<Int>(kLargest<Int>);
  Int high{};
  for (int i = 0; i < samples; ++i) {
    low = lesser(low, bits(i));
    high = greater(high, bits(i));
  }
  high = most(high);
  low = rank == Team::total(samples) ? high : Team::least(low);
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
    inside = Team::total(inside);
    below = most(below);
    above = Team::least(above);
    low = inside < rank ? above : (inside == rank ? below : low);
    high = inside >= rank ? below : (inside == rank - 1 ? above : high);
  }
  return __builtin_bit_cast(V, low);
}

/// `base` to the power `exponent`, lane by lane.
template <class V>
TOPOREG_INLINE V raise(V base, ScalarOf<V> exponent) {
  if (exponent == 1) return base;
  if (exponent == 2) return base * base;
  if (exponent == ScalarOf<V>{0.5}) return root(base);
  if constexpr (Vector<V>) {
    for (unsigned i = 0; i < sizeof(V) / sizeof(exponent); ++i) {
      base[i] = std::pow(base[i], exponent);
    }
    return base;
  } else {
    return std::pow(base, exponent);
  }
}

/// The DTM for any `power` and any scale, given `count` distances that include all those below the
/// ball's `radius`.
template <class Team = Alone, class V, class Distance>
TOPOREG_INLINE V power_mean(V radius, const Neighbours<ScalarOf<V>>& k, ScalarOf<V> power,
                            int count, Distance distance) {
  constexpr int kRun = 256;  // Sums of runs keep their digits on many neighbours.
  IntOf<V> inside{};
  V powers{};  // Relative to the radius, so that none overflows.
  for (int first = 0; first < count; first += kRun) {
    V run{};
    for (int i = first; i < lesser(first + kRun, count); ++i) {
      const V next = distance(i);
      inside = next < radius ? inside + 1 : inside;
      run += raise(next < radius ? next / radius : V{}, power);
    }
    powers += run;
  }
  const V rim = convert<V>(k.touched - 1 - Team::total(inside)) + k.last;
  return radius * raise((Team::total(powers) + rim) / k.count, 1 / power);
}

/// Orders samples as they count: those inside the ball, then those on its rim by index, then the
/// rest. Sample s on the rim has s + 1.
template <class V>
TOPOREG_INLINE IntOf<V> standing(V distance, V radius, int sample) {
  using Int = IntOf<V>;
  return distance < radius
             ? Int{}
             : (distance == radius ? splat<Int>(sample + 1) : splat<Int>(kLargest<Int>));
}

/// The `standing` of the last neighbour, given `standing_of(i)` for `count` samples.
template <class V, class Team = Alone, class Standing>
TOPOREG_INLINE IntOf<V> last_standing(const Neighbours<ScalarOf<V>>& k, int count,
                                      Standing standing_of) {
  const auto as_bits = [&](int i) { return __builtin_bit_cast(V, IntOf<V>{standing_of(i)}); };
  return __builtin_bit_cast(IntOf<V>, select_by_bisection<V, Team>(count, k.touched, as_bits));
}

/// The derivative of a DTM by the distance to a neighbour that counts in full.
template <class V>
TOPOREG_INLINE V neighbour_slope(V distance, V dtm, const Neighbours<ScalarOf<V>>& k,
                                 ScalarOf<V> power) {
  return (power == 1 ? splat<V>(1) : raise(distance / dtm, power - 1)) * (1 / k.count);
}

/// The ball of `radius` for the power 2, given `count` distances that include all those below it.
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
