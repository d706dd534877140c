// The private ops that each device implements, and the tensors that they return.
//
// Their arguments have been checked: they share one device, floating ones are float32 or float64
// alike, and integer ones are int64. The `*_outputs` functions are also their Meta kernels.
#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <tuple>

namespace toporeg::ops {

using at::Tensor;
using OptionalTensor = std::optional<Tensor>;

/// The loss, its three terms, the number of pairs, and the gradient (empty unless asked for).
using SeparationOutputs = std::tuple<Tensor, Tensor, Tensor, Tensor>;

/// `numbers` may be on the CPU whatever the device. The rest is as in `math::SeparationRules`.
SeparationOutputs separation_outputs(const Tensor& features, const Tensor& labels,
                                     const Tensor& numbers, const OptionalTensor& class_channels,
                                     int64_t channels, int64_t sub_batch_size, int64_t ignore_index,
                                     bool balance, bool both_orders, bool mean, bool with_gradient);

/// The deaths and killers of `points` [..., n, d] with `weights` [..., n].
std::tuple<Tensor, Tensor> rips_outputs(const Tensor& points, const OptionalTensor& weights);

/// Zeros for the gradients of the points and the weights (empty if there are none).
std::tuple<Tensor, Tensor> rips_backward_outputs(const Tensor& by_deaths, const Tensor& points,
                                                 const OptionalTensor& weights,
                                                 const Tensor& deaths, const Tensor& killers);

/// The distances to measure of `queries` [q, d] among `samples` [n, d], n ≥ 1.
Tensor dtm_outputs(const Tensor& queries, const Tensor& samples, double mass);

/// Zeros for the gradients of the queries and the samples.
std::tuple<Tensor, Tensor> dtm_backward_outputs(const Tensor& by_values, const Tensor& queries,
                                                const Tensor& samples, double mass);

}  // namespace toporeg::ops
