// All distances between two sets of rows, a tile for each block.
#pragma once

#include "cuda/points.cuh"

namespace toporeg::cuda {

/// A warp takes `Down` rows of a tile, and each of its lanes `Across` columns of those. Channels
/// pass through shared memory in chunks of `Channels`.
template <class T, int Down, int Across, int Channels>
class DistanceTiles {
 public:
  static constexpr int kRowsOfWarp = Down;
  static constexpr int kColumnsOfLane = Across;
  static constexpr int kDown = Down * kMaxWarps;
  static constexpr int kAcross = Across * kWarp;

 private:
  static constexpr int kPoints = kAcross + kDown;
  static constexpr int kStride = Chunk<T>::stride_for(Channels / 4);

 public:
  static constexpr size_t kSharedBytes = sizeof(Quad<T>) * kPoints * kStride;

  TOPOREG_INLINE static int64_t count(int64_t down, int64_t across) {
    return divide_up(down, kDown) * divide_up(across, kAcross);
  }

  /// Calls `store(u, v, distance)` for row u of `down` and row v of `across`, v along the lanes.
  template <class Store>
  __device__ __forceinline__ static void measure(ScaledRows<T> down, ScaledRows<T> across,
                                                 const math::Ruler<T>& ruler, Crew crew,
                                                 Store store) {
    const int64_t tiles_across = divide_up(across.count, kAcross);
    crew.by_block(count(down.count, across.count), [&](int64_t tile) {
      const auto top = static_cast<int>(tile / tiles_across * kDown);
      const auto left = static_cast<int>(tile % tiles_across * kAcross);
      T sums[Down][Across] = {};
      add_sums(down, across, ruler.is_manhattan(), top, left, sums);
      unrolled<Down, Across>([&](int i, int j) {
        const int u = row(top, i);
        const int v = column(left, j);
        if (u < down.count && v < across.count) store(u, v, ruler.length(sums[i][j]));
      });
    });
  }

  /// Where this thread's `sums[i][j]` lies in the tile from (top, left) on.
  __device__ static int row(int top, int i) { return top + Down * warp_in_block() + i; }
  __device__ static int column(int left, int j) { return left + j * kWarp + lane(); }

  /// The whole block calls it. Each chunk is on its way while the one before is summed.
  __device__ __forceinline__ static void add_sums(const ScaledRows<T>& down,
                                                  const ScaledRows<T>& across, bool manhattan,
                                                  int top, int left, T (&sums)[Down][Across]) {
    const Chunk<T> chunk{shared_memory<Quad<T>>(), kStride};
    const auto width = static_cast<int>(down.width);
    T coming[kPoints / kMaxWarps][Channels / kWarp];
    const auto for_each_load = [](auto visit) {
      unrolled<kPoints / kMaxWarps, Channels / kWarp>(visit);
    };
    const auto fetch = [&](int start) {
      for_each_load([&](int p, int c) {
        const bool is_across = p < kAcross / kMaxWarps;
        const Rows<const T>& rows = is_across ? across : down;
        const int first = (is_across ? left : top) + warp_in_block();
        const int further = p * kMaxWarps - (is_across ? 0 : kAcross);
        const T* const from = rows[first] + start + lane();
        const bool is_real =
            further < static_cast<int>(rows.count) - first && start + c * kWarp + lane() < width;
        coming[p][c] = is_real ? from[further * rows.width + c * kWarp] : 0;
      });
    };
    fetch(0);
    for (int start = 0; start < width; start += Channels) {
      for_each_load([&](int p, int c) {
        chunk[p * kMaxWarps + warp_in_block()][c * kWarp / 4 + lane() / 4].at[lane() % 4] =
            coming[p][c] * down.scale;
      });
      __syncthreads();
      if (start + Channels < width) fetch(start + Channels);
      const int quads = divide_up(math::lesser(Channels, width - start), 4);
      if (manhattan) {
        chunk.template add_sums<true>(quads, row(kAcross, 0), lane(), sums);
      } else {
        chunk.template add_sums<false>(quads, row(kAcross, 0), lane(), sums);
      }
      __syncthreads();
    }
  }
};

/// Large tiles keep the arithmetic units busy, and are as large as the registers allow.
template <class T>
using LargeTiles = DistanceTiles<T, 32 / sizeof(T), sizeof(T) == 4 ? 3 : 2, kWarp>;

/// Small ones spread a little work over many multiprocessors, and waste less on small clouds.
template <class T>
using SmallTiles = DistanceTiles<T, 2, 1, 512 / sizeof(T)>;

/// Calls `body(tiles)` with the kind that suits `jobs` matrices of `down` × `across`.
template <class T, class Body>
void with_tiles(int64_t jobs, int64_t down, int64_t across, const Device& device, Body body) {
  constexpr int64_t kCost = sizeof(T) == 4 ? 6 : 3;  // Of a large tile, in small ones.
  const auto rounds = [&](int64_t tiles) {
    return divide_up(jobs * tiles, device.multiprocessors());
  };
  if (kCost * rounds(LargeTiles<T>::count(down, across)) <
      rounds(SmallTiles<T>::count(down, across))) {
    body(LargeTiles<T>());
  } else {
    body(SmallTiles<T>());
  }
}

}  // namespace toporeg::cuda
