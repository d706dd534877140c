#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/mse_loss.h>
#include <ATen/ops/scalar_tensor.h>
#include <toporeg/losses.h>
#include <torch/library.h>

#include "math/filtration.h"
#include "ops/checks.h"
#include "ops/clouds.h"
#include "ops/fused_loss.h"

namespace toporeg::ops {
namespace {

Tensor density_of(const Tensor& features, const Tensor& labels, const Tensor& length,
                  std::optional<int64_t> sub_batch_size, int64_t ignore_index,
                  Reduction reduction) {
  const Tensor rows = working_rows("features", features);
  const Tensor classes = working_labels(labels, rows);
  check_batch_size(rows.sym_size(0), sub_batch_size);
  const bool mean = reduction == Reduction::kMean;
  const int64_t run = sub_batch_size.value_or(0);
  return FusedLoss<plain::density>::of(
      rows, {{classes, length}, {run, ignore_index, int64_t{mean}}}, [&](bool with_gradient) {
        return call_backend<density_outputs>("toporeg::_density", rows, classes, length, run,
                                             ignore_index, mean, with_gradient);
      });
}

Tensor density_op(const Tensor& features, const Tensor& labels, const Tensor& length,
                  std::optional<int64_t> sub_batch_size, int64_t ignore_index,
                  std::string_view reduction) {
  return density_of(features, labels, length, sub_batch_size, ignore_index,
                    reduction_named(reduction));
}

/// ATen's norm has a NaN second derivative at zero, and the plain formula takes many more steps.
struct NormFunction : torch::autograd::Function<NormFunction> {
  static Tensor forward(AutogradContext* context, const Tensor& rows) {
    Tensor norms = at::linalg_vector_norm(rows, 2, -1);
    context->save_for_backward({rows, norms});
    return norms;
  }

  static variable_list backward(AutogradContext* context, const variable_list& by_outputs) {
    const variable_list saved = context->get_saved_variables();
    const Tensor strengths = by_outputs[0].div(saved[1]).masked_fill(saved[1].logical_not(), 0);
    return differentiable(
        {saved[0].mul(strengths.unsqueeze(-1)).detach()}, {saved[0]}, by_outputs[0],
        [](const variable_list& x) { return plain::lengths(x[0], Metric::kEuclidean); });
  }
};

/// The lengths of the edges from `ends[0]` to `ends[1]`, which count through all clouds' points.
Tensor edge_lengths(const Tensor& points, const std::vector<Tensor>& ends) {
  const Tensor rows = points.flatten(0, -2);
  return NormFunction::apply(rows.index_select(0, ends[0]).sub(rows.index_select(0, ends[1])));
}

/// The spanning trees of both, as `edge_lengths` takes them. A loop stands in for "no edge".
std::vector<Tensor> tree_edges(const Tensor& x, const Tensor& z) {
  const auto killers = [](const Tensor& points) {
    return std::get<1>(call_backend<rips_outputs>(
        "toporeg::_rips", points, OptionalTensor(), OptionalTensor(),
        static_cast<int64_t>(Metric::kEuclidean), static_cast<int64_t>(math::Filtration::kPlain)));
  };
  Tensor ends = at::cat({killers(x), killers(z)}, -2).clamp_min(0);
  if (z.dim() > 2) {
    ends = ends.flatten(0, -3);
    ends =
        ends.add(at::arange(ends.sym_size(0), ends.options()).mul(z.sym_size(-2)).view({-1, 1, 1}));
  }
  return ends.flatten(0, -2).unbind(1);
}

}  // namespace

std::tuple<Tensor, Tensor> density_outputs(const Tensor& features, const Tensor& /*labels*/,
                                           const Tensor& /*length*/, int64_t /*sub_batch_size*/,
                                           int64_t /*ignore_index*/, bool /*mean*/,
                                           bool with_gradient) {
  const at::TensorOptions options = features.options();
  return {at::empty({}, options), with_gradient ? at::empty_symint(features.sym_sizes(), options)
                                                : at::empty({0}, options)};
}

TORCH_LIBRARY_FRAGMENT(toporeg, library) {
  const std::vector tags{at::Tag::pt2_compliant_tag};
  library.def(
      "density_loss(Tensor features, Tensor labels, Tensor length, int? sub_batch_size, "
      "int ignore_index, str reduction) -> Tensor",
      density_op, tags);
  library.def("signature_loss(Tensor x, Tensor z) -> Tensor", signature_loss, tags);
  library.def(
      "_density(Tensor features, Tensor labels, Tensor length, int sub_batch_size, "
      "int ignore_index, bool mean, bool with_gradient) -> (Tensor, Tensor)",
      tags);
  library.impl("_density", c10::DispatchKey::Meta, density_outputs);
}

}  // namespace toporeg::ops

namespace toporeg {

at::Tensor density_loss(const at::Tensor& features, const at::Tensor& labels,
                        const DensityOptions& options, std::optional<int64_t> sub_batch_size) {
  return ops::density_of(features, labels, at::scalar_tensor(options.length, at::kDouble),
                         sub_batch_size, options.ignore_index, options.reduction);
}

at::Tensor signature_loss(const at::Tensor& x, const at::Tensor& z) {
  const at::Tensor codes = ops::CloudBatch::of("z", z, Metric::kEuclidean).points;
  const int64_t axes = z.dim() - 1;
  TORCH_CHECK_VALUE(x.dim() > axes && x.sym_sizes().slice(0, axes) == ops::leading_shape(z, 1),
                    "x must have shape ", ops::leading_shape(z, 1),
                    ", as z has, followed by at least one more axis, but got ", x.sym_sizes());
  ops::check_same_device("x", x, "z", z);
  const at::Tensor inputs = ops::CloudBatch::of("x", x.flatten(axes), Metric::kEuclidean).points;
  const std::vector<at::Tensor> ends = ops::tree_edges(inputs, codes);
  const at::ScalarType type = at::promoteTypes(inputs.scalar_type(), codes.scalar_type());
  return at::mse_loss(ops::edge_lengths(codes, ends).to(type),
                      ops::edge_lengths(inputs, ends).to(type), at::Reduction::Sum)
      .div(2);
}

}  // namespace toporeg
