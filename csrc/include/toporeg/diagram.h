// Differentiable 0-dimensional persistence diagrams.
#pragma once

#include <ATen/core/Tensor.h>
#include <toporeg/export.h>

namespace toporeg {

/// One slot per vertex, so that no shape depends on the data. Leading axes are a batch.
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

/// The Rips diagram of `points` [..., n, d]: births are zero and a death is an edge's length.
TOPOREG_API Diagram rips_pd0(const at::Tensor& points);

/// The weighted Rips diagram, in radii: vertex x enters at `weights`[x] = f(x), and an edge of
/// length d at max(f(x), f(y), (f(x) + f(y) + d) / 2).
TOPOREG_API Diagram weighted_rips_pd0(const at::Tensor& points, const at::Tensor& weights);

}  // namespace toporeg
