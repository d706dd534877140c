#include <ATen/ops/empty.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros.h>
#include <toporeg/diagram.h>
#include <torch/library.h>

#include "math/edge.h"
#include "math/filtration.h"
#include "ops/autograd.h"
#include "ops/checks.h"
#include "ops/clouds.h"
#include "ops/plain.h"

namespace toporeg::ops {
namespace {

struct RipsFunction : torch::autograd::Function<RipsFunction> {
  static variable_list forward(AutogradContext* context, const Tensor& points,
                               const OptionalTensor& weights, const OptionalTensor& lengths,
                               int64_t metric, int64_t filtration) {
    auto [deaths, killers] =
        call_backend<rips_outputs>("toporeg::_rips", points, weights, lengths, metric, filtration);
    context->save_for_backward(
        {deaths, killers, points, weights.value_or(Tensor()), lengths.value_or(Tensor())});
    context->saved_data["metric"] = metric;
    context->saved_data["filtration"] = filtration;
    context->set_materialize_grads(false);
    return {deaths, killers};
  }

  static variable_list backward(AutogradContext* context, const variable_list& by_outputs) {
    const Tensor& by_deaths = by_outputs[0];
    if (!by_deaths.defined()) return variable_list(5);
    const variable_list saved = context->get_saved_variables();
    const int64_t metric = context->saved_data["metric"].toInt();
    const int64_t filtration = context->saved_data["filtration"].toInt();
    auto [by_points, by_weights] = call_backend<rips_backward_outputs>(
        "toporeg::_rips_backward", by_deaths, saved[0], saved[1], saved[2], if_defined(saved[3]),
        if_defined(saved[4]), metric, filtration);
    variable_list by_inputs =
        differentiable({by_points, saved[3].defined() ? by_weights : Tensor()},
                       {saved[2], saved[3]}, by_deaths, [&](const variable_list& x) {
                         return plain::deaths(saved[1], x[0], x[1], static_cast<Metric>(metric),
                                              static_cast<math::Filtration>(filtration));
                       });
    by_inputs.resize(5);
    return by_inputs;
  }
};

math::Filtration weighted_filtration(double p) {
  TORCH_CHECK_VALUE(p == 1 || p == 2 || p == INFINITY, "p must be 1, 2 or inf, but got ", p);
  return p == 1 ? math::Filtration::kP1
                : (p == 2 ? math::Filtration::kP2 : math::Filtration::kPInfinity);
}

Diagram diagram_of(const Tensor& points, const OptionalTensor& weights,
                   const WeightedRipsOptions& options) {
  const auto batch = CloudBatch::of("points", points, options.metric, "lengths", options.lengths);
  const c10::SymIntArrayRef shape = leading_shape(points, 1);
  at::ScalarType type = batch.points.scalar_type();
  if (weights) {
    TORCH_CHECK_VALUE(weights->sym_sizes() == shape, "weights must have shape ", shape,
                      ", one per point, but got ", weights->sym_sizes());
    check_same_device("weights", *weights, "points", points);
    type = at::promoteTypes(type, working_type("weights", *weights));
  }
  const auto filtration = weights ? weighted_filtration(options.p) : math::Filtration::kPlain;
  // On a matrix, an edge's ends are packed into an integer as wide as its value.
  const bool fits = options.metric != Metric::kPrecomputed ||
                    points.sym_size(-2) <= math::Edge<float>::kMaxVertices;
  const at::ScalarType kernel_type = fits ? type : at::kDouble;
  const variable_list outputs = RipsFunction::apply(
      batch.prepared(kernel_type, options.metric).points,
      weights ? OptionalTensor(weights->to(kernel_type)) : std::nullopt, batch.lengths,
      static_cast<int64_t>(options.metric), static_cast<int64_t>(filtration));
  const Tensor births =
      weights ? batch.without_padding(weights->to(type, /*non_blocking=*/false, /*copy=*/true))
              : at::zeros_symint(shape, points.options().dtype(type));
  return {births, outputs[0].to(type), outputs[1], outputs[1].select(-1, 0).ge(0)};
}

std::tuple<Tensor, Tensor, Tensor, Tensor> rips_op(const Tensor& points,
                                                   const OptionalTensor& weights, double p,
                                                   const OptionalTensor& lengths,
                                                   std::string_view metric) {
  const Diagram diagram = diagram_of(points, weights, {p, lengths, metric_named(metric)});
  return {diagram.births, diagram.deaths, diagram.killers, diagram.finite};
}

Tensor lifetimes(const Tensor& births, const Tensor& deaths, const Tensor& finite) {
  return at::where(finite, deaths.sub(births), at::zeros({}, deaths.options()));
}

Tensor intervals(const Tensor& births, const Tensor& deaths) {
  const Tensor rows = at::stack({births.flatten(), deaths.flatten()}, 1);
  // Written so that a NaN death stays in view.
  return rows.index_select(0, deaths.le(births).logical_not().flatten().nonzero().squeeze(1));
}

}  // namespace

std::tuple<Tensor, Tensor> rips_outputs(const Tensor& points, const OptionalTensor& /*weights*/,
                                        const OptionalTensor& /*lengths*/, int64_t /*metric*/,
                                        int64_t /*filtration*/) {
  std::vector<c10::SymInt> ends = points.sym_sizes().vec();
  ends.back() = 2;
  return {at::empty_symint(leading_shape(points, 1), points.options()),
          at::empty_symint(ends, points.options().dtype(at::kLong))};
}

std::tuple<Tensor, Tensor> rips_backward_outputs(const Tensor& /*by_deaths*/,
                                                 const Tensor& /*deaths*/,
                                                 const Tensor& /*killers*/, const Tensor& points,
                                                 const OptionalTensor& weights,
                                                 const OptionalTensor& /*lengths*/,
                                                 int64_t /*metric*/, int64_t /*filtration*/) {
  return {at::zeros_symint(points.sym_sizes(), points.options()),
          weights ? at::zeros_symint(weights->sym_sizes(), points.options())
                  : at::empty({0}, points.options())};
}

TORCH_LIBRARY_FRAGMENT(toporeg, library) {
  const std::vector tags{at::Tag::pt2_compliant_tag};
  library.def(
      "rips_pd0(Tensor points, Tensor? weights, float p=1., Tensor? lengths=None, "
      "str metric='euclidean') -> (Tensor, Tensor, Tensor, Tensor)",
      rips_op, tags);
  library.def("lifetimes(Tensor births, Tensor deaths, Tensor finite) -> Tensor", lifetimes, tags);
  library.def("intervals(Tensor births, Tensor deaths) -> Tensor", intervals);
  library.def(
      "_rips(Tensor points, Tensor? weights, Tensor? lengths, int metric, int filtration) "
      "-> (Tensor, Tensor)",
      tags);
  library.def(
      "_rips_backward(Tensor by_deaths, Tensor deaths, Tensor killers, Tensor points, "
      "Tensor? weights, Tensor? lengths, int metric, int filtration) -> (Tensor, Tensor)",
      tags);
  library.impl("_rips", c10::DispatchKey::Meta, rips_outputs);
  library.impl("_rips_backward", c10::DispatchKey::Meta, rips_backward_outputs);
}

}  // namespace toporeg::ops

namespace toporeg {

at::Tensor Diagram::lifetimes() const { return ops::lifetimes(births, deaths, finite); }

at::Tensor Diagram::intervals() const {
  TORCH_CHECK_VALUE(killers.dim() == 2, "intervals() needs a single diagram, but got a batch of ",
                    "shape ", ops::leading_shape(killers, 2), "; index it first");
  return ops::intervals(births, deaths);
}

Diagram Diagram::operator[](int64_t index) const {
  return {births[index], deaths[index], killers[index], finite[index]};
}

Diagram rips_pd0(const at::Tensor& points, const RipsOptions& options) {
  return ops::diagram_of(points, std::nullopt,
                         {.lengths = options.lengths, .metric = options.metric});
}

Diagram weighted_rips_pd0(const at::Tensor& points, const at::Tensor& weights,
                          const WeightedRipsOptions& options) {
  return ops::diagram_of(points, weights, options);
}

}  // namespace toporeg
