// Points in panels, and the two products over them: distances, and the gradient of distances.
//
// Both subtract coordinates directly. The usual ‖a‖² + ‖b‖² − 2a·b loses every digit on the near
// duplicates that training produces, and with register tiles the subtraction is almost free.
#pragma once

#include "cpu/kernels.h"
#include "cpu/simd/buffer.h"
#include "cpu/simd/layout.h"

namespace toporeg::cpu::TOPOREG_ISA {

/// Register tiles are a multiple of this wide.
inline constexpr int kChannelStep = 5;

/// Gradients are computed this many channels at a time, so that those stay in the cache. It is a
/// multiple of every tile's and every vector's width.
inline constexpr int kChannelBlock = 80;

/// Row s of `panels` holds the channels of slot s, padded with zeros to `kChannelStep`.
template <class V>
struct Points {
  Matrix<V> panels;
  int count;
  int channels;

  static constexpr int padded(int channels) { return round_up(channels, kChannelStep); }
};

/// Transposes one slot's worth of rows into `panel`. `row(i)` points at the row of lane i.
template <class T, class Row>
void pack_panel(int rows, int channels, Row row, Vec<T>* panel) {
  const int padded = Points<Vec<T>>::padded(channels);
  for (int start = 0; start < channels; start += kLanes<T>) {
    Vec<T> square[kLanes<T>];
    for (int i = 0; i < kLanes<T>; ++i) {
      square[i] = i < rows ? load_up_to(row(i) + start, channels - start) : Vec<T>{};
    }
    transpose<kLanes<T>>(square);
    for (int i = 0; i < lesser(kLanes<T>, channels - start); ++i) panel[start + i] = square[i];
  }
  for (int channel = channels; channel < padded; ++channel) panel[channel] = Vec<T>{};
}

/// The inverse of `pack_panel`. `panel` may be read up to the next multiple of the lanes.
template <class T, class Row>
void unpack_panel(int rows, int channels, const Vec<T>* panel, Row row) {
  for (int start = 0; start < channels; start += kLanes<T>) {
    Vec<T> square[kLanes<T>];
    for (int i = 0; i < kLanes<T>; ++i) square[i] = panel[start + i];
    transpose<kLanes<T>>(square);
    for (int i = 0; i < lesser(kLanes<T>, rows); ++i) {
      store_up_to(row(i) + start, channels - start, square[i]);
    }
  }
}

/// A cloud in panels, times a power of two that keeps squared distances in range.
template <class T>
class ScaledPoints {
 public:
  using V = Vec<T>;

  ScaledPoints(Rows<const T> rows, T scale)
      : memory_(int64_t{Spread<T>::slots(static_cast<int>(rows.count))} *
                Points<V>::padded(static_cast<int>(rows.width))),
        points_{{memory_.data(), Points<V>::padded(static_cast<int>(rows.width))},
                static_cast<int>(rows.count),
                static_cast<int>(rows.width)} {
    for (int slot = 0; slot < Spread<T>::slots(points_.count); ++slot) {
      const int first = slot * kLanes<T>;
      V* const panel = points_.panels[slot];
      pack_panel<T>(
          points_.count - first, points_.channels, [&](int i) { return rows[first + i]; }, panel);
      for (int channel = 0; channel < points_.channels; ++channel) panel[channel] *= scale;
    }
  }

  const Points<V>& operator*() const { return points_; }
  const Points<V>* operator->() const { return &points_; }

 private:
  Buffer<V> memory_;
  Points<V> points_;
};

/// block[j] = the distances from the vertices of `panel` to vertex `first` + j of `pivots`.
template <class Layout, int Count = Layout::kSlotVertices, class V = typename Layout::V>
TOPOREG_INLINE void block_distances(const V* panel, const V* pivots, int first, int channels,
                                    V* block) {
  V squares[Count] = {};
  for (int channel = 0; channel < channels; ++channel) {
#pragma GCC unroll 16
    for (int j = 0; j < Count; ++j) {
      const V difference = panel[channel] - Layout::member(pivots[channel], first + j);
      squares[j] += difference * difference;
    }
  }
#pragma GCC unroll 16
  for (int j = 0; j < Count; ++j) block[j] = math::root(squares[j]);
}

template <class Layout, int Width, class V = typename Layout::V>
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
      for (int i = 0; i < Width; ++i) sums[i] += pull * (own[i] - Layout::member(other[i], j));
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < Width; ++i) out[i] = sums[i];
}

/// out[c − begin] = Σᵤ pulls[u] · (panel[c] − channel c of pivot u), for begin ≤ c < end.
/// `pulls` is a column; `begin` and `end` are multiples of `kChannelStep`.
template <class Layout, class V = typename Layout::V>
void pull_panel(const V* panel, const Points<V>& pivots, Matrix<const V> pulls, int begin, int end,
                V* out) {
  constexpr int kWidest = kRegisters / 16 * kChannelStep;
  int channel = begin;
  for (; channel + kWidest <= end; channel += kWidest) {
    pull_tile<Layout, kWidest>(panel, pivots, channel, pulls, out + channel - begin);
  }
  if (channel < end) {
    pull_tile<Layout, kChannelStep>(panel, pivots, channel, pulls, out + channel - begin);
  }
}

}  // namespace toporeg::cpu::TOPOREG_ISA
