// How the separation loss adapts to a batch: it standardises the channels, and weighs itself by how
// far the groups already differ.
#pragma once

#include "math/lanes.h"

namespace toporeg::math {

/// A channel's variance is raised by this share of the mean one, so that dead ones stay quiet.
inline constexpr double kRidge = 0.1;

/// Below this mean variance all rows count as equal, before a scale or a gradient could overflow.
template <class T>
inline constexpr double kLeastVariance = sizeof(T) == 4 ? 1e-60 : 1e-280;

/// The weight rises to `kFullWeight` in steps, so it has no derivative to account for.
inline constexpr double kFullWeight = 3;
inline constexpr double kWeightSteps = 64;

/// Sums of squared deviations from the batch's mean: of the rows, and of their groups' means.
struct Spread {
  double total;
  double between;

  /// From sums of values less any one of them: of the `squares`, of each group's sum squared over
  /// its size, and of the values themselves.
  TOPOREG_INLINE static Spread of(double squares, double of_groups, double sum, int rows) {
    // Exact until the last product, so that whole numbers tie whichever value they are less.
    return {(squares * rows - sum * sum) * (1.0 / rows),
            (of_groups * rows - sum * sum) * (1.0 / rows)};
  }

  /// Of the standardised channels, summed: the loss's weight, from the adjusted R² of the groups.
  TOPOREG_INLINE double weight(int rows, int groups) const {
    const bool tells = rows > groups && total > 0;
    const double explained = tells ? 1 - (1 - between / total) * (rows - 1) / (rows - groups) : 0;
    // Below one half, the loss would rather silence channels than let the network learn.
    const double step = std::ceil(kWeightSteps * (2 * explained - 1));
    const double share = greater(1.0, lesser(step, double{kWeightSteps})) / kWeightSteps;
    return kFullWeight * share * share;
  }
};

template <class T>
struct ChannelScale {
  T mean;
  T scale;

  /// `mean_total` is the mean over the channels of `total`.
  TOPOREG_INLINE static ChannelScale of(double mean, double total, double mean_total, int rows) {
    const double variance = (total + kRidge * mean_total) * (1.0 / rows);
    const bool varies = mean_total / rows > kLeastVariance<T>;
    return {static_cast<T>(mean), static_cast<T>(varies ? 1 / root(variance) : 0)};
  }

  TOPOREG_INLINE T standard(T value) const { return (value - mean) * scale; }
  TOPOREG_INLINE double squared() const { return double{scale} * scale; }
};

/// Takes a channel's gradient by the standardised values to that by the values as they came.
template <class T>
struct ChannelGradient {
  T direct;
  T through_scale;

  /// A channel's `leverage` is Σ gradient · standardised value, and `mean_leverage` the mean over
  /// the channels of that times their squared scales.
  TOPOREG_INLINE static ChannelGradient of(const ChannelScale<T>& channel, double leverage,
                                           double mean_leverage, int rows, double weight) {
    const double by_scale = leverage * channel.scale + kRidge * mean_leverage / channel.scale;
    return {static_cast<T>(weight * channel.scale),
            static_cast<T>(channel.scale == 0 ? 0 : weight / rows * by_scale)};
  }

  TOPOREG_INLINE T at(T gradient, T standard) const {
    return direct * gradient - through_scale * standard;
  }
};

}  // namespace toporeg::math
