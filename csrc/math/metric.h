// Distances and their derivatives.
//
// A distance comes from a *sum* over the channels, taken in their order by every algorithm, so
// that no choice of algorithm changes a bit. For the cosine the points are unit vectors already,
// and the distance is half their squared one, which keeps its digits on near duplicates.
#pragma once

#include "include/toporeg/metric.h"
#include "math/scale.h"
#include "math/team.h"

namespace toporeg::math {

/// One channel's part of a sum.
template <bool Manhattan, class V>
TOPOREG_INLINE V channel_term(V difference) {
  if constexpr (Manhattan) {
    return __builtin_bit_cast(V, __builtin_bit_cast(IntOf<V>, difference) & kLargest<IntOf<V>>);
  } else {
    return difference * difference;
  }
}

/// One channel's part of a gradient, given `Ruler::strength`.
template <bool Manhattan, class V>
TOPOREG_INLINE V channel_pull(V strength, V difference) {
  return strength * (Manhattan ? with_sign_of(difference, splat<V>(1)) : difference);
}

/// A metric on points whose coordinates are multiplied by `scale`, a power of two.
template <class T>
struct Ruler {
  Metric metric;
  T scale;
  T unit;

  /// Scales as high as sums over 2²³ channels allow, so that short distances keep their digits.
  TOPOREG_INLINE static Ruler for_sums(Metric metric, T magnitude) {
    return of(metric, unit_scale(magnitude, std::numeric_limits<T>::max_exponent / 2 - 14));
  }

  TOPOREG_INLINE static Ruler for_pulls(Metric metric, T magnitude) {
    return of(metric, unit_scale(magnitude));
  }

  TOPOREG_INLINE bool is_manhattan() const { return metric == Metric::kManhattan; }

  template <class V>
  TOPOREG_INLINE V length(V sum) const {
    if (metric == Metric::kEuclidean) return root(sum) * unit;
    return is_manhattan() ? sum * unit : sum * unit * (unit / 2);
  }

  /// The inverse of `length`, but for a few roundings.
  template <class V>
  TOPOREG_INLINE V sum(V length) const {
    if (metric == Metric::kEuclidean) return (length * scale) * (length * scale);
    return is_manhattan() ? length * scale : length * scale * (scale * 2);
  }

  /// For a `length` by which the loss has `slope`. A zero length has no gradient, and one that is
  /// not finite has no finite one.
  template <class V>
  TOPOREG_INLINE V strength(V slope, V length) const {
    const V divisor = metric == Metric::kEuclidean ? length : splat<V>(1);
    return length == 0 ? V{} : (is_manhattan() ? slope + 0 * length : slope / (divisor * scale));
  }

 private:
  TOPOREG_INLINE static Ruler of(Metric metric, T scale) { return {metric, scale, 1 / scale}; }
};

/// Two points, each of `channels` coordinates, which the `Team` shares out.
template <class T, class Team = Alone>
struct Segment {
  Metric metric;
  const T* from;
  const T* to;
  int64_t channels;

  TOPOREG_INLINE T length() const {
    T largest = 0;
    for (int64_t c = Team::rank(); c < channels; c += Team::kSize) {
      largest = greater(largest, magnitude(from[c] - to[c]));
    }
    const auto ruler = Ruler<T>::for_sums(metric, -Team::least(-largest));
    T sum = 0;
    for (int64_t c = Team::rank(); c < channels; c += Team::kSize) {
      const T difference = (from[c] - to[c]) * ruler.scale;
      sum += ruler.is_manhattan() ? channel_term<true>(difference) : difference * difference;
    }
    return ruler.length(Team::total(sum));
  }

  /// Adds `slope` times the derivative of `length` by `from` to `by_from`.
  TOPOREG_INLINE void pull(T length, T slope, T* __restrict by_from) const {
    if (length == 0) return;
    const auto ruler = Ruler<T>::for_pulls(metric, metric == Metric::kEuclidean ? length : 1);
    const T strength = ruler.strength(slope, length);
    if (ruler.is_manhattan()) {
      add_pull<true>(strength, 1, by_from);
    } else {
      add_pull<false>(strength, ruler.scale, by_from);
    }
  }

 private:
  template <bool Manhattan>
  TOPOREG_INLINE void add_pull(T strength, T scale, T* __restrict by_from) const {
    for (int64_t c = Team::rank(); c < channels; c += Team::kSize) {
      by_from[c] += channel_pull<Manhattan>(strength, (from[c] - to[c]) * scale);
    }
  }
};

/// An edge's length in a precomputed matrix: the larger of its two entries, and not below zero.
template <class V>
TOPOREG_INLINE V precomputed_length(V entry, V mirrored) {
  return greater(V{}, greater(entry, mirrored));
}

/// The derivative of `precomputed_length` by `entry`.
template <class T>
TOPOREG_INLINE T precomputed_slope(T entry, T mirrored) {
  return entry <= 0 || entry < mirrored ? 0 : (entry == mirrored ? T{0.5} : 1);
}

}  // namespace toporeg::math
