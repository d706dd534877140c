// The steps of TopoBoundaryLoss, which the modules of both languages take.
#pragma once

#include <toporeg/boundary.h>

#include "ops/backend.h"

namespace toporeg::ops {

/// The vertices [V, ...], a graph's edges, and the shape of a field on them.
TOPOREG_API std::tuple<Tensor, OptionalTensor, std::vector<int64_t>> boundary_domain(
    const Tensor& points, const TopoBoundaryOptions& options);

/// From a model's `scores` on all vertices: the critical ones [c], at least one, and the weights
/// [classes, c] of their squared margins. It waits for the device.
TOPOREG_API std::tuple<Tensor, Tensor> critical_vertices(const Tensor& scores,
                                                         const OptionalTensor& edges,
                                                         at::IntArrayRef shape, int64_t keep);

/// The loss, from the model's `scores` on those vertices alone.
TOPOREG_API Tensor critical_loss(const Tensor& scores, const Tensor& weights);

}  // namespace toporeg::ops
