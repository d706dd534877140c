#include <ATen/ops/empty.h>
#include <toporeg/distances.h>
#include <torch/library.h>

#include "ops/autograd.h"
#include "ops/clouds.h"
#include "ops/plain.h"

namespace toporeg::ops {
namespace {

struct DistancesFunction : torch::autograd::Function<DistancesFunction> {
  static Tensor forward(AutogradContext* context, const Tensor& a, const Tensor& b,
                        int64_t metric) {
    Tensor distances = call_backend<distances_outputs>("toporeg::_distances", a, b, metric);
    context->save_for_backward({distances, a, b});
    context->saved_data["metric"] = metric;
    context->saved_data["is_one_cloud"] = a.is_same(b);
    return distances;
  }

  static variable_list backward(AutogradContext* context, const variable_list& by_outputs) {
    const variable_list saved = context->get_saved_variables();
    const int64_t metric = context->saved_data["metric"].toInt();
    const bool is_one_cloud = context->saved_data["is_one_cloud"].toBool();
    const auto gradient = [&](Side side) {
      return call_backend<distances_backward_outputs>("toporeg::_distances_backward", by_outputs[0],
                                                      saved[0], saved[1], saved[2], metric,
                                                      static_cast<int64_t>(side));
    };
    variable_list by_inputs(3);
    if (context->needs_input_grad(0)) {
      by_inputs[0] = gradient(is_one_cloud ? Side::kBoth : Side::kQueries);
    }
    if (context->needs_input_grad(1) && !is_one_cloud) by_inputs[1] = gradient(Side::kSamples);
    return differentiable(
        by_inputs, {saved[1], saved[2]}, by_outputs[0], [&](const variable_list& x) {
          return plain::distances(x[0], x[is_one_cloud ? 0 : 1], static_cast<Metric>(metric));
        });
  }
};

struct DirectionsFunction : torch::autograd::Function<DirectionsFunction> {
  static Tensor forward(AutogradContext* context, const Tensor& points) {
    context->save_for_backward({points});
    return call_backend<directions_outputs>("toporeg::_directions", points);
  }

  static variable_list backward(AutogradContext* context, const variable_list& by_outputs) {
    const Tensor points = context->get_saved_variables()[0];
    const Tensor gradient = call_backend<directions_backward_outputs>(
        "toporeg::_directions_backward", by_outputs[0], points);
    return differentiable({gradient}, {points}, by_outputs[0],
                          [](const variable_list& x) { return plain::directions(x[0]); });
  }
};

Tensor distances_op(const Tensor& a, const OptionalTensor& b, std::string_view metric) {
  return pairwise_distances(a, b, metric_named(metric));
}

}  // namespace

Tensor directions(const Tensor& points) { return DirectionsFunction::apply(points); }

Tensor directions_outputs(const Tensor& points) {
  c10::SymDimVector shape(points.sym_sizes());
  shape.back() += 1;
  return at::empty_symint(shape, points.options());
}

Tensor directions_backward_outputs(const Tensor& /*by_directions*/, const Tensor& points) {
  return at::empty_symint(points.sym_sizes(), points.options());
}

Tensor distances_outputs(const Tensor& queries, const Tensor& samples, int64_t /*metric*/) {
  c10::SymDimVector shape(queries.sym_sizes());
  shape.back() = samples.sym_size(-2);
  return at::empty_symint(shape, queries.options());
}

Tensor distances_backward_outputs(const Tensor& /*by_distances*/, const Tensor& /*distances*/,
                                  const Tensor& queries, const Tensor& samples, int64_t /*metric*/,
                                  int64_t side) {
  const Tensor& points = static_cast<Side>(side) == Side::kSamples ? samples : queries;
  return at::empty_symint(points.sym_sizes(), points.options());
}

TORCH_LIBRARY_FRAGMENT(toporeg, library) {
  const std::vector tags{at::Tag::pt2_compliant_tag};
  library.def("pairwise_distances(Tensor a, Tensor? b, str metric) -> Tensor", distances_op, tags);
  library.def("_directions(Tensor points) -> Tensor", tags);
  library.def("_directions_backward(Tensor by_directions, Tensor points) -> Tensor", tags);
  library.def("_distances(Tensor queries, Tensor samples, int metric) -> Tensor", tags);
  library.def(
      "_distances_backward(Tensor by_distances, Tensor distances, Tensor queries, Tensor samples, "
      "int metric, int side) -> Tensor",
      tags);
  library.impl("_directions", c10::DispatchKey::Meta, directions_outputs);
  library.impl("_directions_backward", c10::DispatchKey::Meta, directions_backward_outputs);
  library.impl("_distances", c10::DispatchKey::Meta, distances_outputs);
  library.impl("_distances_backward", c10::DispatchKey::Meta, distances_backward_outputs);
}

}  // namespace toporeg::ops

namespace toporeg {

at::Tensor pairwise_distances(const at::Tensor& a, const std::optional<at::Tensor>& b,
                              Metric metric) {
  ops::refuse_precomputed(metric);
  const auto first = ops::CloudBatch::of("a", a, metric);
  const bool is_one_cloud = !b || b->is_same(a);
  const auto second = is_one_cloud ? first : ops::CloudBatch::of("b", *b, metric);
  const auto [rows, columns] = prepare_pair("a", first, "b", is_one_cloud ? first : second, metric);
  return ops::DistancesFunction::apply(rows.points, columns.points, static_cast<int64_t>(metric));
}

}  // namespace toporeg
