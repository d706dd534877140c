// All distances between two clouds, and their gradient.
#pragma once

#include "cpu/simd/points.h"

namespace toporeg::cpu::TOPOREG_ISA {

/// A task takes this many slots, so that each panel of the other cloud is read once for all.
inline constexpr int kBandSlots = 8;

template <class T>
math::Magnitude<T> magnitude(const T* values, int64_t count) {
  using Int = IntOf<Vec<T>>;
  math::Magnitude<Vec<T>> seen{};
  for (int64_t i = 0; i < count; i += kLanes<T>) seen.include(load_up_to(values + i, count - i));
  const auto most = [](Int a, Int b) { return greater(a, b); };
  return {fold_lanes(seen.finite_bits, most), fold_lanes(seen.all_bits, most)};
}

/// Calls `store(slot, other, block)`, where block[j] holds the sums from a slot of `across`
/// to vertex j of the slot `other` of `down`. If those are one cloud, only for slot ≤ other.
template <class T, class Store>
TOPOREG_INLINE void measure_blocks(const Points<Vec<T>>& down, const Points<Vec<T>>& across,
                                   const math::Ruler<T>& ruler, Workers workers, Store store) {
  const int slots = Spread<T>::slots(down.count);
  const int bands = divide_up(slots, kBandSlots);
  const bool symmetric = &down == &across;
  workers.for_each(bands, [&](int64_t task, int) {
    const int first = (bands - 1 - static_cast<int>(task)) * kBandSlots;  // The longest first.
    const int end = lesser(first + kBandSlots, slots);
    for (int slot = 0; slot < (symmetric ? end : Spread<T>::slots(across.count)); ++slot) {
      for (int other = symmetric ? greater(first, slot) : first; other < end; ++other) {
        Vec<T> block[kLanes<T>];
        block_sums(ruler, across.panels[slot], down.panels[other], down.channels, block);
        store(slot, other, block);
      }
    }
  });
}

template <class T>
TOPOREG_INLINE void sums_to_lengths(const math::Ruler<T>& ruler, Vec<T>* block) {
#pragma GCC unroll 16
  for (int j = 0; j < kLanes<T>; ++j) block[j] = ruler.length(block[j]);
}

/// Reads the square of a matrix from (top, left) on, with zeros beyond its edges.
template <class T>
TOPOREG_INLINE void load_block(Rows<const T> matrix, int64_t top, int64_t left, int64_t columns,
                               Vec<T>* block) {
#pragma GCC unroll 16
  for (int j = 0; j < kLanes<T>; ++j) {
    block[j] =
        top + j < matrix.count ? load_up_to(matrix[top + j] + left, columns - left) : Vec<T>{};
  }
}

template <class T>
void distances(Rows<const T> queries, Rows<const T> samples, const math::Ruler<T>& ruler,
               T* distances, Workers workers) {
  const bool symmetric = queries == samples;
  const ScaledPoints<T> down(queries, ruler.scale);
  const ScaledPoints<T> across({samples.data, symmetric ? 0 : samples.count, samples.width},
                               ruler.scale);
  const Rows<T> matrix{distances, queries.count, samples.count};
  const auto store_block = [matrix](int64_t top, int64_t left, const Vec<T>* block) {
#pragma GCC unroll 16
    for (int j = 0; j < kLanes<T>; ++j) {
      if (top + j < matrix.count) {
        store_up_to(matrix[top + j] + left, matrix.width - left, block[j]);
      }
    }
  };
  measure_blocks(*down, symmetric ? *down : *across, ruler, workers,
                 [&](int64_t slot, int64_t other, Vec<T>* block) {
                   sums_to_lengths(ruler, block);
                   store_block(other * kLanes<T>, slot * kLanes<T>, block);
                   if (!symmetric || slot == other) return;
                   transpose<kLanes<T>>(block);
                   store_block(slot * kLanes<T>, other * kLanes<T>, block);
                 });
}

/// block[j] = the strength of pivot `pivot` + j on the targets from `target` on.
template <class T>
TOPOREG_INLINE void block_strengths(const DistanceGradient<T>& gradient, int64_t target,
                                    int64_t pivot, Vec<T>* block) {
  const auto read = [&](const T* matrix, bool targets_are_rows, Vec<T>* to) {
    const int64_t targets = gradient.targets.count;
    const int64_t pivots = gradient.pivots.count;
    if (targets_are_rows) {
      load_block<T>({matrix, targets, pivots}, target, pivot, pivots, to);
      transpose<kLanes<T>>(to);
    } else {
      load_block<T>({matrix, pivots, targets}, pivot, target, targets, to);
    }
  };
  Vec<T> other[kLanes<T>];
  read(gradient.by_distances, gradient.side != Side::kSamples, block);
  if (gradient.side == Side::kBoth) {
    read(gradient.by_distances, false, other);
    for (int j = 0; j < kLanes<T>; ++j) block[j] += other[j];
  }
  read(gradient.distances, gradient.side == Side::kQueries, other);
  for (int j = 0; j < kLanes<T>; ++j) block[j] = gradient.ruler.strength(block[j], other[j]);
}

/// Adds to `sums` the pulls of `pivots` on the targets of `panel`.
template <class V>
void add_pulls(bool manhattan, const V* panel, const Points<V>& pivots, const V* pulls, V* sums) {
  using Layout = Spread<ScalarOf<V>>;
  const auto product = manhattan ? pull_panel<Layout, true> : pull_panel<Layout, false>;
  for (int begin = 0; begin < pivots.channels; begin += kChannelBlock) {
    const int end = lesser(begin + kChannelBlock, pivots.channels);
    V part[kChannelBlock];
    product(panel, pivots, {pulls, 1}, begin, end, part);
    for (int channel = begin; channel < end; ++channel) sums[channel] += part[channel - begin];
  }
}

template <class T>
void distances_backward(const DistanceGradient<T>& gradient, Workers workers) {
  using V = Vec<T>;
  constexpr int kPivots = 64;
  const ScaledPoints<T> targets(gradient.targets, gradient.ruler.scale);
  const ScaledPoints<T> pivots(gradient.pivots, gradient.ruler.scale);
  const int channels = targets->channels;
  const int64_t room = int64_t{kBandSlots} * channels;
  const Buffer<V> memory(workers.count() * room);
  const int slots = Spread<T>::slots(targets->count);
  workers.for_each(divide_up(slots, kBandSlots), [&](int64_t band, int worker) {
    const auto first = static_cast<int>(band * kBandSlots);
    const int count = lesser(kBandSlots, slots - first);
    const Matrix<V> sums{&memory[worker * room], channels};
    for (int64_t i = 0; i < int64_t{count} * channels; ++i) sums.data[i] = V{};
    for (int start = 0; start < pivots->count; start += kPivots) {
      const Points<V> part{{pivots->panels[start / kLanes<T>], pivots->panels.stride},
                           lesser(kPivots, pivots->count - start),
                           channels};
      for (int i = 0; i < count; ++i) {
        V pulls[kPivots];
        for (int j = 0; j < part.count; j += kLanes<T>) {
          block_strengths(gradient, (first + i) * kLanes<T>, start + j, pulls + j);
        }
        add_pulls(gradient.ruler.is_manhattan(), targets->panels[first + i], part, pulls, sums[i]);
      }
    }
    for (int i = 0; i < count; ++i) {
      const int top = (first + i) * kLanes<T>;
      unpack_panel<T>(targets->count - top, channels, sums[i],
                      [&](int lane) { return gradient.by_targets[top + lane]; });
    }
  });
}

}  // namespace toporeg::cpu::TOPOREG_ISA
