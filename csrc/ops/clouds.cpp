#include "ops/clouds.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/where.h>

#include "ops/checks.h"
#include "views.h"

namespace toporeg::ops {
namespace {

/// The leading axes that both batches broadcast to, if there are any.
std::optional<c10::SymDimVector> common_shape(c10::SymIntArrayRef a, c10::SymIntArrayRef b) {
  if (a.size() < b.size()) std::swap(a, b);
  c10::SymDimVector shape(a);
  for (size_t axis = 0; axis < b.size(); ++axis) {
    c10::SymInt& size = shape[a.size() - b.size() + axis];
    if (size == b[axis] || b[axis] == 1) continue;
    if (size != 1) return std::nullopt;
    size = b[axis];
  }
  return shape;
}

CloudBatch expanded(const CloudBatch& batch, c10::SymDimVector shape) {
  if (leading_shape(batch.points, 2) == c10::SymIntArrayRef(shape)) return batch;
  CloudBatch result;
  if (batch.lengths) result.lengths = batch.lengths->expand_symint(shape);
  shape.append({batch.points.sym_size(-2), batch.points.sym_size(-1)});
  result.points = batch.points.expand_symint(shape);
  return result;
}

}  // namespace

Metric metric_named(std::string_view name) {
  if (name == "euclidean") return Metric::kEuclidean;
  if (name == "manhattan") return Metric::kManhattan;
  if (name == "cosine") return Metric::kCosine;
  TORCH_CHECK_VALUE(name == "precomputed",
                    "metric must be 'euclidean', 'manhattan', 'cosine' or, for a diagram, "
                    "'precomputed', but got '",
                    name, "'");
  return Metric::kPrecomputed;
}

void refuse_precomputed(Metric metric) {
  TORCH_CHECK_VALUE(metric != Metric::kPrecomputed,
                    "metric must be 'euclidean', 'manhattan' or 'cosine', but got 'precomputed', "
                    "which only the diagrams take");
}

c10::SymIntArrayRef leading_shape(const Tensor& points, int64_t axes) {
  return points.sym_sizes().slice(0, points.dim() - axes);
}

CloudBatch CloudBatch::of(const char* name, const Tensor& points, Metric metric,
                          const char* lengths_name, const OptionalTensor& lengths) {
  if (metric == Metric::kPrecomputed) {
    TORCH_CHECK_VALUE(points.dim() >= 2 && points.sym_size(-1) == points.sym_size(-2), name,
                      " must be square matrices of distances, [..., n, n], for "
                      "metric='precomputed', but got ",
                      points.sym_sizes());
  } else {
    TORCH_CHECK_VALUE(points.dim() >= 2 && points.sym_size(-1) > 0, name,
                      " must have shape [..., n, d] with d at least 1, but got ",
                      points.sym_sizes());
  }
  TORCH_CHECK_VALUE(points.sym_size(-2) <= kMaxCloudSize, name, " must have at most ",
                    kMaxCloudSize, " points in a cloud, but got ", points.sym_size(-2));
  CloudBatch batch{points.to(working_type(name, points)), std::nullopt};
  if (lengths) {
    TORCH_CHECK_VALUE(lengths->sym_sizes() == leading_shape(points, 2), lengths_name,
                      " must have shape ", leading_shape(points, 2), ", one per cloud of ", name,
                      ", but got ", lengths->sym_sizes());
    TORCH_CHECK_TYPE(lengths->scalar_type() != at::kBool, lengths_name,
                     " must be integers, but got dtype bool");
    batch.lengths = working_indices(lengths_name, *lengths, lengths->dim(), "", points.device());
  }
  return batch;
}

Tensor CloudBatch::without_padding(const Tensor& values) const {
  if (!lengths) return values;
  const Tensor real =
      at::arange(points.sym_size(-2), lengths->options()).lt(lengths->unsqueeze(-1));
  return at::where(real, values, 0);
}

CloudBatch CloudBatch::prepared(at::ScalarType type, Metric metric) const {
  const Tensor typed = points.to(type);
  return {metric == Metric::kCosine ? directions(typed) : typed, lengths};
}

std::pair<CloudBatch, CloudBatch> prepare_pair(const char* first_name, const CloudBatch& first,
                                               const char* second_name, const CloudBatch& second,
                                               Metric metric) {
  if (&first == &second) {
    const CloudBatch both = first.prepared(first.points.scalar_type(), metric);
    return {both, both};
  }
  check_same_device(second_name, second.points, first_name, first.points);
  const auto shape = common_shape(leading_shape(first.points, 2), leading_shape(second.points, 2));
  TORCH_CHECK_VALUE(shape && first.points.sym_size(-1) == second.points.sym_size(-1), second_name,
                    " must have the ", first.points.sym_size(-1), " channels of ", first_name,
                    " and leading axes that broadcast with its shape ", first.points.sym_sizes(),
                    ", but got ", second.points.sym_sizes());
  const auto type = at::promoteTypes(first.points.scalar_type(), second.points.scalar_type());
  return {expanded(first.prepared(type, metric), *shape),
          expanded(second.prepared(type, metric), *shape)};
}

}  // namespace toporeg::ops
