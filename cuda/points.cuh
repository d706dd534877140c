// The two products over points: distances, and the gradient of distances. As on the CPU, both
// subtract coordinates directly.
#pragma once

#include "cuda/launch.cuh"

namespace toporeg::cuda {

/// Four values that one instruction reads from shared memory.
template <class T>
struct alignas(16) Quad {
  T at[4];

  __device__ bool is_zero() const { return at[0] == 0 && at[1] == 0 && at[2] == 0 && at[3] == 0; }
};

/// Channels pass through shared memory in chunks of this many quads.
inline constexpr int kChunkQuads = 8;
inline constexpr int kChunk = 4 * kChunkQuads;

/// One chunk of the channels of some points.
template <class T>
struct Chunk {
  Quad<T>* data;
  int quads;

  /// Odd, so that neighbouring points lie in different banks.
  TOPOREG_INLINE static constexpr int stride_for(int quads) { return quads | 1; }

  __device__ Quad<T>* operator[](int point) const { return data + point * stride_for(quads); }

  /// Adds to the sums from `point` to the four from `first` on. Past `last`, it repeats.
  template <bool Manhattan>
  __device__ __forceinline__ void add_sums(int point, int first, int last, Quad<T>& sums) const {
    for (int quad = 0; quad < quads; ++quad) {
      const Quad<T> own = (*this)[point][quad];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const Quad<T> other = (*this)[math::lesser(first + i, last)][quad];
#pragma unroll
        for (int c = 0; c < 4; ++c) {
          sums.at[i] += math::channel_term<Manhattan>(own.at[c] - other.at[c]);
        }
      }
    }
  }
};

/// Rows times a factor, and zeros beyond them.
template <class T>
struct ScaledRows : Rows<const T> {
  T scale;

  __device__ T at(int64_t row, int64_t channel) const {
    return row < this->count && channel < this->width ? (*this)[row][channel] * scale : 0;
  }
};

/// All distances between two sets of rows. A block takes a tile, and a thread four of its entries.
template <class T>
struct DistanceTiles {
  static constexpr int kDown = 4 * kMaxWarps;
  static constexpr int kPoints = kWarp + kDown;
  static constexpr size_t kSharedBytes =
      sizeof(Quad<T>) * kPoints * Chunk<T>::stride_for(kChunkQuads);

  TOPOREG_INLINE static int64_t count(int64_t down, int64_t across) {
    return divide_up(down, kDown) * divide_up(across, kWarp);
  }

  /// Calls `store(u, v, distance)` for row u of `down` and row v of `across`, v along the lanes.
  template <class Store>
  __device__ __forceinline__ static void measure(ScaledRows<T> down, ScaledRows<T> across,
                                                 const math::Ruler<T>& ruler, Crew crew,
                                                 Store store) {
    const int64_t tiles_across = divide_up(across.count, kWarp);
    crew.by_block(count(down.count, across.count), [&](int64_t tile) {
      measure_tile(down, across, ruler, tile / tiles_across * kDown, tile % tiles_across * kWarp,
                   store);
    });
  }

  /// The same for the tile from (top, left) on. The whole block calls it.
  template <class Store>
  __device__ __forceinline__ static void measure_tile(const ScaledRows<T>& down,
                                                      const ScaledRows<T>& across,
                                                      const math::Ruler<T>& ruler, int64_t top,
                                                      int64_t left, Store store) {
    const auto quads =
        static_cast<int>(math::lesser<int64_t>(kChunkQuads, divide_up(down.width, 4)));
    const Chunk<T> chunk{shared_memory<Quad<T>>(), quads};
    const int first = kWarp + 4 * warp_in_block();
    Quad<T> sums{};
    for (int64_t start = 0; start < down.width; start += kChunk) {
#pragma unroll
      for (int round = 0; round < kPoints / kMaxWarps; ++round) {
        const int point = round * kMaxWarps + warp_in_block();
        if (lane() >= 4 * quads) continue;
        chunk[point][lane() / 4].at[lane() % 4] =
            round < kWarp / kMaxWarps ? across.at(left + point, start + lane())
                                      : down.at(top + point - kWarp, start + lane());
      }
      __syncthreads();
      if (ruler.is_manhattan()) {
        chunk.template add_sums<true>(lane(), first, kPoints - 1, sums);
      } else {
        chunk.template add_sums<false>(lane(), first, kPoints - 1, sums);
      }
      __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int64_t u = top + first - kWarp + i;
      if (u < down.count && left + lane() < across.count) {
        store(u, left + lane(), ruler.length(sums.at[i]));
      }
    }
  }
};

/// Σᵥ pull(u, v) · (target u − pivot v) for every target. A warp takes four targets, and a lane
/// 16 bytes of each.
template <class T>
struct PullTiles {
  static constexpr int kEach = 16 / sizeof(T);
  static constexpr int kChannels = kEach * kWarp;
  static constexpr size_t kSharedBytes = sizeof(Quad<T>) * kMaxThreads;

  TOPOREG_INLINE static int64_t count(int64_t targets, int64_t channels) {
    return divide_up(targets, 4) * divide_up(channels, kChannels);
  }

  /// Calls `store(u, channel, sum)`. A pivot whose pulls are all zero is not read. For `Manhattan`,
  /// only the sign of each difference counts.
  template <bool Manhattan, class Pull, class Store>
  __device__ static void sum(ScaledRows<T> targets, ScaledRows<T> pivots, Crew crew, Pull pull,
                             Store store) {
    Quad<T>* const pulls = shared_memory<Quad<T>>() + warp_in_block() * kWarp;
    const int64_t tiles_down = divide_up(targets.count, 4);
    crew.by_warp(count(targets.count, targets.width), [&](int64_t tile) {
      const int64_t top = tile % tiles_down * 4;
      const auto left = static_cast<int>(tile / tiles_down * kChannels + lane());
      T own[4][kEach];
      T sums[4][kEach] = {};
      for_each_entry([&](int i, int c) { own[i][c] = targets.at(top + i, left + c * kWarp); });
      for (int64_t first = 0; first < pivots.count; first += kWarp) {
        Quad<T> mine;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const bool real = top + i < targets.count && first + lane() < pivots.count;
          mine.at[i] = real ? pull(top + i, first + lane()) : 0;
        }
        if (__ballot_sync(kAllLanes, !mine.is_zero()) == 0) continue;
        pulls[lane()] = mine;
        __syncwarp();
#pragma unroll(Manhattan ? 1 : 2)  // Any more would spill registers.
        for (int j = 0; j < kWarp; ++j) {
          add_pivot<Manhattan>(pivots, first + j, left, pulls[j], own, sums);
        }
        __syncwarp();
      }
      for_each_entry([&](int i, int c) {
        if (top + i < targets.count && left + c * kWarp < targets.width) {
          store(top + i, left + c * kWarp, sums[i][c]);
        }
      });
    });
  }

 private:
  template <bool Manhattan>
  __device__ __forceinline__ static void add_pivot(const ScaledRows<T>& pivots, int64_t pivot,
                                                   int left, const Quad<T> pulls,
                                                   const T (&own)[4][kEach], T (&sums)[4][kEach]) {
    const bool read = !pulls.is_zero();
    T other[kEach];
#pragma unroll
    for (int c = 0; c < kEach; ++c) other[c] = read ? pivots.at(pivot, left + c * kWarp) : 0;
    for_each_entry([&](int i, int c) {
      sums[i][c] += math::channel_pull<Manhattan>(pulls.at[i], own[i][c] - other[c]);
    });
  }

  template <class Visit>
  __device__ __forceinline__ static void for_each_entry(Visit visit) {
#pragma unroll
    for (int entry = 0; entry < 4 * kEach; ++entry) visit(entry / kEach, entry % kEach);
  }
};

}  // namespace toporeg::cuda
