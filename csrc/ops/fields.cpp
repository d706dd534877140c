#include "ops/fields.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros_like.h>
#include <toporeg/diagram.h>
#include <torch/library.h>

#include "ops/autograd.h"
#include "ops/checks.h"
#include "ops/clouds.h"
#include "views.h"

namespace toporeg::ops {
namespace {

struct SublevelFunction : torch::autograd::Function<SublevelFunction> {
  static variable_list forward(AutogradContext* context, const Tensor& values,
                               const OptionalTensor& edges, int64_t ndim, int64_t connectivity) {
    auto [births, deaths, killers, finite] =
        call_backend<sublevel_outputs>("toporeg::_sublevel", values, edges, ndim, connectivity);
    context->save_for_backward({killers, finite});
    context->set_materialize_grads(false);
    return {births, deaths, killers, finite};
  }

  /// A death is the value of its killer.
  static variable_list backward(AutogradContext* context, const variable_list& by_outputs) {
    const Tensor& by_births = by_outputs[0];
    const Tensor& by_deaths = by_outputs[1];
    if (!by_deaths.defined()) return {by_births, {}, {}, {}};
    const variable_list saved = context->get_saved_variables();
    const Tensor killers = saved[0].squeeze(-1);
    const auto flat = [&](const Tensor& field) { return field.flatten(killers.dim() - 1); };
    const Tensor own = by_births.defined() ? by_births : at::zeros_like(by_deaths);
    const Tensor total = flat(own).scatter_add(-1, killers.clamp_min(0).to(at::kLong),
                                               flat(at::where(saved[1], by_deaths, 0)));
    return {total.view_symint(own.sym_sizes()), {}, {}, {}};
  }
};

Connectivity connectivity_named(std::string_view name) {
  if (name == "axis") return Connectivity::kAxis;
  if (name == "full") return Connectivity::kFull;
  TORCH_CHECK_VALUE(name == "freudenthal",
                    "connectivity must be 'freudenthal', 'axis' or 'full', but got '", name, "'");
  return Connectivity::kFreudenthal;
}

Diagram sublevel_diagram(const Tensor& values, const OptionalTensor& edges,
                         const GridOptions& options) {
  const FieldBatch batch = FieldBatch::of(values, edges, options.ndim);
  const variable_list outputs = SublevelFunction::apply(batch.values, batch.edges, batch.ndim,
                                                        static_cast<int64_t>(options.connectivity));
  return {outputs[0], outputs[1], outputs[2], outputs[3]};
}

SublevelOutputs sublevel_op(const Tensor& values, const OptionalTensor& edges, int64_t ndim,
                            std::string_view connectivity) {
  const Diagram diagram = sublevel_diagram(values, edges, {ndim, connectivity_named(connectivity)});
  return {diagram.births, diagram.deaths, diagram.killers, diagram.finite};
}

c10::SymInt vertices_of(const Tensor& values, int64_t ndim) {
  c10::SymInt count = 1;
  for (int64_t axis = -ndim; axis < 0; ++axis) count *= values.sym_size(axis);
  return count;
}

}  // namespace

FieldBatch FieldBatch::of(const Tensor& values, const OptionalTensor& edges, int64_t ndim) {
  TORCH_CHECK_VALUE(!edges || ndim == 1, "ndim must be 1 on a graph, but got ", ndim);
  TORCH_CHECK_VALUE(ndim >= 1 && ndim <= math::kGridAxes, "ndim must be 1, 2 or 3, but got ", ndim);
  TORCH_CHECK_VALUE(values.dim() >= ndim, "values must have at least ", ndim,
                    edges ? " axis, with a value per vertex" : " axes, as ndim says",
                    ", but got the shape ", values.sym_sizes());
  const c10::SymInt vertices = vertices_of(values, ndim);
  TORCH_CHECK_VALUE(vertices <= kMaxFieldSize, "values must have at most ", kMaxFieldSize,
                    " vertices in a grid or graph, but got ", vertices);
  FieldBatch batch{values.to(working_type("values", values)), std::nullopt, ndim};
  if (!edges) return batch;
  TORCH_CHECK_VALUE(edges->dim() == 2 && edges->sym_size(0) == 2,
                    "edges must have shape [2, E], a column for each edge, but got ",
                    edges->sym_sizes());
  TORCH_CHECK_TYPE(edges->scalar_type() != at::kBool, "edges must be integers, but got dtype bool");
  TORCH_CHECK_VALUE(edges->sym_size(1) <= kMaxFieldSize, "edges must have at most ", kMaxFieldSize,
                    " columns, but got ", edges->sym_size(1));
  TORCH_CHECK_VALUE(vertices > 0 || edges->sym_size(1) == 0,
                    "edges must be empty if there are no vertices, but got ", edges->sym_sizes());
  // On a GPU a column of values, [V, 1], would otherwise end in a device-side assertion.
  TORCH_CHECK_VALUE(values.dim() == 1 || vertices != 1 || edges->sym_size(1) <= 1,
                    "values must have the vertices along its last axis, but got the shape ",
                    values.sym_sizes());
  batch.edges = working_indices("edges", *edges, 2, "", values.device());
  return batch;
}

SublevelOutputs sublevel_outputs(const Tensor& values, const OptionalTensor& /*edges*/,
                                 int64_t ndim, int64_t /*connectivity*/) {
  const at::TensorOptions options = values.options();
  c10::SymDimVector killers(leading_shape(values, ndim));
  killers.append({vertices_of(values, ndim), 1});
  return {at::empty_symint(values.sym_sizes(), options),
          at::empty_symint(values.sym_sizes(), options),
          at::empty_symint(killers, options.dtype(at::kInt)),
          at::empty_symint(values.sym_sizes(), options.dtype(at::kBool))};
}

TORCH_LIBRARY_FRAGMENT(toporeg, library) {
  const std::vector tags{at::Tag::pt2_compliant_tag};
  library.def(
      "sublevel_pd0(Tensor values, Tensor? edges, int ndim, str connectivity) "
      "-> (Tensor, Tensor, Tensor, Tensor)",
      sublevel_op, tags);
  library.def(
      "_sublevel(Tensor values, Tensor? edges, int ndim, int connectivity) "
      "-> (Tensor, Tensor, Tensor, Tensor)",
      tags);
  library.impl("_sublevel", c10::DispatchKey::Meta, sublevel_outputs);
}

}  // namespace toporeg::ops

namespace toporeg {

Diagram grid_pd0(const at::Tensor& values, const GridOptions& options) {
  return ops::sublevel_diagram(values, std::nullopt, options);
}

Diagram graph_pd0(const at::Tensor& values, const at::Tensor& edges) {
  return ops::sublevel_diagram(values, edges, {.ndim = 1});
}

}  // namespace toporeg
