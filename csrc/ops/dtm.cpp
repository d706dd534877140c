#include <ATen/ops/empty.h>
#include <ATen/ops/softplus.h>
#include <ATen/ops/zeros.h>
#include <toporeg/separation.h>
#include <torch/library.h>

#include "ops/autograd.h"
#include "ops/backend.h"
#include "ops/checks.h"

namespace toporeg::ops {
namespace {

struct DtmFunction : torch::autograd::Function<DtmFunction> {
  static Tensor forward(AutogradContext* context, const Tensor& queries, const Tensor& samples,
                        double mass) {
    context->save_for_backward({queries, samples});
    context->saved_data["mass"] = mass;
    return call_backend<dtm_outputs>("toporeg::_dtm", queries, samples, mass);
  }

  static variable_list backward(AutogradContext* context, const variable_list& by_outputs) {
    const variable_list saved = context->get_saved_variables();
    auto [by_queries, by_samples] =
        call_backend<dtm_backward_outputs>("toporeg::_dtm_backward", by_outputs[0], saved[0],
                                           saved[1], context->saved_data["mass"].toDouble());
    const variable_list sources{by_outputs[0], saved[0], saved[1]};
    return {first_order_only(by_queries, sources), first_order_only(by_samples, sources), Tensor()};
  }
};

Tensor dtm(const Tensor& queries, const char* name, const Tensor& samples, double mass) {
  const Tensor rows = working_rows(name, samples);
  TORCH_CHECK_VALUE(rows.sym_size(0) > 0 && rows.sym_size(1) == queries.sym_size(1), name,
                    " must have at least one row of the queries' ", queries.sym_size(1),
                    " channels, but got shape ", rows.sym_sizes());
  check_same_device(name, rows, "queries", queries);
  const at::ScalarType type = at::promoteTypes(queries.scalar_type(), rows.scalar_type());
  return DtmFunction::apply(queries.to(type), rows.to(type), mass);
}

}  // namespace

Tensor dtm_outputs(const Tensor& queries, const Tensor& /*samples*/, double /*mass*/) {
  return at::empty_symint({queries.sym_size(0)}, queries.options());
}

std::tuple<Tensor, Tensor> dtm_backward_outputs(const Tensor& /*by_values*/, const Tensor& queries,
                                                const Tensor& samples, double /*mass*/) {
  return {at::zeros_symint(queries.sym_sizes(), queries.options()),
          at::zeros_symint(samples.sym_sizes(), samples.options())};
}

TORCH_LIBRARY_FRAGMENT(toporeg, library) {
  const std::vector tags{at::Tag::pt2_compliant_tag};
  library.def(
      "separation_weights(Tensor queries, Tensor near, Tensor far, float mass, float temperature) "
      "-> Tensor",
      separation_weights, tags);
  library.def("_dtm(Tensor queries, Tensor samples, float mass) -> Tensor", tags);
  library.def(
      "_dtm_backward(Tensor by_values, Tensor queries, Tensor samples, float mass) "
      "-> (Tensor, Tensor)",
      tags);
  library.impl("_dtm", c10::DispatchKey::Meta, dtm_outputs);
  library.impl("_dtm_backward", c10::DispatchKey::Meta, dtm_backward_outputs);
}

}  // namespace toporeg::ops

namespace toporeg {

at::Tensor separation_weights(const at::Tensor& queries, const at::Tensor& near,
                              const at::Tensor& far, double mass, double temperature) {
  ops::check_mass(mass);
  ops::check_temperature(temperature);
  const at::Tensor rows = ops::working_rows("queries", queries);
  const at::Tensor to_near = ops::dtm(rows, "near", near, mass);
  const at::Tensor gap = to_near.sub(ops::dtm(rows, "far", far, mass));
  // Past this threshold softplus is the identity to the last bit of a float64.
  return at::softplus(gap.div(temperature), /*beta=*/1, /*threshold=*/40);
}

}  // namespace toporeg
