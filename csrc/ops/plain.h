// The kernels' formulas again, in ATen, from which autograd takes second and higher derivatives.
//
// Each has the arguments and the value of its private op. Only its derivatives are used, and only
// where the kernel's result is finite.
#pragma once

#include <ATen/TensorOperators.h>

#include "ops/backend.h"
#include "views.h"

namespace toporeg::ops::plain {

/// `base` is not negative. At zero, every derivative is zero unless the `exponent` is one.
Tensor raised(const Tensor& base, double exponent);

/// Of `differences` [..., d].
Tensor lengths(const Tensor& differences, Metric metric);

Tensor directions(const Tensor& points);

/// Each distance, to the `power`.
Tensor distances(const Tensor& queries, const Tensor& samples, Metric metric, double power = 1);

/// The DTM from `powers` [..., q, n] of the distances. `counts` are the true n, as [..., 1, 1].
Tensor dtm_of(const Tensor& powers, const Tensor& counts, double mass, double power);

Tensor dtm(const Tensor& queries, const Tensor& samples, const OptionalTensor& query_lengths,
           const OptionalTensor& lengths, Metric metric, double mass, double power);

/// The deaths by `killers`, with zero for those that are infinite.
Tensor deaths(const Tensor& killers, const Tensor& points, const Tensor& weights, Metric metric,
              math::Filtration filtration);

/// What a fused loss needs besides its features: tensors that take no gradient, and settings.
struct LossContext {
  std::vector<Tensor> tensors;
  std::vector<int64_t> settings;
};

/// The labels, the numbers and perhaps the table; the rules.
Tensor separation(const Tensor& features, const LossContext& context);

/// The labels and the length; `sub_batch_size`, `ignore_index` and whether to take the mean.
Tensor density(const Tensor& features, const LossContext& context);

}  // namespace toporeg::ops::plain
