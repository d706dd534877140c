// Exact, differentiable distances. Points are [..., n, d], and leading axes broadcast.
#pragma once

#include <ATen/core/Tensor.h>
#include <toporeg/export.h>
#include <toporeg/metric.h>

#include <optional>

namespace toporeg {

/// The distances [..., m, n] from each of `a` to each of `b` or, without `b`, of `a` itself.
/// A zero distance has zero gradient.
TOPOREG_API at::Tensor pairwise_distances(const at::Tensor& a,
                                          const std::optional<at::Tensor>& b = std::nullopt,
                                          Metric metric = Metric::kEuclidean);

struct DtmOptions {
  double power = 2;
  /// The samples' true sizes in a padded batch, and the queries' if they are the same tensor.
  std::optional<at::Tensor> lengths = std::nullopt;
  /// The true sizes of other queries. Padding gets the value zero.
  std::optional<at::Tensor> query_lengths = std::nullopt;
  Metric metric = Metric::kEuclidean;
};

/// Each query's distance to measure, [..., q]: the power mean of its distances to the nearest
/// `mass` · n samples, the last of which may count in part.
TOPOREG_API at::Tensor dtm(const at::Tensor& queries, const at::Tensor& samples, double mass,
                           const DtmOptions& options = {});

}  // namespace toporeg
