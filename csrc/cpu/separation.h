// The separation loss and its gradient on the CPU.
#pragma once

#include "cpu/kernels.h"
#include "math/separation.h"

namespace toporeg::cpu {

/// The limit on Σ (nᵢ + nⱼ)² over pairs of groups: some ten seconds on one thread.
inline constexpr int64_t kMaxPairWork = int64_t{1} << 34;

template <class T>
struct SeparationBatch {
  Rows<const T> features;  // At most `math::kMaxSeparationRows`, and at least one channel.
  const int64_t* labels;
  math::SeparationNumbers numbers;
  math::SeparationRules rules;
  Rows<const int64_t> class_channels;  // A width of zero means none.
};

/// Writes the gradient of the returned loss to `gradient`, shaped as the features, unless that is
/// null. If a row in some pair is not finite, or the loss overflows, the loss, its terms and the
/// gradient of the counted rows are NaN. Throws std::invalid_argument for bad labels or channels,
/// and past `kMaxPairWork`.
template <class T>
math::SeparationTotals separation_loss(const SeparationBatch<T>& batch, T* gradient,
                                       const Kernels<T>& kernels, Workers workers);

}  // namespace toporeg::cpu
