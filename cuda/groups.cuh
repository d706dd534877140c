// Grouping rows by label. Comparing all rows with all is far less work than their distances are.
#pragma once

#include "cuda/launch.cuh"

namespace toporeg::cuda {

/// Writes the first row of each row's group, or `kNone` if it is ignored. A group is all rows of
/// one label or, if `sub_batch_size` is positive, a run of that many.
__device__ inline void find_leaders(const int64_t* labels, int rows, int64_t ignored,
                                    int64_t sub_batch_size, int* leaders, Crew crew) {
  const auto run_length = static_cast<int>(sub_batch_size);
  crew.by_warp(rows, [&](int64_t task) {
    const auto row = static_cast<int>(task);
    int leader = row;
#pragma unroll 4
    for (int other = (run_length > 0 ? row - row % run_length : 0) + lane(); other < row;
         other += kWarp) {
      const bool joins = run_length > 0 ? labels[other] != ignored : labels[other] == labels[row];
      if (joins) leader = math::lesser(leader, other);
    }
    leader = warp_least(leader);
    if (lane() == 0) leaders[row] = labels[row] == ignored ? kNone : leader;
  });
}

/// Where a counted `row` lies once they are sorted by (leader, row). A whole warp calls it.
__device__ inline int place_of(int row, const int* leaders, int rows) {
  const int leader = leaders[row];
  int before = 0;
#pragma unroll 4
  for (int other = lane(); other < rows; other += kWarp) {
    const int its = leaders[other];
    before += static_cast<int>(its != kNone && (its < leader || (its == leader && other < row)));
  }
  return warp_sum(before);
}

}  // namespace toporeg::cuda
