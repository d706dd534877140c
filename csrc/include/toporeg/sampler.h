#pragma once

#include <ATen/core/Tensor.h>
#include <toporeg/export.h>
#include <toporeg/rank.h>

#include <cstdint>
#include <vector>

namespace toporeg {

struct SamplerOptions {
  int64_t sub_batches = 8;
  int64_t sub_batch_size = 16;
  uint64_t seed = 0;
  Rank rank = {};  // Each takes its turn at the batches of one epoch, and all get equally many.
};

/// Batches made of sub-batches of one class each.
///
/// In an epoch each example leads one sub-batch, which is filled up from its class with
/// replacement. Leaders too few for a whole batch sit that epoch out.
class TOPOREG_API SubBatchSampler {
 public:
  /// `labels` is an integer tensor with one entry per example.
  explicit SubBatchSampler(const at::Tensor& labels, const SamplerOptions& options = {});

  /// The number of batches in an epoch.
  int64_t size() const;

  /// Indices of examples, [size(), sub_batches · sub_batch_size], that depend only on the labels,
  /// the options and `epoch`.
  at::Tensor batches(uint64_t epoch) const;

 private:
  SamplerOptions options_;
  std::vector<int64_t> class_of_;
  std::vector<std::vector<int64_t>> members_;
};

}  // namespace toporeg
