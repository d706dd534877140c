#include <ATen/ops/empty.h>
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/softplus.h>
#include <ATen/ops/zeros.h>
#include <toporeg/distances.h>
#include <toporeg/separation.h>
#include <torch/library.h>

#include "ops/autograd.h"
#include "ops/checks.h"
#include "ops/clouds.h"
#include "ops/plain.h"
#include "views.h"

namespace toporeg::ops {
namespace {

struct DtmFunction : torch::autograd::Function<DtmFunction> {
  static Tensor forward(AutogradContext* context, const Tensor& queries, const Tensor& samples,
                        const OptionalTensor& query_lengths, const OptionalTensor& lengths,
                        int64_t metric, const Tensor& mass, double power, bool with_notes) {
    auto [values, notes] = call_backend<dtm_outputs>(
        "toporeg::_dtm", queries, samples, query_lengths, lengths, metric, mass, power, with_notes);
    context->save_for_backward({queries, samples, query_lengths.value_or(Tensor()),
                                lengths.value_or(Tensor()), notes, mass});
    context->saved_data["metric"] = metric;
    context->saved_data["power"] = power;
    return values;
  }

  static variable_list backward(AutogradContext* context, const variable_list& by_outputs) {
    const variable_list saved = context->get_saved_variables();
    const int64_t metric = context->saved_data["metric"].toInt();
    const double power = context->saved_data["power"].toDouble();
    auto [by_queries, by_samples] = call_backend<dtm_backward_outputs>(
        "toporeg::_dtm_backward", by_outputs[0], saved[4], saved[0], saved[1], if_defined(saved[2]),
        if_defined(saved[3]), metric, saved[5], power);
    variable_list by_inputs = differentiable(
        {by_queries, by_samples}, {saved[0], saved[1]}, by_outputs[0], [&](const variable_list& x) {
          return plain::dtm(x[0], x[1], if_defined(saved[2]), if_defined(saved[3]),
                            static_cast<Metric>(metric), read_mass(saved[5]), power);
        });
    by_inputs.resize(8);
    return by_inputs;
  }
};

/// True of a tensor and its detached self, which is what activation checkpointing hands over.
bool is_same_view(const Tensor& a, const Tensor& b) {
  return a.is_same(b) || (a.has_storage() && b.has_storage() && a.is_alias_of(b) &&
                          a.sym_storage_offset() == b.sym_storage_offset() &&
                          a.sym_sizes() == b.sym_sizes() && a.sym_strides() == b.sym_strides());
}

/// `name` is that of the samples.
Tensor dtm_among(const Tensor& queries, const char* name, const Tensor& samples, const Tensor& mass,
                 const DtmOptions& options) {
  refuse_precomputed(options.metric);
  TORCH_CHECK_VALUE(options.power >= 1 && std::isfinite(options.power),
                    "power must be at least 1 and finite, but got ", options.power);
  const auto among = CloudBatch::of(name, samples, options.metric, "lengths", options.lengths);
  const bool is_one_cloud = queries.is_same(samples) && !options.query_lengths;
  const bool shares_lengths =
      options.lengths && !options.query_lengths && is_same_view(queries, samples);
  const CloudBatch asked =
      is_one_cloud ? among
                   : CloudBatch::of("queries", queries, options.metric, "query_lengths",
                                    shares_lengths ? options.lengths : options.query_lengths);
  TORCH_CHECK_VALUE(samples.sym_size(-2) > 0 || queries.sym_size(-2) == 0, name,
                    " must have at least one row, but got shape ", samples.sym_sizes());
  const auto [from, to] =
      prepare_pair("queries", is_one_cloud ? among : asked, name, among, options.metric);
  const bool with_notes =
      at::GradMode::is_enabled() && (queries.requires_grad() || samples.requires_grad());
  return DtmFunction::apply(from.points, to.points, from.lengths, to.lengths,
                            static_cast<int64_t>(options.metric), mass, options.power, with_notes);
}

Tensor dtm_op(const Tensor& queries, const Tensor& samples, const Tensor& mass, double power,
              const OptionalTensor& lengths, const OptionalTensor& query_lengths,
              std::string_view metric) {
  return dtm_among(queries, "samples", samples, mass,
                   {power, lengths, query_lengths, metric_named(metric)});
}

Tensor weights_op(const Tensor& queries, const Tensor& near, const Tensor& far, const Tensor& mass,
                  const Tensor& temperature) {
  if (!is_traced(temperature)) check_temperature(temperature.item<double>());
  const Tensor gap =
      dtm_among(queries, "near", near, mass, {}).sub(dtm_among(queries, "far", far, mass, {}));
  // Past this threshold softplus is the identity to the last bit of a float64.
  return at::softplus(gap.div(temperature), /*beta=*/1, /*threshold=*/40);
}

}  // namespace

std::tuple<Tensor, Tensor> dtm_outputs(const Tensor& queries, const Tensor& /*samples*/,
                                       const OptionalTensor& /*query_lengths*/,
                                       const OptionalTensor& /*lengths*/, int64_t /*metric*/,
                                       const Tensor& /*mass*/, double /*power*/, bool with_notes) {
  Tensor values = at::empty_symint(leading_shape(queries, 1), queries.options());
  const c10::SymInt notes =
      queries.sym_numel() + values.sym_numel() * DtmProblem<float>::kSpareNotes;
  const c10::SymInt bytes = with_notes ? notes * queries.element_size() : 0;
  return {std::move(values), at::empty_symint({bytes}, queries.options().dtype(at::kByte))};
}

std::tuple<Tensor, Tensor> dtm_backward_outputs(const Tensor& /*by_values*/,
                                                const Tensor& /*notes*/, const Tensor& queries,
                                                const Tensor& samples,
                                                const OptionalTensor& /*query_lengths*/,
                                                const OptionalTensor& /*lengths*/,
                                                int64_t /*metric*/, const Tensor& /*mass*/,
                                                double /*power*/) {
  return {at::zeros_symint(queries.sym_sizes(), queries.options()),
          at::zeros_symint(samples.sym_sizes(), samples.options())};
}

TORCH_LIBRARY_FRAGMENT(toporeg, library) {
  const std::vector tags{at::Tag::pt2_compliant_tag};
  library.def(
      "dtm(Tensor queries, Tensor samples, Tensor mass, float power, Tensor? lengths, "
      "Tensor? query_lengths, str metric) -> Tensor",
      dtm_op, tags);
  library.def(
      "separation_weights(Tensor queries, Tensor near, Tensor far, Tensor mass, Tensor "
      "temperature) "
      "-> Tensor",
      weights_op, tags);
  library.def(
      "_dtm(Tensor queries, Tensor samples, Tensor? query_lengths, Tensor? lengths, int metric, "
      "Tensor mass, float power, bool with_notes) -> (Tensor, Tensor)",
      tags);
  library.def(
      "_dtm_backward(Tensor by_values, Tensor notes, Tensor queries, Tensor samples, "
      "Tensor? query_lengths, Tensor? lengths, int metric, Tensor mass, float power) "
      "-> (Tensor, Tensor)",
      tags);
  library.impl("_dtm", c10::DispatchKey::Meta, dtm_outputs);
  library.impl("_dtm_backward", c10::DispatchKey::Meta, dtm_backward_outputs);
}

}  // namespace toporeg::ops

namespace toporeg {

at::Tensor dtm(const at::Tensor& queries, const at::Tensor& samples, double mass,
               const DtmOptions& options) {
  return ops::dtm_among(queries, "samples", samples, at::scalar_tensor(mass, at::kDouble), options);
}

at::Tensor separation_weights(const at::Tensor& queries, const at::Tensor& near,
                              const at::Tensor& far, double mass, double temperature) {
  return ops::weights_op(queries, near, far, at::scalar_tensor(mass, at::kDouble),
                         at::scalar_tensor(temperature, at::kDouble));
}

}  // namespace toporeg
