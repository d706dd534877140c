// The matrix product that sketches need.
#pragma once

#include "cpu/simd/points.h"

namespace toporeg::cpu::TOPOREG_ISA {

template <class T>
void project(Rows<const T> rows, T scale, Rows<const T> axes, T* products, Workers workers) {
  using V = Vec<T>;
  const ScaledPoints<T> packed(axes, 1);
  const int channels = packed->channels;
  const Buffer<V> panels(int64_t{workers.count()} * channels);
  workers.for_each(divide_up(rows.count, kLanes<T>), [&](int64_t task, int worker) {
    const int64_t top = task * kLanes<T>;
    const auto count = static_cast<int>(lesser<int64_t>(kLanes<T>, rows.count - top));
    V* const pivots = &panels[int64_t{worker} * channels];
    pack_scaled(count, channels, [&](int j) { return rows[top + j]; }, scale, pivots);
    for (int64_t left = 0; left < axes.count; left += kLanes<T>) {
      const V* const panel = packed->panels[left / kLanes<T>];
      V sums[kLanes<T>] = {};
      for (int channel = 0; channel < channels; ++channel) {
#pragma GCC unroll 16
        for (int j = 0; j < kLanes<T>; ++j) {
          sums[j] += panel[channel] * Spread<T>::member(pivots[channel], j);
        }
      }
#pragma GCC unroll 16
      for (int j = 0; j < kLanes<T>; ++j) {
        if (j < count) {
          store_up_to(products + (top + j) * axes.count + left, axes.count - left, sums[j]);
        }
      }
    }
  });
}

}  // namespace toporeg::cpu::TOPOREG_ISA
