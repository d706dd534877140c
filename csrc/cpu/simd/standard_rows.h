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
    for (int place = 0; statistics.standard.data != nullptr && place < rows; ++place) {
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

/// Adds each channel's Σ gradient · standardised value to `leverages`.
template <class T>
void add_leverages(const SeparationPairs<T>& pairs, T* __restrict leverages) {
  for (int place = 0; place < pairs.groups.counted(); ++place) {
    const T* const slopes = pairs.gradient[pairs.groups.rows[place]];
    const T* const values = pairs.features[pairs.groups.rows[place]];
    if (pairs.channels == nullptr) {
      for (int64_t c = 0; c < pairs.features.width; ++c) leverages[c] += slopes[c] * values[c];
      continue;
    }
    for (const int c : pairs.channels->used()) {
      leverages[c] += slopes[c] * pairs.scales[c].standard(values[c]);
    }
  }
}

template <class T>
void unstandardise(Rows<const T> features, const SeparationPairs<T>& pairs, double weight,
                   Workers workers) {
  const Groups& groups = pairs.groups;
  const int64_t width = features.width;
  const int rows = groups.counted();
  const Buffer<T> leverages(width);
  for (int64_t c = 0; c < width; ++c) leverages[c] = 0;
  add_leverages(pairs, leverages.data());
  const double mean_leverage =
      over_channels(width, [&](int64_t c) { return leverages[c] * pairs.scales[c].squared(); }) /
      static_cast<double>(width);

  for_each_strip(groups, width, workers, [&](int64_t first, int count) {
    T means[kStrip];
    T factors[kStrip];
    T direct[kStrip];
    T through_scale[kStrip];
    for (int c = 0; c < count; ++c) {
      const math::ChannelScale<T> scale = pairs.scales[first + c];
      const auto back =
          math::ChannelGradient<T>::of(scale, leverages[first + c], mean_leverage, rows, weight);
      means[c] = scale.mean;
      factors[c] = scale.scale;
      direct[c] = back.direct;
      through_scale[c] = back.through_scale;
    }
    for (int place = 0; place < rows; ++place) {
      const T* const values = features[groups.rows[place]] + first;
      T* const slopes = pairs.gradient[groups.rows[place]] + first;
      for (int c = 0; c < count; ++c) {
        const T standard = math::ChannelScale<T>{means[c], factors[c]}.standard(values[c]);
        slopes[c] = math::ChannelGradient<T>{direct[c], through_scale[c]}.at(slopes[c], standard);
      }
    }
  });
}

}  // namespace toporeg::cpu::TOPOREG_ISA
