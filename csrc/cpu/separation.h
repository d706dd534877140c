// The separation loss and its gradient on the CPU.
#pragma once

#include "cpu/kernels.h"
#include "math/separation.h"

namespace toporeg::cpu {

/// Writes the gradient of the returned loss to `gradient`, shaped as the features, unless that is
/// null. If a row in some pair is not finite, or the loss overflows, the loss, its terms and the
/// gradient of the counted rows are NaN. Throws std::invalid_argument for bad labels or channels,
/// and past `math::kMaxPairWork`.
template <class T>
math::SeparationTotals separation_loss(const SeparationBatch<T>& batch, T* gradient,
                                       const Kernels<T>& kernels, Workers workers);

}  // namespace toporeg::cpu
