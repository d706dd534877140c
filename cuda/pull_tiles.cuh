// The gradient of distances: Σᵥ pull(u, v) · (target u − pivot v) for every target u.
#pragma once

#include "cuda/points.cuh"

namespace toporeg::cuda {

/// A tile is four targets, of which each lane takes 16 bytes.
template <class T>
class PullTiles {
  static constexpr int kEach = 16 / sizeof(T);
  using Sums = T[4][kEach];

  /// A warp's shared memory.
  union Bench {
    struct {
      Quad<T> pulls[kWarp];  // Of as many pivots,
      int busy[kWarp];       // and which of those pull at all.
    } step;
    T sums[4 * kEach][kWarp];
  };

 public:
  static constexpr size_t kSharedBytes = sizeof(Bench) * kMaxWarps;

  /// For `jobs` sums of at most these sizes.
  TOPOREG_INLINE PullTiles(int64_t jobs, int64_t targets, int64_t pivots, int64_t channels)
      : channels_(static_cast<int>(channels)) {
    constexpr int64_t kEnoughWarps = 8192;  // Not the device's number, which would change bits.
    while (lanes_ < kWarp && lanes_ * kEach < channels_) lanes_ *= 2;
    while (slices_ < kMaxWarps && int64_t{slices_} * kWarp < pivots &&
           jobs * count(targets) * slices_ < kEnoughWarps) {
      slices_ *= 2;
    }
  }

  TOPOREG_INLINE int64_t blocks(int64_t targets) const {
    return divide_up(count(targets) * slices_, kMaxWarps);
  }

  /// Calls `store(u, channel, sum)`. `read(u, v)` loads what a pull needs, and returns a function
  /// that computes it, so that several loads are under way at once. A pivot whose pulls are all
  /// zero is not read. For `Manhattan`, only the sign of each difference counts.
  template <bool Manhattan, class Read, class Store>
  __device__ __forceinline__ void sum(ScaledRows<T> targets, ScaledRows<T> pivots, Crew crew,
                                      Read read, Store store) const {
    const int64_t tiles_down = divide_up(targets.count, 4);
    crew.by_block(blocks(targets.count), [&](int64_t block) {
      const int64_t tile = (block * kMaxWarps + warp_in_block()) / slices_;
      const auto top = static_cast<int>(tile % tiles_down * 4);
      const auto left = static_cast<int>(tile / tiles_down * lanes_ * kEach);
      Sums sums = {};
      if (left < channels_) add_slice<Manhattan>(targets, pivots, top, left, read, sums);
      gather(sums, [&](int i, int c, T sum) {
        const int channel = left + c * lanes_ + lane();
        if (top + i < targets.count && channel < channels_) store(top + i, channel, sum);
      });
    });
  }

 private:
  TOPOREG_INLINE int64_t count(int64_t targets) const {
    return divide_up(targets, 4) * divide_up(channels_, lanes_ * kEach);
  }
  __device__ static Bench* bench() { return shared_memory<Bench>() + warp_in_block(); }
  __device__ int slice() const { return warp_in_block() & (slices_ - 1); }

  template <bool Manhattan, class Read>
  __device__ __forceinline__ void add_slice(const ScaledRows<T>& targets,
                                            const ScaledRows<T>& pivots, int top, int left,
                                            Read read, Sums& sums) const {
    int channels[kEach];
    unrolled<kEach>([&](int c) {
      channels[c] = math::lesser(left + c * lanes_ + (lane() & (lanes_ - 1)), channels_ - 1);
    });
    Sums own;
    unrolled<4, kEach>(
        [&](int i, int c) { own[i][c] = targets.clamped(top + i)[channels[c]] * targets.scale; });
    const int first_turn = lane() / lanes_;
    const int turns = kWarp / lanes_;
    const auto count = static_cast<int>(pivots.count);
    for (int first = slice() * kWarp; first < count; first += slices_ * kWarp) {
      const int busy = list_pulls(top, static_cast<int>(targets.count), first, count, read);
#pragma unroll(Manhattan ? 1 : kEach)
      for (int turn = first_turn; turn < busy; turn += turns) {
        const int pivot = bench()->step.busy[turn];
        const Quad<T> pulls = bench()->step.pulls[pivot];
        const T* const other = pivots[first + pivot];
        unrolled<kEach, 4>([&](int c, int i) {
          const T difference = std::fma(other[channels[c]], -pivots.scale, own[i][c]);
          sums[i][c] += math::channel_pull<Manhattan>(pulls.at[i], difference);
        });
      }
      __syncwarp();
    }
  }

  /// Fills the warp's `step` for the pivots from `first` on, and returns how many are busy. Lanes
  /// read patches of 4 × 8, which suit a matrix whichever way it lies.
  template <class Read>
  __device__ __forceinline__ static int list_pulls(int top, int targets, int first, int pivots,
                                                   Read read) {
    auto& step = bench()->step;
    const int u = top + lane() % 4;
    const auto place = [](int patch) { return 8 * patch + lane() / 4; };
    const auto load = [&](int patch) {
      return read(math::lesser(u, targets - 1), math::lesser(first + place(patch), pivots - 1));
    };
    const decltype(load(0)) pulls[] = {load(0), load(1), load(2), load(3)};
    unrolled<4>([&](int patch) {
      const bool is_real = u < targets && first + place(patch) < pivots;
      step.pulls[place(patch)].at[lane() % 4] = is_real ? pulls[patch]() : 0;
    });
    __syncwarp();
    const bool is_busy = !step.pulls[lane()].is_zero();
    const unsigned busy = __ballot_sync(kAllLanes, is_busy);
    if (is_busy) step.busy[__popc(busy & ((1U << lane()) - 1))] = lane();
    __syncwarp();
    return __popc(busy);
  }

  /// Adds up each of a tile's `sums` in a fixed order, and calls `take(i, c, sum)` on one warp.
  template <class Take>
  __device__ __forceinline__ void gather(Sums& sums, Take take) const {
    for (int step = lanes_; step < kWarp; step *= 2) {
      unrolled<4, kEach>(
          [&](int i, int c) { sums[i][c] += __shfl_xor_sync(kAllLanes, sums[i][c], step); });
    }
    unrolled<4, kEach>([&](int i, int c) { bench()->sums[i * kEach + c][lane()] = sums[i][c]; });
    __syncthreads();
    for (int entry = slice(); entry < 4 * kEach && lane() < lanes_; entry += slices_) {
      T sum = 0;
      for (int part = 0; part < slices_; ++part) sum += bench()[part - slice()].sums[entry][lane()];
      take(entry / kEach, entry % kEach, sum);
    }
    __syncthreads();
  }

  int channels_;
  int lanes_ = 1;   // So many lie along the channels; the others take other pivots.
  int slices_ = 1;  // So many warps share a tile's pivots.
};

}  // namespace toporeg::cuda
