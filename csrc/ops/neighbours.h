#pragma once

#include <ATen/core/Tensor.h>

namespace toporeg::ops {

/// The indices [n, count] of the nearest of `rows` [n, d] to each, in no special order. They are
/// finite, in their working type and on the CPU.
at::Tensor nearest_rows(const at::Tensor& rows, int64_t count);

}  // namespace toporeg::ops
