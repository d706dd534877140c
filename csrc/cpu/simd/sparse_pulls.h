// The gradient of wide rows, most pairs of which do not pull on each other.
#pragma once

#include "cpu/simd/points.h"

namespace toporeg::cpu::TOPOREG_ISA {

/// The product of `pull_panel` with channels along the lanes, where it can skip the zeros.
template <class T>
class SparsePulls {
 public:
  using V = Vec<T>;

  /// Moves the non-zero entries of each row of `pulls`, [count, count], to that row's front.
  SparsePulls(Matrix<V> pulls, int count, Workers workers)
      : pulls_(pulls),
        count_(count),
        workers_(workers.evenly()),
        pivots_(int64_t{count} * count),
        lengths_(count) {
    workers_.for_each(count, [&](int64_t row, int) {
      T* const strengths = scalars(pulls[row]);
      uint16_t* const pivots = &pivots_[row * count];
      int64_t length = 0;
      for (int first = 0; first < count; first += 64) {
        for (uint64_t rest = non_zeros(pulls[row] + first / kLanes<T>, count - first); rest != 0;
             rest &= rest - 1) {
          const int pivot = first + __builtin_ctzll(rest);
          strengths[length] = strengths[pivot];
          pivots[length++] = static_cast<uint16_t>(pivot);
        }
      }
      lengths_[row] = static_cast<int>(length);
    });
  }

  /// Reads point u from `from(u)`, and writes its gradient to `to(u)`.
  template <class From, class To>
  void write_gradient(int channels, From from, To to) const {
    const int vectors = divide_up(channels, kLanes<T>);
    const int bands = divide_up(vectors, kTileChannels);
    const int parts = bands >= 4 * workers_.count() ? 1 : workers_.count();
    // A packed band stays in its thread's cache, whatever the stride of the rows.
    const int64_t room = int64_t{count_} * kTileChannels;
    const Buffer<V> packed(room * workers_.count());
    workers_.for_each(int64_t{bands} * parts, [&](int64_t task, int worker) {
      const auto share = [](int64_t total, int64_t i, int of) {
        return static_cast<int>(total * i / of);
      };
      const int64_t band = task % bands;
      const int64_t part = task / bands;
      const int first = share(vectors, band, bands) * kLanes<T>;
      const int last = lesser(share(vectors, band + 1, bands) * kLanes<T>, channels);
      pull_band(
          {last - first, share(count_, part, parts), share(count_, part + 1, parts)},
          &packed[worker * room], [&](int64_t u) { return from(u) + first; },
          [&](int64_t u) { return to(u) + first; });
    });
  }

 private:
  /// Bit i tells whether the i-th of up to 64 `values` is not zero.
  static uint64_t non_zeros(const V* values, int count) {
    count = lesser(count, 64);
    uint64_t bits = 0;
    for (int slot = 0; slot * kLanes<T> < count; ++slot) {
      bits |= uint64_t{lane_bits(values[slot] != 0)} << slot * kLanes<T>;
    }
    return bits & ~uint64_t{0} >> (64 - count);
  }

  struct Task {
    int channels;
    int first_row;
    int end_row;
  };

  template <int Width = kTileChannels, class From, class To>
  void pull_band(const Task& task, V* band, From from, To to) const {
    if constexpr (Width > 1) {
      if (task.channels <= (Width - 1) * kLanes<T>) {
        pull_band<Width - 1>(task, band, from, to);
        return;
      }
    }
    const int tail = (Width - 1) * kLanes<T>;
    for (int64_t u = 0; u < count_; ++u) {
      const T* const values = from(u);
      for (int i = 0; i < Width - 1; ++i) band[u * Width + i] = load(values + i * kLanes<T>);
      band[u * Width + Width - 1] = load_up_to(values + tail, task.channels - tail);
    }
    for (int64_t u = task.first_row; u < task.end_row; ++u) {
      V sums[Width];
      pull_row<Width>(band, u, sums);
      T* const values = to(u);
      for (int i = 0; i < Width - 1; ++i) store(values + i * kLanes<T>, sums[i]);
      store_up_to(values + tail, task.channels - tail, sums[Width - 1]);
    }
  }

  /// Out of line, so that the tile has all registers to itself.
  template <int Width>
  [[gnu::noinline]] void pull_row(const V* band, int64_t u, V* out) const {
    const T* const strengths = scalars(pulls_[u]);
    const uint16_t* const pivots = &pivots_[u * count_];
    V own[Width];
    V sums[Width] = {};
#pragma GCC unroll 16
    for (int i = 0; i < Width; ++i) own[i] = band[u * Width + i];
    for (int entry = 0, length = lengths_[u]; entry < length; ++entry) {
      const V* const other = band + int64_t{pivots[entry]} * Width;
#pragma GCC unroll 16
      for (int i = 0; i < Width; ++i) sums[i] += strengths[entry] * (own[i] - other[i]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < Width; ++i) out[i] = sums[i];
  }

  Matrix<V> pulls_;
  int count_;
  Workers workers_;
  Buffer<uint16_t> pivots_;
  Buffer<int> lengths_;
};

}  // namespace toporeg::cpu::TOPOREG_ISA
