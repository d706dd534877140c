#include "ops/boundary.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/linspace.h>
#include <ATen/ops/meshgrid.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros.h>
#include <torch/library.h>

#include <unordered_map>

#include "ops/autograd.h"
#include "ops/checks.h"
#include "ops/fields.h"
#include "ops/neighbours.h"
#include "views.h"

namespace toporeg::ops {
namespace {

/// Takes the `free` most robust of `pieces` [..., n] away. A vertex may stand for several.
Tensor without_most_robust(const Tensor& pieces, const Tensor& scores, int64_t free) {
  const Tensor robustness = at::where(pieces.gt(0), scores.abs(), -1);
  const Tensor top = std::get<1>(robustness.topk_symint(scores.sym_size(-1).min(free)));
  const Tensor own = pieces.gather(-1, top);
  const Tensor left = own.cumsum(-1).sub(free).clamp_min(0).minimum(own);
  return pieces.scatter(-1, top, left);
}

/// How often each vertex's squared score counts in the loss.
Tensor weights_of(const FieldBatch& batch, int64_t keep) {
  check_positive("keep", keep);
  const Tensor scores = batch.values.detach();
  Tensor pieces =
      call_backend<boundary_outputs>("toporeg::_boundary", scores, batch.edges, batch.ndim);
  if (keep == 1) return pieces;
  return without_most_robust(pieces.flatten(-batch.ndim), scores.flatten(-batch.ndim), keep - 1)
      .view_symint(scores.sym_sizes());
}

/// In this order, a huge score without weight cannot overflow.
Tensor weighted_squares(const Tensor& weights, const Tensor& scores) {
  return weights.mul(scores).mul(scores).sum();
}

Tensor boundary_op(const Tensor& values, const OptionalTensor& edges, int64_t keep,
                   std::optional<int64_t> ndim) {
  return boundary_loss(values, edges, {keep, ndim});
}

/// [classes, n]: by how much the best other class beats each. A binary score is its own margin.
Tensor margins(const Tensor& outputs, c10::SymInt rows) {
  TORCH_CHECK_VALUE((outputs.dim() == 1 || (outputs.dim() == 2 && outputs.sym_size(1) > 0)) &&
                        outputs.sym_size(0) == rows,
                    "the model must give a score for each row, or one for each class: the shape [",
                    rows, "] or [", rows, ", classes], but got ", outputs.sym_sizes());
  const Tensor scores = outputs.to(working_type("the model's scores", outputs));
  if (scores.dim() == 1 || scores.sym_size(1) == 1) {
    return scores.reshape_symint({1, std::move(rows)});
  }
  const std::vector<Tensor> classes = scores.t().contiguous().unbind();
  // The best of the classes before each, and then of those after it as well.
  std::vector<Tensor> others(classes.size());
  const auto best_of = [](const Tensor& a, const Tensor& b) {
    return a.defined() ? a.maximum(b) : b;
  };
  for (size_t k = 1; k < classes.size(); ++k) others[k] = best_of(others[k - 1], classes[k - 1]);
  Tensor later;
  for (size_t k = classes.size() - 1; k > 0; --k) {
    later = best_of(later, classes[k]);
    others[k - 1] = best_of(others[k - 1], later);
  }
  return at::stack(others).sub(scores.t());
}

Tensor grid_over(const Tensor& points, int64_t resolution) {
  const auto [least, most] = points.to(at::kDouble).cpu().aminmax(0);
  std::vector<Tensor> axes;
  axes.reserve(points.size(1));
  for (int64_t axis = 0; axis < points.size(1); ++axis) {
    axes.push_back(at::linspace(least[axis].item(), most[axis].item(), resolution, at::kDouble));
  }
  return at::stack(at::meshgrid(axes, "ij"), -1).flatten(0, -2).to(points.options());
}

/// For each of the contiguous `rows`, the first that equals it.
Tensor first_copies(const Tensor& rows) {
  const size_t bytes = rows.size(1) * rows.element_size();
  const auto* row = static_cast<const char*>(rows.const_data_ptr());
  std::unordered_map<std::string_view, int64_t> seen;
  std::vector<int64_t> firsts(rows.size(0));
  for (int64_t i = 0; i < rows.size(0); ++i, row += bytes) {
    firsts[i] = seen.try_emplace({row, bytes}, i).first->second;
  }
  return at::tensor(firsts);
}

/// Copies of a row would use up its neighbours, so they only hang on the first. The search runs on
/// the CPU whatever the device, where a tree makes it fast in a few dimensions.
Tensor neighbour_edges(const Tensor& points, int64_t neighbours) {
  const int64_t count = points.size(0);
  const Tensor rows =  // Adding zero makes −0 a copy of 0.
      points.reshape({count, -1}).to(at::kCPU, working_type("points", points)).add(0).contiguous();
  const Tensor own = at::arange(count);
  const Tensor firsts = first_copies(rows);
  const Tensor distinct = own.masked_select(firsts.eq(own));
  const Tensor found = distinct.take(
      nearest_rows(rows.index_select(0, distinct), std::min(neighbours, distinct.size(0) - 1) + 1));
  const Tensor from = at::cat({distinct.unsqueeze(1).expand_as(found).flatten(), own});
  const Tensor to = at::cat({found.flatten(), firsts});
  return at::stack({from, to}).masked_select(from.ne(to)).view({2, -1}).to(points.device());
}

}  // namespace

Tensor boundary_outputs(const Tensor& scores, const OptionalTensor& /*edges*/, int64_t /*ndim*/) {
  return at::empty_symint(scores.sym_sizes(), scores.options());
}

std::tuple<Tensor, OptionalTensor, std::vector<int64_t>> boundary_domain(
    const Tensor& points, const TopoBoundaryOptions& options) {
  TORCH_CHECK_VALUE(points.dim() >= 2 && points.numel() > 0,
                    "points must have shape [N, ...] with at least one row and one feature, ",
                    "but got ", points.sizes());
  working_type("points", points);
  TORCH_CHECK_VALUE(points.isfinite().all().item<bool>(),
                    "points must be finite, but hold NaN or infinity");
  check_positive("keep", options.keep);
  check_positive("neighbours", options.neighbours);
  check_positive("batch_size", options.batch_size);
  const int64_t features = points.size(1);
  const bool is_flat = points.dim() == 2 && features <= 2;
  if (options.domain == Domain::kGraph || (options.domain == Domain::kAuto && !is_flat)) {
    const Tensor vertices = points.detach().clone();
    return {vertices, neighbour_edges(vertices, options.neighbours), {points.size(0)}};
  }
  TORCH_CHECK_VALUE(points.dim() == 2 && features <= math::kGridAxes,
                    "points must have shape [N, d] with d at most 3 for a grid, but got ",
                    points.sizes(), "; use a graph");
  const int64_t resolution = options.resolution.value_or(is_flat ? 300 : 45);
  constexpr int64_t kMaxVertices = 1 << 26;
  TORCH_CHECK_VALUE(resolution >= 2 && std::pow(resolution, features) <= kMaxVertices,
                    "resolution must be at least 2 and give at most ", kMaxVertices,
                    " vertices, but got ", resolution);
  return {grid_over(points.detach(), resolution), std::nullopt,
          std::vector<int64_t>(features, resolution)};
}

std::tuple<Tensor, Tensor> critical_vertices(const Tensor& scores, const OptionalTensor& edges,
                                             at::IntArrayRef shape, int64_t keep) {
  const Tensor fields = margins(scores.detach(), c10::multiply_integers(shape)).unflatten(1, shape);
  const Tensor weights =
      weights_of(FieldBatch::of(fields, edges, std::ssize(shape)), keep).flatten(1);
  Tensor critical = (weights.size(0) == 1 ? weights[0] : weights.sum(0)).nonzero().squeeze(1);
  // So that a zero still reaches every parameter, as data-parallel training expects.
  if (critical.numel() == 0) critical = at::zeros({1}, critical.options());
  return {critical, weights.index_select(1, critical)};
}

Tensor critical_loss(const Tensor& scores, const Tensor& weights) {
  const Tensor own = margins(scores, weights.size(1));
  TORCH_CHECK_VALUE(own.size(0) == weights.size(0), "scores must have the model's ", own.size(0),
                    " columns, but got ", weights.size(0));
  return weighted_squares(weights.to(own.options()), own);
}

TORCH_LIBRARY_FRAGMENT(toporeg, library) {
  const std::vector tags{at::Tag::pt2_compliant_tag};
  library.def("boundary_loss(Tensor values, Tensor? edges, int keep, int? ndim) -> Tensor",
              boundary_op, tags);
  library.def("class_margins(Tensor scores, SymInt rows) -> Tensor", margins, tags);
  library.def("_boundary(Tensor scores, Tensor? edges, int ndim) -> Tensor", tags);
  library.impl("_boundary", c10::DispatchKey::Meta, boundary_outputs);
}

}  // namespace toporeg::ops

at::Tensor toporeg::boundary_loss(const at::Tensor& values, const std::optional<at::Tensor>& edges,
                                  const BoundaryOptions& options) {
  TORCH_CHECK_VALUE(edges || options.ndim || (values.dim() >= 1 && values.dim() <= math::kGridAxes),
                    "values must be a grid of 1 to 3 axes, but got the shape ", values.sym_sizes(),
                    "; for a batch of grids, give ndim");
  const auto batch =
      ops::FieldBatch::of(values, edges, options.ndim.value_or(edges ? 1 : values.dim()));
  return ops::weighted_squares(ops::weights_of(batch, options.keep), batch.values);
}
