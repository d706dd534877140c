// The persistent kernel that solves pairs, one block for each at a time.
#pragma once

#include "cuda/separation/geometry.cuh"
#include "cuda/separation/topology.cuh"

namespace toporeg::cuda::separation {

/// The pairs that one launch solves.
struct Tier {
  int above;   // Its pairs have more vertices than this.
  int shared;  // Those with at most this many are solved in shared memory.
  char* pool;  // For the others, if it has them.
  size_t pool_bytes;
  int first_terms;  // Where its blocks' entries start in `Work::terms`.
};

/// Solves every `step`-th pair, starting at this block's number, if its size is in (above, most].
/// Pairs are dealt out statically, so that each sum of terms has a fixed order.
template <class T>
__device__ __forceinline__ void solve_share(const Work<T>& work, int above, int most, int step,
                                            char* memory, math::Terms<double>& sums) {
  const Summary<T>& summary = *work.summary;
  const int count = summary.groups * (summary.groups - 1) / 2;
  const auto [rank, ranks] = work.batch.rules.share;  // Those that `math::Share` takes.
  for (int index = rank + ranks * static_cast<int>(blockIdx.x); index < count;
       index += ranks * step) {
    const auto second = static_cast<int>((1 + math::root(1 + 8.0 * index)) / 2);
    const int first = index - second * (second - 1) / 2;
    const Group a = work.groups[first];
    const Group b = work.groups[second];
    const int size = a.size + b.size;
    if (a.label == b.label || size <= above || size > most) continue;

    const Pair<T> pair{{memory, size, chunk_quads(work.list_length)},
                       first,
                       second,
                       a.start,
                       b.start,
                       a.size,
                       size};
    const Geometry<T> geometry(work, pair);
    const Topology<T> topology(pair, summary.formula, work.batch.rules.orders());
    geometry.measure(summary.formula.min_distance);
    topology.solve(sums);
    if (work.slopes.data == nullptr) continue;
    topology.differentiate();
    geometry.pull(summary.fixed_point);
  }
}

template <class T, bool WithPool>
__global__ void __launch_bounds__(kMaxThreads, 1)
    solve_pairs(const __grid_constant__ Work<T> work, const __grid_constant__ Tier tier) {
  Header<T>& header = *shared_memory<Header<T>>();
  Summary<T>& summary = *work.summary;
  const int largest = summary.largest_pair();
  const auto blocks = static_cast<int>(gridDim.x);
  math::Terms<double> sums{};

  if (summary.fault.kind() == Fault::kNothing && summary.flawed == 0 && largest > tier.above) {
    solve_share(work, tier.above, tier.shared, blocks, reinterpret_cast<char*>(&header + 1), sums);
    if (WithPool && largest > tier.shared) {
      // The larger the largest pair, the fewer the blocks that get a part of the pool.
      const size_t bytes = PairMemory<T>::bytes(largest, chunk_quads(work.list_length));
      const auto users = math::lesser<size_t>(blocks, tier.pool_bytes / bytes);
      if (blockIdx.x < users) {
        solve_share(work, math::greater(tier.above, tier.shared), largest, static_cast<int>(users),
                    tier.pool + blockIdx.x * bytes, sums);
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
