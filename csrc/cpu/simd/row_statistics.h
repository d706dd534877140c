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

template <class T>
void choose_channels(Rows<const T> features, const Groups& groups, ChannelSets& sets,
                     Workers workers) {
  constexpr int kBlock = 512;
  const int64_t width = features.width;
  const int rows = groups.counted();
  workers = workers.worth(rows * width / 8 + groups.count() * (300 + width));

  const Buffer<double> memory((groups.count() + 1 + workers.count()) * width);
  const Rows<double> sums{memory.data(), groups.count(), width};
  double* const overall = sums[groups.count()];
  workers.for_each(groups.count(), [&](int64_t group, int) {
    double* const sum = sums[group];
    for (int64_t channel = 0; channel < width; ++channel) sum[channel] = 0;
    for (int row = groups.starts[group]; row < groups.starts[group + 1]; ++row) {
      const T* const values = features[groups.rows[row]];
      for (int64_t channel = 0; channel < width; ++channel) sum[channel] += values[channel];
    }
  });
  workers.for_each(divide_up(width, kBlock), [&](int64_t block, int) {
    const int64_t begin = block * kBlock;
    const int64_t end = lesser(begin + kBlock, width);
    for (int64_t channel = begin; channel < end; ++channel) overall[channel] = 0;
    for (int group = 0; group < groups.count(); ++group) {
      for (int64_t channel = begin; channel < end; ++channel) {
        overall[channel] += sums[group][channel];
      }
    }
  });

  const Buffer<int> candidates(workers.count() * width);
  workers.for_each(groups.count(), [&](int64_t group, int worker) {
    double* const scores = sums[group];
    const int size = groups.size(static_cast<int>(group));
    for (int64_t channel = 0; channel < width; ++channel) {
      scores[channel] = math::channel_score(scores[channel], size, overall[channel], rows);
    }
    sets.take_highest(static_cast<int>(group), scores, overall + (1 + worker) * width,
                      &candidates[worker * width]);
  });
}

}  // namespace toporeg::cpu::TOPOREG_ISA
