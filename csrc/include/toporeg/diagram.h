// Differentiable 0-dimensional persistence diagrams.
#pragma once

#include <ATen/core/Tensor.h>
#include <toporeg/export.h>
#include <toporeg/metric.h>

#include <optional>

namespace toporeg {

/// One slot per vertex, so that no shape depends on the data. Leading axes are a batch.
/// Padding is born and dies at zero, and is not `finite`.
struct TOPOREG_API Diagram {
  at::Tensor births;   // [..., n]
  at::Tensor deaths;   // [..., n]; infinite for a vertex that never dies.
  at::Tensor killers;  // [..., n, 2]: the ends of the edge that kills each vertex, or −1.
  at::Tensor finite;   // [..., n]: whether each vertex dies.

  /// death − birth where `finite`, and zero elsewhere.
  at::Tensor lifetimes() const;

  /// The (birth, death) rows of positive length, [k, 2], of a single diagram.
  at::Tensor intervals() const;

  /// One entry along the first axis of a batch.
  Diagram operator[](int64_t index) const;
};

struct RipsOptions {
  /// Each cloud's true size in a padded batch: integers, shaped as the batch.
  std::optional<at::Tensor> lengths = std::nullopt;
  Metric metric = Metric::kEuclidean;
};

struct WeightedRipsOptions {
  double p = 1;  // 1, 2 or infinity.
  std::optional<at::Tensor> lengths = std::nullopt;
  Metric metric = Metric::kEuclidean;
};

/// The Rips diagram of `points` [..., n, d]: births are zero and a death is an edge's length.
TOPOREG_API Diagram rips_pd0(const at::Tensor& points, const RipsOptions& options = {});

/// The weighted Rips diagram, in radii. Vertex x enters at `weights`[x] = f(x), and at time t has a
/// ball of radius (tᵖ − f(x)ᵖ)^(1/p). An edge enters when the balls at its ends touch.
TOPOREG_API Diagram weighted_rips_pd0(const at::Tensor& points, const at::Tensor& weights,
                                      const WeightedRipsOptions& options = {});

}  // namespace toporeg
