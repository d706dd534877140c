#include <ATen/ops/empty.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros.h>
#include <toporeg/diagram.h>
#include <torch/library.h>

#include "math/filtration.h"
#include "ops/autograd.h"
#include "ops/backend.h"
#include "ops/checks.h"

namespace toporeg::ops {
namespace {

c10::SymIntArrayRef vertex_shape(const Tensor& points) {
  return points.sym_sizes().slice(0, points.dim() - 1);
}

struct RipsFunction : torch::autograd::Function<RipsFunction> {
  static variable_list forward(AutogradContext* context, const Tensor& points,
                               const OptionalTensor& weights) {
    auto [deaths, killers] = call_backend<rips_outputs>("toporeg::_rips", points, weights);
    context->save_for_backward({points, weights.value_or(Tensor()), deaths, killers});
    context->set_materialize_grads(false);
    return {deaths, killers};
  }

  static variable_list backward(AutogradContext* context, const variable_list& by_outputs) {
    const Tensor& by_deaths = by_outputs[0];
    if (!by_deaths.defined()) return {Tensor(), Tensor()};
    const variable_list saved = context->get_saved_variables();
    const OptionalTensor weights = saved[1].defined() ? OptionalTensor(saved[1]) : std::nullopt;
    auto [by_points, by_weights] = call_backend<rips_backward_outputs>(
        "toporeg::_rips_backward", by_deaths, saved[0], weights, saved[2], saved[3]);
    return {first_order_only(by_points, {by_deaths, saved[2]}),
            weights ? first_order_only(by_weights, {by_deaths, saved[2]}) : Tensor()};
  }
};

using DiagramFields = std::tuple<Tensor, Tensor, Tensor, Tensor>;

DiagramFields rips_op(const Tensor& points, const OptionalTensor& weights) {
  TORCH_CHECK_VALUE(points.dim() >= 2 && points.sym_size(-1) > 0,
                    "points must have shape [..., n, d] with d at least 1, but got ",
                    points.sym_sizes());
  at::ScalarType type = working_type("points", points);
  if (weights) {
    TORCH_CHECK_VALUE(weights->sym_sizes() == vertex_shape(points), "weights must have shape ",
                      vertex_shape(points), ", one per point, but got ", weights->sym_sizes());
    check_same_device("weights", *weights, "points", points);
    type = at::promoteTypes(type, working_type("weights", *weights));
  }
  // An edge's ends are packed into an integer as wide as its value.
  const bool fits = points.sym_size(-2) <= math::Edge<float>::kMaxVertices;
  const at::ScalarType kernel_type = fits ? type : at::kDouble;
  const variable_list outputs = RipsFunction::apply(
      points.to(kernel_type), weights ? OptionalTensor(weights->to(kernel_type)) : std::nullopt);
  const Tensor births = weights
                            ? weights->to(type, /*non_blocking=*/false, /*copy=*/true)
                            : at::zeros_symint(vertex_shape(points), points.options().dtype(type));
  return {births, outputs[0].to(type), outputs[1], outputs[1].select(-1, 0).ge(0)};
}

Tensor lifetimes(const Tensor& births, const Tensor& deaths, const Tensor& finite) {
  return at::where(finite, deaths.sub(births), 0);
}

Tensor intervals(const Tensor& births, const Tensor& deaths) {
  TORCH_CHECK_VALUE(births.dim() == 1, "intervals() needs a single diagram, but got a batch of ",
                    "shape ", births.sym_sizes(), "; index it first");
  // Written so that a NaN death stays in view.
  const Tensor kept = deaths.le(births).logical_not().nonzero().squeeze(1);
  return at::stack({births, deaths}, 1).index_select(0, kept);
}

}  // namespace

std::tuple<Tensor, Tensor> rips_outputs(const Tensor& points, const OptionalTensor& /*weights*/) {
  std::vector<c10::SymInt> ends = points.sym_sizes().vec();
  ends.back() = 2;
  return {at::empty_symint(vertex_shape(points), points.options()),
          at::empty_symint(ends, points.options().dtype(at::kLong))};
}

std::tuple<Tensor, Tensor> rips_backward_outputs(const Tensor& /*by_deaths*/, const Tensor& points,
                                                 const OptionalTensor& weights,
                                                 const Tensor& /*deaths*/,
                                                 const Tensor& /*killers*/) {
  return {at::zeros_symint(points.sym_sizes(), points.options()),
          weights ? at::zeros_symint(weights->sym_sizes(), points.options())
                  : at::empty({0}, points.options())};
}

TORCH_LIBRARY_FRAGMENT(toporeg, library) {
  const std::vector tags{at::Tag::pt2_compliant_tag};
  library.def("rips_pd0(Tensor points, Tensor? weights) -> (Tensor, Tensor, Tensor, Tensor)",
              rips_op, tags);
  library.def("lifetimes(Tensor births, Tensor deaths, Tensor finite) -> Tensor", lifetimes, tags);
  library.def("intervals(Tensor births, Tensor deaths) -> Tensor", intervals);
  library.def("_rips(Tensor points, Tensor? weights) -> (Tensor, Tensor)", tags);
  library.def(
      "_rips_backward(Tensor by_deaths, Tensor points, Tensor? weights, Tensor deaths, "
      "Tensor killers) -> (Tensor, Tensor)",
      tags);
  library.impl("_rips", c10::DispatchKey::Meta, rips_outputs);
  library.impl("_rips_backward", c10::DispatchKey::Meta, rips_backward_outputs);
}

}  // namespace toporeg::ops

namespace toporeg {

at::Tensor Diagram::lifetimes() const { return ops::lifetimes(births, deaths, finite); }

at::Tensor Diagram::intervals() const { return ops::intervals(births, deaths); }

Diagram Diagram::operator[](int64_t index) const {
  return {births[index], deaths[index], killers[index], finite[index]};
}

Diagram rips_pd0(const at::Tensor& points) {
  const auto [births, deaths, killers, finite] = ops::rips_op(points, std::nullopt);
  return {births, deaths, killers, finite};
}

Diagram weighted_rips_pd0(const at::Tensor& points, const at::Tensor& weights) {
  const auto [births, deaths, killers, finite] = ops::rips_op(points, weights);
  return {births, deaths, killers, finite};
}

}  // namespace toporeg
