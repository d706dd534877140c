// The losses on plain Rips diagrams, as functions. docs/mathematics.md defines them.
#pragma once

#include <ATen/core/Tensor.h>
#include <toporeg/export.h>
#include <toporeg/reduction.h>

#include <optional>

namespace toporeg {

struct DensityOptions {
  double length = 0.7;
  Reduction reduction = Reduction::kMean;
  int64_t ignore_index = -100;
};

/// |death − length| over the finite deaths of each group of `features` [N, d]. A group is all rows
/// of one of `labels` [N], or each run of `sub_batch_size` rows.
TOPOREG_API at::Tensor density_loss(const at::Tensor& features, const at::Tensor& labels,
                                    const DensityOptions& options = {},
                                    std::optional<int64_t> sub_batch_size = std::nullopt);

/// Half the squared differences between the lengths of edges in `x` and in `z` [..., n, d], summed
/// over the spanning trees of both. The axes of `x` after [..., n] are flattened.
TOPOREG_API at::Tensor signature_loss(const at::Tensor& x, const at::Tensor& z);

}  // namespace toporeg
