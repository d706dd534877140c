// A batch's channels standardised, and the gradient's way back. Each worker takes some channels of
// all rows, so no sum depends on their number.
#pragma once

#include "cpu/buffer.h"
#include "cpu/kernels.h"
#include "cpu/simd/vector.h"

namespace toporeg::cpu::TOPOREG_ISA {

inline constexpr int kStrip = 128;

/// Calls `body(first, count)` for strips of channels.
template <class Body>
void for_each_strip(const Groups& groups, int64_t width, Workers workers, const Body& body) {
  workers.worth(groups.counted() * width / 8)
      .evenly()
      .for_each(divide_up(width, kStrip), [&](int64_t strip, int) {
        body(strip * kStrip, static_cast<int>(lesser<int64_t>(kStrip, width - strip * kStrip)));
      });
}

template <class T>
void measure_strip(Rows<const T> features, const Groups& groups, int64_t first, int count,
                   double* means, math::Spread* spreads) {
  double origins[kStrip];
  double sums[kStrip] = {};
  double squares[kStrip] = {};
  double of_groups[kStrip] = {};
  for (int c = 0; c < count; ++c) origins[c] = features[groups.rows[0]][first + c];
  for (int group = 0; group < groups.count(); ++group) {
    double own[kStrip] = {};
    for (int place = groups.starts[group]; place < groups.starts[group + 1]; ++place) {
      const T* const values = features[groups.rows[place]] + first;
      for (int c = 0; c < count; ++c) {
        const double offset = values[c] - origins[c];
        own[c] += offset;
        squares[c] += offset * offset;
      }
    }
    const double share = 1.0 / groups.size(group);
    for (int c = 0; c < count; ++c) {
      sums[c] += own[c];
      of_groups[c] += own[c] * own[c] * share;
    }
  }
  const int rows = groups.counted();
  for (int c = 0; c < count; ++c) {
    means[first + c] = origins[c] + sums[c] / rows;
    spreads[first + c] = math::Spread::of(squares[c], of_groups[c], sums[c], rows);
  }
}

template <class T>
double standardise(Rows<const T> features, const Groups& groups, const StandardRows<T>& standard,
                   Workers workers) {
  const int64_t width = features.width;
  const int rows = groups.counted();
  const Buffer<double> means(width);
  const Buffer<math::Spread> spreads(width);
  for_each_strip(groups, width, workers, [&](int64_t first, int count) {
    measure_strip(features, groups, first, count, means.data(), spreads.data());
  });
  double total = 0;
  for (int64_t c = 0; c < width; ++c) total += spreads[c].total;
  if (!(total < kInfinity<double>)) return math::kNaN<double>;
  const double mean_total = total / static_cast<double>(width);

  for_each_strip(groups, width, workers, [&](int64_t first, int count) {
    T centres[kStrip];
    T factors[kStrip];
    for (int c = 0; c < count; ++c) {
      const auto channel = standard.scales[first + c] =
          math::ChannelScale<T>::of(means[first + c], spreads[first + c].total, mean_total, rows);
      centres[c] = channel.mean;
      factors[c] = channel.scale;
    }
    for (int place = 0; place < rows; ++place) {
      const T* const from = features[groups.rows[place]] + first;
      T* const to = standard.rows[groups.rows[place]] + first;
      for (int c = 0; c < count; ++c) {
        to[c] = math::ChannelScale<T>{centres[c], factors[c]}.standard(from[c]);
      }
    }
  });
  math::Spread overall{};
  for (int64_t c = 0; c < width; ++c) {
    overall.total += spreads[c].total * standard.scales[c].squared();
    overall.between += spreads[c].between * standard.scales[c].squared();
  }
  return overall.weight(rows, groups.count());
}

template <class T>
void unstandardise(const StandardRows<T>& standard, const Groups& groups, double weight,
                   Rows<T> gradient, Workers workers) {
  const int64_t width = gradient.width;
  const int rows = groups.counted();
  const auto for_each_row = [&](int64_t first, auto visit) {
    for (int place = 0; place < rows; ++place) {
      visit(gradient[groups.rows[place]] + first, standard.rows[groups.rows[place]] + first);
    }
  };
  const Buffer<T> leverages(width);
  for_each_strip(groups, width, workers, [&](int64_t first, int count) {
    T sums[kStrip] = {};
    for_each_row(first, [&](const T* slopes, const T* values) {
      for (int c = 0; c < count; ++c) sums[c] += slopes[c] * values[c];
    });
    for (int c = 0; c < count; ++c) leverages[first + c] = sums[c];
  });
  double total = 0;
  for (int64_t c = 0; c < width; ++c) total += leverages[c] * standard.scales[c].squared();

  for_each_strip(groups, width, workers, [&](int64_t first, int count) {
    T direct[kStrip];
    T through_scale[kStrip];
    for (int c = 0; c < count; ++c) {
      const auto channel =
          math::ChannelGradient<T>::of(standard.scales[first + c], leverages[first + c],
                                       total / static_cast<double>(width), rows, weight);
      direct[c] = channel.direct;
      through_scale[c] = channel.through_scale;
    }
    for_each_row(first, [&](T* slopes, const T* values) {
      for (int c = 0; c < count; ++c) {
        slopes[c] = math::ChannelGradient<T>{direct[c], through_scale[c]}.at(slopes[c], values[c]);
      }
    });
  });
}

}  // namespace toporeg::cpu::TOPOREG_ISA
