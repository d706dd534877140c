// The persistent kernel that solves pairs, one block for each at a time.
#pragma once

#include "cuda/separation/geometry.cuh"
#include "cuda/separation/topology.cuh"

namespace toporeg::cuda::separation {

/// The pairs that one launch solves.
struct Tier {
  int above;   // Its pairs have more vertices than this.
  int shared;  // Those with at most this many are solved in shared memory.
  char* pool;  // For the others, if it has them: their matrices, and the rest if need be.
  size_t pool_bytes;
  int first_terms;  // Where its blocks' entries start in `Work::terms`.
};

/// The largest block of a tier, and how many of those should fit in a multiprocessor's registers.
template <bool IsLarge>
inline constexpr int kTierThreads = IsLarge ? kMaxThreads : kMaxThreads / 2;
template <class T, bool IsLarge>
inline constexpr int kTierBlocks = IsLarge ? 1 : (sizeof(T) == 4 ? 3 : 2);

/// Solves every `step`-th pair, starting at this block's number, if its size is in (above, most].
/// Pairs are dealt out statically, so that each sum of terms has a fixed order. `memory(size)`
/// returns a `PairMemory`.
template <class T, class Memory>
__device__ __forceinline__ void solve_share(const Work<T>& work, int above, int most, int step,
                                            Memory memory, math::Terms<double>& sums) {
  const Summary<T>& summary = *work.summary;
  const int64_t count = summary.groups * (summary.groups - 1) / 2;
  const auto [rank, ranks] = work.batch.rules.share;  // Those that `math::Share` takes.
  for (int64_t turn = blockIdx.x; rank + ranks * turn < count; turn += int64_t{step} * kWarp) {
    // Most pairs may be another tier's, so each lane looks at one.
    const int64_t index = rank + ranks * (turn + int64_t{step} * lane());
    const auto later = static_cast<int>((1 + math::root(1 + 8.0 * static_cast<double>(index))) / 2);
    const auto earlier = static_cast<int>(index - int64_t{later} * (later - 1) / 2);
    const auto is_wanted = [&](const Group& a, const Group& b) {
      return a.label != b.label && above < a.size + b.size && a.size + b.size <= most;
    };
    for_each_lane(index < count && is_wanted(work.groups[earlier], work.groups[later]), [&](int i) {
      const int first = of_lane(i, earlier);
      const int second = of_lane(i, later);
      const Group a = work.groups[first];
      const Group b = work.groups[second];
      const int size = a.size + b.size;
      const Pair<T> pair{memory(size), first, second, a.start, b.start, a.size, size};
      const Geometry<T> geometry(work, pair);
      const Topology<T> topology(pair, work.batch.rules.orders());
      geometry.measure(summary.formula.min_distance);
      topology.solve(sums);
      if (work.slopes.data == nullptr) return;
      topology.differentiate();
      geometry.pull(summary.fixed_point);
    });
  }
}

template <class T, bool IsLarge>
__global__ void __launch_bounds__(kTierThreads<IsLarge>, (kTierBlocks<T, IsLarge>))
    solve_pairs(const __grid_constant__ Work<T> work, const __grid_constant__ Tier tier) {
  using Memory = PairMemory<T>;
  Header<T>& header = *shared_memory<Header<T>>();
  char* const shared = reinterpret_cast<char*>(&header + 1);
  Summary<T>& summary = *work.summary;
  const int largest = summary.largest_pair();
  const int quads = chunk_quads(work.list_length);
  const auto blocks = static_cast<int>(gridDim.x);
  math::Terms<double> sums{};
  if (thread_in_block() == 0) header.formula = summary.formula;  // Read only after a barrier.

  if (summary.fault.kind() == Fault::kNothing && summary.flawed == 0 && largest > tier.above) {
    const auto all_shared = [&](int size) {
      return Memory(shared, shared + Memory::matrix_bytes(size), size, quads);
    };
    solve_share(work, tier.above, tier.shared, blocks, all_shared, sums);
    if (IsLarge && largest > tier.shared) {
      // The larger the largest pair, the fewer the blocks that get a part of the pool.
      const size_t bytes = Memory::bytes(largest, quads);
      const auto users = math::lesser<size_t>(blocks, tier.pool_bytes / bytes);
      const auto in_pool = [&](int size) {
        char* const part = tier.pool + blockIdx.x * bytes;
        const bool fits = Memory::vertex_bytes(size, quads) <= Memory::bytes(tier.shared, quads);
        return Memory(part, fits ? shared : part + Memory::matrix_bytes(size), size, quads);
      };
      if (blockIdx.x < users) {
        solve_share(work, tier.shared, largest, static_cast<int>(users), in_pool, sums);
      }
    }
  }

  sums = warp_sum(sums);
  if (lane() == 0) header.terms[warp_in_block()] = sums;
  __syncthreads();
  if (thread_in_block() > 0) return;
  for (int warp = 1; warp < block_size() / kWarp; ++warp) sums += header.terms[warp];
  work.terms.data[tier.first_terms + blockIdx.x] = sums;
  if (!(sums.birth + sums.margin + sums.length <= math::kLargest<T>)) {
    atomicMax(&summary.overflowed, 1);
  }
}

}  // namespace toporeg::cuda::separation
