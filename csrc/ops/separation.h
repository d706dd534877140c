// The separation loss with its numbers in a tensor, for the modules that keep one.
#pragma once

#include <toporeg/separation.h>

namespace toporeg::ops {

/// The loss, its three terms in one tensor, and the number of pairs.
using SeparationResult = std::tuple<at::Tensor, at::Tensor, at::Tensor>;

/// The op `toporeg::separation_loss`.
SeparationResult separation_op(const at::Tensor& features, const at::Tensor& labels,
                               const at::Tensor& numbers,
                               const std::optional<at::Tensor>& class_channels,
                               std::optional<int64_t> channels,
                               std::optional<int64_t> sub_batch_size, int64_t ignore_index,
                               bool balance, bool both_orders, std::string_view reduction,
                               int64_t rank, int64_t world_size, bool adapts);

/// Checks `options` and returns their `math::SeparationNumbers`, float64 on the CPU.
at::Tensor pack_numbers(const SeparationOptions& options);

/// Takes the numbers from `numbers`, and only the other settings from `options`.
SeparationResult separate(const at::Tensor& features, const at::Tensor& labels,
                          const at::Tensor& numbers, const SeparationOptions& options,
                          const BatchOptions& batch);

SeparationTerms name_terms(const SeparationResult& result);

}  // namespace toporeg::ops
