// The private ops that each device implements, and the tensors that they return.
//
// Their arguments have been checked: they share one device, floating ones are float32 or float64
// alike, and integer ones are int64. The `*_outputs` functions are also their Meta kernels.
// A number that may follow a schedule is a float64 scalar on the CPU, on which no compiler
// specialises; its value is checked when the kernel runs.
#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <tuple>

namespace toporeg::ops {

using at::Tensor;
using OptionalTensor = std::optional<Tensor>;

/// The loss, its three terms, the number of pairs, and the gradient (empty unless asked for).
using SeparationOutputs = std::tuple<Tensor, Tensor, Tensor, Tensor>;

/// `numbers` may be on the CPU whatever the device. `rules` are as `rules_from` reads them.
SeparationOutputs separation_outputs(const Tensor& features, const Tensor& labels,
                                     const Tensor& numbers, const OptionalTensor& class_channels,
                                     at::IntArrayRef rules, bool with_gradient);

/// The loss and the gradient (empty unless asked for). The rest is as in `DensityBatch`.
std::tuple<Tensor, Tensor> density_outputs(const Tensor& features, const Tensor& labels,
                                           const Tensor& length, int64_t sub_batch_size,
                                           int64_t ignore_index, bool mean, bool with_gradient);

// Below, points are [..., n, d] with the same leading axes, and lengths have just those axes.
// `metric`, `side` and `filtration` are the values of the enums of those names.

/// Unit vectors, [..., n, d + 1], as in math/direction.h.
Tensor directions_outputs(const Tensor& points);
Tensor directions_backward_outputs(const Tensor& by_directions, const Tensor& points);

Tensor distances_outputs(const Tensor& queries, const Tensor& samples, int64_t metric);

/// Room for the gradient of one `side`.
Tensor distances_backward_outputs(const Tensor& by_distances, const Tensor& distances,
                                  const Tensor& queries, const Tensor& samples, int64_t metric,
                                  int64_t side);

/// One value per query, and `DtmProblem::notes` (empty unless asked for).
std::tuple<Tensor, Tensor> dtm_outputs(const Tensor& queries, const Tensor& samples,
                                       const OptionalTensor& query_lengths,
                                       const OptionalTensor& lengths, int64_t metric,
                                       const Tensor& mass, double power, bool with_notes);

/// Zeros for the gradients of the queries and the samples.
std::tuple<Tensor, Tensor> dtm_backward_outputs(const Tensor& by_values, const Tensor& notes,
                                                const Tensor& queries, const Tensor& samples,
                                                const OptionalTensor& query_lengths,
                                                const OptionalTensor& lengths, int64_t metric,
                                                const Tensor& mass, double power);

/// The deaths and the killers.
std::tuple<Tensor, Tensor> rips_outputs(const Tensor& points, const OptionalTensor& weights,
                                        const OptionalTensor& lengths, int64_t metric,
                                        int64_t filtration);

/// Zeros for the gradients of the points and the weights (empty if there are none).
std::tuple<Tensor, Tensor> rips_backward_outputs(const Tensor& by_deaths, const Tensor& deaths,
                                                 const Tensor& killers, const Tensor& points,
                                                 const OptionalTensor& weights,
                                                 const OptionalTensor& lengths, int64_t metric,
                                                 int64_t filtration);

// Below, the last `ndim` axes are a grid or, with `edges` [2, E], the one axis of a graph's
// vertices.

/// The fields of a `Diagram`.
using SublevelOutputs = std::tuple<Tensor, Tensor, Tensor, Tensor>;
SublevelOutputs sublevel_outputs(const Tensor& values, const OptionalTensor& edges, int64_t ndim,
                                 int64_t connectivity);

/// How many surplus pieces of the boundary each vertex is critical for.
Tensor boundary_outputs(const Tensor& scores, const OptionalTensor& edges, int64_t ndim);

}  // namespace toporeg::ops
