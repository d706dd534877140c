// Differentiable 0-dimensional persistence diagrams.
#pragma once

#include <ATen/core/Tensor.h>
#include <toporeg/connectivity.h>
#include <toporeg/export.h>
#include <toporeg/metric.h>

#include <optional>

namespace toporeg {

/// One slot per vertex, so that no shape depends on the data. Leading axes are a batch.
/// Padding is born and dies at zero, and is not `finite`.
struct TOPOREG_API Diagram {
  at::Tensor births;  // [..., n], or shaped as a grid's values, as are `deaths` and `finite`.
  at::Tensor deaths;  // Infinite for a vertex that never dies.

  /// What kills each vertex, or −1. In a cloud it is an edge's ends, [..., n, 2]. In a graph or a
  /// flattened grid it is the vertex whose value is the death, [..., n, 1], as int32.
  at::Tensor killers;

  at::Tensor finite;  // Whether each vertex dies.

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

struct GridOptions {
  int64_t ndim = 2;  // The last one to three axes are the grid, and the others a batch.
  Connectivity connectivity = Connectivity::kFreudenthal;
};

/// The diagram of the sublevel sets of `values` on a grid. Vertices enter in the order of
/// (value, index), each with its edges to those before it.
TOPOREG_API Diagram grid_pd0(const at::Tensor& values, const GridOptions& options = {});

/// The same for `values` [..., V] on the graph of undirected `edges` [2, E].
TOPOREG_API Diagram graph_pd0(const at::Tensor& values, const at::Tensor& edges);

}  // namespace toporeg
