// Points in panels, and the two products over them: distances, and the gradient of distances.
//
// Both subtract coordinates directly. The usual ‖a‖² + ‖b‖² − 2a·b loses every digit on the near
// duplicates that training produces, and with register tiles the subtraction is almost free.
#pragma once

#include "cpu/buffer.h"
#include "cpu/kernels.h"
#include "cpu/simd/layout.h"

namespace toporeg::cpu::TOPOREG_ISA {

/// The channels in a register tile of the gradient. Each takes two registers.
inline constexpr int kTileChannels = kRegisters == 16 ? 7 : 10;

/// Gradients are computed this many channels at a time, so that those stay in the cache.
inline constexpr int kChannelBlock = kTileChannels * 8;

/// Row s of `panels` holds the channels of slot s.
template <class V>
struct Points {
  Matrix<V> panels;
  int count;
  int channels;
};

/// Transposes one slot's worth of rows into `panel`. `row(i)` points at the row of lane i.
/// Lanes past `rows`, which is positive, repeat the first.
template <class T, class Row>
void pack_panel(int rows, int channels, Row row, Vec<T>* panel) {
  const T* from[kLanes<T>];
  for (int i = 0; i < kLanes<T>; ++i) from[i] = row(i < rows ? i : 0);
  int start = 0;
  for (; start + kLanes<T> <= channels; start += kLanes<T>) {
    Vec<T> square[kLanes<T>];
#pragma GCC unroll 16
    for (int i = 0; i < kLanes<T>; ++i) square[i] = load(from[i] + start);
    transpose<kLanes<T>>(square);
#pragma GCC unroll 16
    for (int i = 0; i < kLanes<T>; ++i) panel[start + i] = square[i];
  }
  for (; start < channels; ++start) {
    for (int i = 0; i < kLanes<T>; ++i) scalars(panel + start)[i] = from[i][start];
  }
}

template <class T, class Row>
TOPOREG_INLINE void pack_scaled(int rows, int channels, Row row, T scale, Vec<T>* panel) {
  pack_panel<T>(rows, channels, row, panel);
  for (int channel = 0; channel < channels; ++channel) panel[channel] *= scale;
}

/// The inverse of `pack_panel`.
template <class T, class Row>
void unpack_panel(int rows, int channels, const Vec<T>* panel, Row row) {
  T* to[kLanes<T>];
  rows = lesser(rows, kLanes<T>);
  for (int i = 0; i < kLanes<T>; ++i) to[i] = row(i < rows ? i : 0);
  int start = 0;
  for (; start + kLanes<T> <= channels; start += kLanes<T>) {
    Vec<T> square[kLanes<T>];
#pragma GCC unroll 16
    for (int i = 0; i < kLanes<T>; ++i) square[i] = panel[start + i];
    transpose<kLanes<T>>(square);
#pragma GCC unroll 16
    for (int i = 0; i < kLanes<T>; ++i) {
      if (i < rows) store(to[i] + start, square[i]);
    }
  }
  for (; start < channels; ++start) {
    for (int i = 0; i < rows; ++i) to[i][start] = scalars(panel + start)[i];
  }
}

/// A cloud in panels, times a power of two that keeps squared distances in range. The stride is
/// odd, so that neighbouring panels use different cache sets.
template <class T>
class ScaledPoints {
 public:
  using V = Vec<T>;

  ScaledPoints(Rows<const T> rows, T scale)
      : memory_(Spread<T>::slots(static_cast<int>(rows.count)) * (rows.width | 1)),
        points_{{memory_.data(), rows.width | 1},
                static_cast<int>(rows.count),
                static_cast<int>(rows.width)} {
    for (int slot = 0; slot < Spread<T>::slots(points_.count); ++slot) {
      const int first = slot * kLanes<T>;
      pack_scaled(
          points_.count - first, points_.channels, [&](int i) { return rows[first + i]; }, scale,
          points_.panels[slot]);
    }
  }

  const Points<V>& operator*() const { return points_; }
  const Points<V>* operator->() const { return &points_; }

 private:
  Buffer<V> memory_;
  Points<V> points_;
};

/// block[j] = the sums, as in math/metric.h, from the vertices of `panel` to vertex j of `pivots`.
template <class Layout, bool Manhattan = false, class V = typename Layout::V>
TOPOREG_INLINE void block_sums(const V* panel, const V* pivots, int channels, V* block) {
  V sums[Layout::kSlotVertices] = {};
  for (int channel = 0; channel < channels; ++channel) {
#pragma GCC unroll 16
    for (int j = 0; j < Layout::kSlotVertices; ++j) {
      sums[j] += math::channel_term<Manhattan>(panel[channel] - Layout::member(pivots[channel], j));
    }
  }
#pragma GCC unroll 16
  for (int j = 0; j < Layout::kSlotVertices; ++j) block[j] = sums[j];
}

template <class T>
TOPOREG_INLINE void block_sums(const math::Ruler<T>& ruler, const Vec<T>* panel,
                               const Vec<T>* pivots, int channels, Vec<T>* block) {
  if (ruler.is_manhattan()) {
    block_sums<Spread<T>, true>(panel, pivots, channels, block);
  } else {
    block_sums<Spread<T>>(panel, pivots, channels, block);
  }
}

template <class V>
TOPOREG_INLINE V least_row(const V* block) {
  V least = block[0];
#pragma GCC unroll 16
  for (int j = 1; j < kLanes<V>; ++j) least = lesser(least, block[j]);
  return least;
}

/// Stores the block of a symmetric `matrix` whose lanes are `slot` and whose rows are `other`, and
/// its mirror image.
template <class Layout, class V>
TOPOREG_INLINE void store_symmetric(Matrix<V> matrix, int slot, int other, V* block) {
  constexpr int kSide = Layout::kSlotVertices;
#pragma GCC unroll 16
  for (int j = 0; j < kSide; ++j) matrix[other * kSide + j][slot] = block[j];
  if (other == slot) return;
  transpose<kSide>(block);
#pragma GCC unroll 16
  for (int j = 0; j < kSide; ++j) matrix[slot * kSide + j][other] = block[j];
}

template <class Layout, bool Manhattan, int Width, class V = typename Layout::V>
TOPOREG_INLINE void pull_tile(const V* panel, const Points<V>& pivots, int first_channel,
                              Matrix<const V> pulls, V* out) {
  V own[Width];
  V sums[Width] = {};
#pragma GCC unroll 16
  for (int i = 0; i < Width; ++i) own[i] = panel[first_channel + i];
  for (int slot = 0; slot < Layout::slots(pivots.count); ++slot) {
    const V* other = pivots.panels[slot] + first_channel;
    const int first = slot * Layout::kSlotVertices;
    const int members = lesser(Layout::kSlotVertices, pivots.count - first);
#pragma GCC unroll 1
    for (int j = 0; j < members; ++j) {
      const V pull = *pulls[first + j];
#pragma GCC unroll 16
      for (int i = 0; i < Width; ++i) {
        sums[i] += math::channel_pull<Manhattan>(pull, own[i] - Layout::member(other[i], j));
      }
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < Width; ++i) out[i] = sums[i];
}

/// out[c − begin] = Σᵤ pulls[u] · (panel[c] − channel c of pivot u), for begin ≤ c < end.
/// `pulls` is a column. For `Manhattan`, only the sign of each difference counts.
template <class Layout, bool Manhattan = false, int Width = kTileChannels,
          class V = typename Layout::V>
void pull_panel(const V* panel, const Points<V>& pivots, Matrix<const V> pulls, int begin, int end,
                V* out) {
  // A narrow tile takes as long as one that fills the pipelines, so the tiles are made even.
  int channel = begin;
  while (channel < end && end - channel > (Width - 1) * divide_up(end - channel, Width)) {
    pull_tile<Layout, Manhattan, Width>(panel, pivots, channel, pulls, out + channel - begin);
    channel += Width;
  }
  if constexpr (Width > 1) {
    if (channel < end) {
      pull_panel<Layout, Manhattan, Width - 1>(panel, pivots, pulls, channel, end,
                                               out + channel - begin);
    }
  }
}

}  // namespace toporeg::cpu::TOPOREG_ISA
