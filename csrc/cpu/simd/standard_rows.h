// A batch's channels standardised, and the gradient's way back.
#pragma once

#include "cpu/simd/row_statistics.h"

namespace toporeg::cpu::TOPOREG_ISA {

/// The sum of `term(channel)`, in interleaved parts that the compiler may keep in vectors.
template <class Term>
TOPOREG_INLINE double over_channels(int64_t width, Term term) {
  constexpr int kParts = 8;
  double parts[kParts] = {};
  int64_t channel = 0;
  for (; channel + kParts <= width; channel += kParts) {
    for (int i = 0; i < kParts; ++i) parts[i] += term(channel + i);
  }
  double sum = 0;
  for (; channel < width; ++channel) sum += term(channel);
  for (const double part : parts) sum += part;
  return sum;
}

template <class T>
double standardise(Rows<const T> features, const Groups& groups, const Statistics<T>& statistics,
                   Workers workers) {
  const int64_t width = features.width;
  const int rows = groups.counted();
  const math::Spread* const spreads = statistics.spreads;
  math::ChannelScale<T>* const scales = statistics.scales;
  const double total = over_channels(width, [&](int64_t c) { return spreads[c].total; });
  if (!(total < kInfinity<double>)) return math::kNaN<double>;

  for_each_strip(groups, width, workers, [&](int64_t first, int count) {
    const T* const origins = features[groups.rows[0]] + first;
    const double* const sums = statistics.sums[groups.count()] + first;
    const double mean_total = total / static_cast<double>(width);
    T means[kStrip];
    T factors[kStrip];
    for (int c = 0; c < count; ++c) {
      const auto channel = math::ChannelScale<T>::of(origins[c] + sums[c] * (1.0 / rows),
                                                     spreads[first + c].total, mean_total, rows);
      means[c] = channel.mean;
      factors[c] = channel.scale;
    }
    for (int c = 0; c < count; ++c) scales[first + c] = {means[c], factors[c]};
    for (int place = 0; place < rows; ++place) {
      const T* const from = features[groups.rows[place]] + first;
      T* const to = statistics.standard[groups.rows[place]] + first;
      for (int c = 0; c < count; ++c) {
        to[c] = math::ChannelScale<T>{means[c], factors[c]}.standard(from[c]);
      }
    }
  });
  const math::Spread overall{
      over_channels(width, [&](int64_t c) { return spreads[c].total * scales[c].squared(); }),
      over_channels(width, [&](int64_t c) { return spreads[c].between * scales[c].squared(); })};
  return overall.weight(rows, groups.count());
}

template <class T>
void unstandardise(const Statistics<T>& statistics, const Groups& groups, double weight,
                   Rows<T> gradient, Workers workers) {
  const int64_t width = gradient.width;
  const int rows = groups.counted();
  const auto for_each_row = [&](int64_t first, auto visit) {
    for (int place = 0; place < rows; ++place) {
      visit(gradient[groups.rows[place]] + first, statistics.standard[groups.rows[place]] + first);
    }
  };
  const Buffer<T> leverages(width);
  for_each_strip(groups, width, workers, [&](int64_t first, int count) {
    T* __restrict const sums = &leverages[first];
    for (int c = 0; c < count; ++c) sums[c] = 0;
    for_each_row(first, [&](const T* slopes, const T* values) {
      for (int c = 0; c < count; ++c) sums[c] += slopes[c] * values[c];
    });
  });
  const math::ChannelScale<T>* const scales = statistics.scales;
  const double mean_leverage =
      over_channels(width, [&](int64_t c) { return leverages[c] * scales[c].squared(); }) /
      static_cast<double>(width);

  for_each_strip(groups, width, workers, [&](int64_t first, int count) {
    T direct[kStrip];
    T through_scale[kStrip];
    for (int c = 0; c < count; ++c) {
      const auto channel = math::ChannelGradient<T>::of(scales[first + c], leverages[first + c],
                                                        mean_leverage, rows, weight);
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
