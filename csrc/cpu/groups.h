// The rows of a batch, sorted into groups.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace toporeg::cpu {

/// Groups are numbered as they first appear in the batch, and keep their rows' order.
struct Groups {
  std::vector<int> rows;        // The counted rows, group after group.
  std::vector<int> starts;      // Group g is rows[starts[g]] up to rows[starts[g + 1]].
  std::vector<int64_t> labels;  // One per group.

  // Over the unordered pairs of groups with different labels:
  int64_t pairs = 0;
  int64_t pair_rows = 0;  // Σ (nᵢ + nⱼ)
  int64_t pair_work = 0;  // Σ (nᵢ + nⱼ)²

  [[gnu::always_inline]] int count() const { return static_cast<int>(labels.size()); }
  [[gnu::always_inline]] int counted() const { return starts[count()]; }
  [[gnu::always_inline]] int size(int group) const { return starts[group + 1] - starts[group]; }
};

/// One group per label or, if `sub_batch_size` is positive, per run of that many rows.
/// Throws std::invalid_argument if a run mixes labels.
Groups group_rows(std::span<const int64_t> labels, int64_t ignore_index, int64_t sub_batch_size);

}  // namespace toporeg::cpu
