// How points lie in shared memory.
#pragma once

#include "cuda/launch.cuh"

namespace toporeg::cuda {

/// They are counted in 32 bits.
inline void require_few_channels(int64_t channels) {
  if (channels <= kMaxCloudSize) return;
  throw std::invalid_argument("on a GPU, a row may have at most " + std::to_string(kMaxCloudSize) +
                              " channels, but got " + std::to_string(channels));
}

/// Four values that one instruction reads from shared memory.
template <class T>
struct alignas(16) Quad {
  T at[4];

  __device__ bool is_zero() const { return at[0] == 0 && at[1] == 0 && at[2] == 0 && at[3] == 0; }
};

/// Some channels of some points.
template <class T>
struct Chunk {
  Quad<T>* data;
  int stride;

  /// Odd, so that neighbouring points lie in different banks.
  TOPOREG_INLINE static constexpr int stride_for(int quads) { return quads | 1; }

  __device__ Quad<T>* operator[](int point) const { return data + point * stride; }

  /// Adds the first `quads` to `sums[i][j]`, between the points `top` + i and `left` + j · `kWarp`.
  /// As on the CPU, coordinates are subtracted directly, and summed in their order.
  template <bool Manhattan, int Down, int Across>
  __device__ __forceinline__ void add_sums(int quads, int top, int left,
                                           T (&sums)[Down][Across]) const {
#pragma unroll(Down* Across < 4 ? 4 : 1)
    for (int quad = 0; quad < quads; ++quad) {
      Quad<T> across[Across];
      unrolled<Across>([&](int j) { across[j] = (*this)[left + j * kWarp][quad]; });
      unrolled<Down>([&](int i) {
        const Quad<T> down = (*this)[top + i][quad];
        unrolled<4, Across>([&](int c, int j) {
          sums[i][j] += math::channel_term<Manhattan>(across[j].at[c] - down.at[c]);
        });
      });
    }
  }
};

/// Rows that count as multiplied by `scale`, a power of two.
template <class T>
struct ScaledRows : Rows<const T> {
  T scale;

  /// Past the end, the last row repeats.
  __device__ const T* clamped(int64_t row) const {
    return (*this)[math::lesser(row, this->count - 1)];
  }
};

}  // namespace toporeg::cuda
