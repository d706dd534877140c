// Single passes over the rows of a batch.
#pragma once

#include "cpu/buffer.h"
#include "cpu/kernels.h"
#include "cpu/simd/vector.h"

namespace toporeg::cpu::TOPOREG_ISA {

template <class T>
bool all_finite(const T* values, int64_t count) {
  int flaws = 0;
  for (int64_t i = 0; i < count; ++i) flaws |= !(math::magnitude(values[i]) < kInfinity<T>);
  return flaws == 0;
}

template <class T>
bool rows_are_finite(Rows<const T> features, const Groups& groups, Workers workers) {
  const int rows = groups.counted();
  workers = workers.worth(rows * features.width / 16);
  const Buffer<bool> finite(workers.count());
  for (int worker = 0; worker < workers.count(); ++worker) finite[worker] = true;
  workers.evenly().for_each(rows, [&](int64_t row, int worker) {
    if (!all_finite(features[groups.rows[row]], features.width)) finite[worker] = false;
  });
  for (int worker = 1; worker < workers.count(); ++worker) finite[0] &= finite[worker];
  return finite[0];
}

inline constexpr int kStrip = 512;

/// Calls `body(first, count)` for strips of channels, so no sum depends on the number of workers.
template <class Body>
void for_each_strip(const Groups& groups, int64_t width, Workers workers, const Body& body) {
  workers.worth(groups.counted() * width / 8)
      .evenly()
      .for_each(divide_up(width, kStrip), [&](int64_t strip, int) {
        body(strip * kStrip, static_cast<int>(lesser<int64_t>(kStrip, width - strip * kStrip)));
      });
}

template <bool Adapts, class T>
void sum_strip(Rows<const T> features, const Groups& groups, const Statistics<T>& statistics,
               int64_t first, int count) {
  double origins[kStrip];
  double squares[kStrip];
  double of_groups[kStrip];
  double* const overall = statistics.sums[groups.count()] + first;
  for (int c = 0; c < count; ++c) {
    origins[c] = features[groups.rows[0]][first + c];
    overall[c] = squares[c] = of_groups[c] = 0;
  }
  for (int group = 0; group < groups.count(); ++group) {
    double* __restrict const sums = statistics.sums[group] + first;
    for (int c = 0; c < count; ++c) sums[c] = 0;
    for (int place = groups.starts[group]; place < groups.starts[group + 1]; ++place) {
      const T* const values = features[groups.rows[place]] + first;
      for (int c = 0; c < count; ++c) {
        const double value = Adapts ? values[c] - origins[c] : values[c];
        sums[c] += value;
        if constexpr (Adapts) squares[c] += value * value;
      }
    }
    const double share = 1.0 / groups.size(group);
    for (int c = 0; c < count; ++c) {
      overall[c] += sums[c];
      if constexpr (Adapts) of_groups[c] += sums[c] * sums[c] * share;
    }
  }
  const int rows = groups.counted();
  for (int c = 0; Adapts && c < count; ++c) {
    statistics.spreads[first + c] = math::Spread::of(squares[c], of_groups[c], overall[c], rows);
  }
}

template <class T>
void sum_groups(Rows<const T> features, const Groups& groups, const Statistics<T>& statistics,
                Workers workers) {
  const auto sum = statistics.spreads != nullptr ? sum_strip<true, T> : sum_strip<false, T>;
  for_each_strip(groups, features.width, workers, [&](int64_t first, int count) {
    sum(features, groups, statistics, first, count);
  });
}

template <class T>
void choose_channels(const Statistics<T>& statistics, const Groups& groups, ChannelSets& sets,
                     Workers workers) {
  const int64_t width = statistics.sums.width;
  const int rows = groups.counted();
  workers = workers.worth(groups.count() * (300 + width));
  const double* const overall = statistics.sums[groups.count()];
  const Buffer<double> scratch(workers.count() * width);
  const Buffer<int> candidates(workers.count() * width);
  workers.for_each(groups.count(), [&](int64_t group, int worker) {
    double* const scores = statistics.sums[group];
    const int size = groups.size(static_cast<int>(group));
    const math::ChannelScale<T>* const scales = statistics.scales;
    for (int64_t c = 0; c < width; ++c) {
      const double scale = scales == nullptr ? 1 : scales[c].scale;
      scores[c] = scale * math::channel_score(scores[c], size, overall[c], rows);
    }
    sets.take_highest(static_cast<int>(group), scores, &scratch[worker * width],
                      &candidates[worker * width]);
  });
}

}  // namespace toporeg::cpu::TOPOREG_ISA
