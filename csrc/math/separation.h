// The three terms of the separation loss at one vertex, and their derivatives.
#pragma once

#include "math/lanes.h"

namespace toporeg::math {

/// The settings that may change between steps, as they lie in the op's float64 tensor.
struct SeparationNumbers {
  double mass;
  double temperature;
  double near_target;
  double far_target;
  double margin;
  double length;
  double birth_weight;
  double margin_weight;
  double length_weight;
  double min_distance;
};

inline constexpr int kSeparationNumbers = sizeof(SeparationNumbers) / sizeof(double);

/// Time and memory grow with the square of the rows, and no real batch comes near this many.
inline constexpr int64_t kMaxSeparationRows = 16384;

/// The limit on Σ (nᵢ + nⱼ)² over pairs of groups: about a minute on one core.
inline constexpr int64_t kMaxPairWork = int64_t{1} << 34;

/// The pairs of groups that one of several processes solves.
struct Share {
  int rank = 0;
  int ranks = 1;

  /// `first` is less than `second`.
  TOPOREG_INLINE bool takes(int first, int second) const {
    return ranks == 1 || (second * (second - 1) / 2 + first) % ranks == rank;
  }
};

/// The settings that decide what is computed.
struct SeparationRules {
  int64_t channels;        // Zero for all.
  int64_t sub_batch_size;  // Zero to group by label.
  int64_t ignore_index;
  bool balance;
  bool both_orders;
  bool mean;
  Share share{};        // The terms and the gradient are its part of the whole batch's.
  bool adapts = false;  // As in standard.h.

  TOPOREG_INLINE int orders() const { return both_orders ? 2 : 1; }
  TOPOREG_INLINE bool chooses_among(int64_t width) const {
    return 0 < channels && channels < width;
  }

  /// The factor of the reduction, given the rows of all unordered pairs.
  TOPOREG_INLINE double scale(int64_t pair_rows) const {
    return mean ? 1 / static_cast<double>(greater<int64_t>(pair_rows, 1) * orders()) : 1;
  }
};

/// How far a group's mean in a channel exceeds the batch's, times both their numbers of rows: no
/// division rounds a tie away. Sums of float32 values are all but exact in float64.
TOPOREG_INLINE double channel_score(double group_sum, int group_rows, double sum, int rows) {
  return greater(-kInfinity<double>, group_sum * rows - sum * group_rows);  // Never NaN.
}

template <class V>
struct Terms {
  V birth;
  V margin;
  V length;

  TOPOREG_INLINE Terms& operator+=(const Terms& other) {
    birth += other.birth;
    margin += other.margin;
    length += other.length;
    return *this;
  }
};

/// The loss, its unweighted terms under the same reduction, and the number of ordered pairs.
struct SeparationTotals {
  double loss;
  Terms<double> terms;
  int64_t pairs;

  /// Reduces the `sums` over all pairs. Unless the loss is a finite T, everything is NaN.
  template <class T>
  TOPOREG_INLINE static SeparationTotals of(const Terms<double>& sums, double scale,
                                            const SeparationNumbers& numbers, double weight,
                                            int64_t pairs) {
    const Terms<double> terms{sums.birth * scale, sums.margin * scale, sums.length * scale};
    const double loss =
        weight * (numbers.birth_weight * terms.birth + numbers.margin_weight * terms.margin +
                  numbers.length_weight * terms.length);
    if (magnitude(loss) <= kLargest<T>) return {loss, terms, pairs};
    return {kNaN<double>, {kNaN<double>, kNaN<double>, kNaN<double>}, pairs};
  }
};

/// The terms of one vertex, unweighted, and the derivatives of their weighted sum.
template <class V>
struct VertexLoss {
  Terms<V> terms;
  V by_birth;
  V by_death;
  V by_far_birth;  // The birth of the far group's eldest.
};

template <class T>
struct SeparationFormula {
  double mass;
  T coldness;  // 1 / temperature
  T near_target;
  T far_target;
  T near_factor;
  T margin;
  T length;
  T min_distance;
  Terms<T> weights;

  /// `scale` multiplies every derivative: it is the reduction's divisor, inverted.
  TOPOREG_INLINE static SeparationFormula of(const SeparationNumbers& numbers, bool balance,
                                             double scale) {
    const double slope_ratio = std::expm1(-numbers.far_target) / std::expm1(-numbers.near_target);
    return {numbers.mass,
            static_cast<T>(1 / numbers.temperature),
            static_cast<T>(numbers.near_target),
            static_cast<T>(numbers.far_target),
            static_cast<T>(balance ? slope_ratio : 1),
            static_cast<T>(numbers.margin),
            static_cast<T>(numbers.length),
            static_cast<T>(numbers.min_distance),
            {static_cast<T>(scale * numbers.birth_weight),
             static_cast<T>(scale * numbers.margin_weight),
             static_cast<T>(scale * numbers.length_weight)}};
  }

  /// The c for which an edge (u, v) adds c · (zᵤ − zᵥ) to the gradient of zᵤ.
  TOPOREG_INLINE T pull(T by_distance, T distance) const {
    return distance > min_distance ? by_distance / distance : 0;
  }

  /// No derivative by a coordinate or a distance gets more than this from one vertex in one order.
  TOPOREG_INLINE double steepest() const {
    const double by_births = magnitude<double>(weights.birth) * greater<double>(near_factor, 1) +
                             2.0 * magnitude(weights.margin) + 2.0 * magnitude(weights.length);
    return by_births * (1 + 2.0 * coldness);
  }

  /// `near` tells the vertex's group and `inner` that it is not its group's eldest. The `death`
  /// of an eldest may be anything.
  template <class V, class Mask>
  TOPOREG_INLINE VertexLoss<V> at_vertex(V birth, V death, V far_birth, Mask near,
                                         Mask inner) const {
    const V factor = near ? splat<V>(near_factor) : splat<V>(1);
    const V miss = birth - (near ? splat<V>(near_target) : splat<V>(far_target));
    const V overlap = (near & inner) ? greater(margin + death - far_birth, V{}) : V{};
    const V excess = inner ? death - birth - length : V{};

    const V by_overlap = overlap > 0 ? splat<V>(weights.margin) : V{};
    const V by_excess = with_sign_of(excess, splat<V>(weights.length));
    return {{factor * magnitude(miss), overlap, magnitude(excess)},
            with_sign_of(miss, factor * weights.birth) - by_excess,
            by_overlap + by_excess,
            -by_overlap};
  }
};

/// Two groups side by side, seen in one of their two orders.
struct PairOrder {
  int split;  // The group that appears first in the batch holds the vertices below this.
  int size;
  bool first_is_near;

  /// The near group. Among equal births its vertices are the elder.
  TOPOREG_INLINE int near_begin() const { return first_is_near ? 0 : split; }
  TOPOREG_INLINE int near_end() const { return first_is_near ? split : size; }
};

}  // namespace toporeg::math
