#include <ATen/ops/empty.h>
#include <toporeg/sampler.h>

#include <numeric>
#include <random>
#include <unordered_map>

#include "ops/checks.h"

namespace toporeg {

SubBatchSampler::SubBatchSampler(const at::Tensor& labels, const SamplerOptions& options)
    : options_(options) {
  const at::Tensor values =
      ops::working_indices("labels", labels, 1, "[examples]", at::kCPU).contiguous();
  ops::check_positive("sub_batches", options.sub_batches);
  ops::check_positive("sub_batch_size", options.sub_batch_size);
  ops::check_rank(options.rank);
  TORCH_CHECK_VALUE(options.sub_batches <= values.numel() / options.rank.world_size,
                    "sub_batches must be at most the ", values.numel() / options.rank.world_size,
                    " examples that lead them in each process, but got ", options.sub_batches);
  std::unordered_map<int64_t, int64_t> classes;
  const auto* const label = values.const_data_ptr<int64_t>();
  for (int64_t example = 0; example < values.numel(); ++example) {
    const auto [entry, is_new] = classes.try_emplace(label[example], std::ssize(members_));
    if (is_new) members_.emplace_back();
    class_of_.push_back(entry->second);
    members_[entry->second].push_back(example);
  }
}

int64_t SubBatchSampler::size() const {
  return std::ssize(class_of_) / options_.sub_batches / options_.rank.world_size;
}

at::Tensor SubBatchSampler::batches(uint64_t epoch) const {
  // The standard fixes this engine's output, but not that of its distributions or of std::shuffle.
  std::seed_seq seeds{options_.seed, options_.seed >> 32, epoch, epoch >> 32};
  std::mt19937_64 random(seeds);
  std::vector<int64_t> leaders(class_of_.size());
  std::iota(leaders.begin(), leaders.end(), 0);

  at::Tensor indices = at::empty(
      {size(), options_.rank.world_size, options_.sub_batches, options_.sub_batch_size}, at::kLong);
  auto* next = indices.data_ptr<int64_t>();
  for (int64_t drawn = 0; drawn < indices.numel() / options_.sub_batch_size; ++drawn) {
    std::swap(leaders[drawn], leaders[drawn + random() % (leaders.size() - drawn)]);
    const std::vector<int64_t>& members = members_[class_of_[leaders[drawn]]];
    *next++ = leaders[drawn];
    next = std::generate_n(next, options_.sub_batch_size - 1,
                           [&] { return members[random() % members.size()]; });
  }
  return indices.select(1, options_.rank.index).flatten(1).contiguous();
}

}  // namespace toporeg
