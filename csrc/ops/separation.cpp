#include "ops/separation.h"

#include <ATen/ops/empty.h>
#include <torch/library.h>

#include "ops/checks.h"
#include "ops/fused_loss.h"

namespace toporeg::ops {
namespace {

void check_rules(std::optional<int64_t> channels, std::string_view reduction) {
  if (channels) check_positive("channels", *channels);
  reduction_named(reduction);
}

OptionalTensor working_table(const OptionalTensor& class_channels, at::Device device) {
  if (!class_channels) return std::nullopt;
  Tensor table = working_indices("class_channels", *class_channels, 2, "[classes, k]", device);
  TORCH_CHECK_VALUE(table.sym_size(1) > 0, "class_channels must give each class at least one ",
                    "channel, but got shape ", table.sym_sizes());
  return table;
}

void check_options(const Tensor& numbers, std::optional<int64_t> channels, bool balance,
                   std::string_view reduction) {
  read_numbers(numbers, balance);
  check_rules(channels, reduction);
}

const char* name_of(Reduction reduction) { return reduction == Reduction::kMean ? "mean" : "sum"; }

}  // namespace

SeparationOutputs separation_outputs(const Tensor& features, const Tensor& /*labels*/,
                                     const Tensor& /*numbers*/,
                                     const OptionalTensor& /*class_channels*/,
                                     at::IntArrayRef /*rules*/, bool with_gradient) {
  const at::TensorOptions options = features.options();
  return {
      at::empty({}, options), at::empty({3}, options), at::empty({}, options.dtype(at::kLong)),
      with_gradient ? at::empty_symint(features.sym_sizes(), options) : at::empty({0}, options)};
}

SeparationResult separation_op(const Tensor& features, const Tensor& labels, const Tensor& numbers,
                               const OptionalTensor& class_channels,
                               std::optional<int64_t> channels,
                               std::optional<int64_t> sub_batch_size, int64_t ignore_index,
                               bool balance, bool both_orders, std::string_view reduction,
                               int64_t rank, int64_t world_size, bool adapts) {
  const Tensor rows = working_rows("features", features);
  const Tensor classes = working_labels(labels, rows);
  const OptionalTensor table = working_table(class_channels, rows.device());
  check_rules(channels, reduction);
  check_rank({rank, world_size});
  check_batch_size(rows.sym_size(0), sub_batch_size);
  TORCH_CHECK_VALUE(numbers.scalar_type() == at::kDouble && numbers.dim() == 1 &&
                        numbers.sym_size(0) == math::kSeparationNumbers,
                    "numbers must be ", math::kSeparationNumbers, " float64 values");
  if (!numbers.is_cpu()) check_same_device("numbers", numbers, "features", rows);
  // A kernel takes numbers on the CPU by value, but a tracer wants all tensors on one device.
  const Tensor placed =
      is_traced(rows) ? numbers.to(rows.device(), /*non_blocking=*/true) : numbers;
  plain::LossContext others{
      {classes, placed},
      {channels.value_or(0), sub_batch_size.value_or(0), ignore_index, int64_t{balance},
       int64_t{both_orders}, int64_t{reduction == "mean"}, rank, world_size, int64_t{adapts}}};
  if (table) others.tensors.push_back(*table);

  SeparationResult result;
  const auto kernel = [&](bool with_gradient) {
    auto [loss, terms, pairs, gradient] =
        call_backend<separation_outputs>("toporeg::_separation", rows, classes, placed, table,
                                         at::IntArrayRef(others.settings), with_gradient);
    std::get<1>(result) = std::move(terms);
    std::get<2>(result) = std::move(pairs);
    return std::pair(std::move(loss), std::move(gradient));
  };
  std::get<0>(result) = FusedLoss<plain::separation>::of(rows, others, kernel);
  return result;
}

Tensor pack_numbers(const SeparationOptions& options) {
  Tensor numbers = at::empty({math::kSeparationNumbers}, at::kDouble);
  *static_cast<math::SeparationNumbers*>(numbers.data_ptr()) = {
      options.mass,
      options.temperature.value_or(kPaperTemperature),
      options.birth_targets[0],
      options.birth_targets[1],
      options.margin,
      options.length,
      options.term_weights[0],
      options.term_weights[1],
      options.term_weights[2],
      options.min_distance};
  check_options(numbers, options.channels, options.balance, name_of(options.reduction));
  return numbers;
}

SeparationResult separate(const Tensor& features, const Tensor& labels, const Tensor& numbers,
                          const SeparationOptions& options, const BatchOptions& batch) {
  return separation_op(features, labels, numbers, batch.class_channels, options.channels,
                       batch.sub_batch_size, options.ignore_index, options.balance,
                       options.both_orders, name_of(options.reduction), batch.rank.index,
                       batch.rank.world_size, !options.temperature);
}

SeparationTerms name_terms(const SeparationResult& result) {
  const auto& [loss, terms, pairs] = result;
  return {loss, terms[0], terms[1], terms[2], pairs};
}

TORCH_LIBRARY_FRAGMENT(toporeg, library) {
  library.def(
      "separation_loss(Tensor features, Tensor labels, Tensor numbers, Tensor? class_channels, "
      "int? channels, int? sub_batch_size, int ignore_index, bool balance, bool both_orders, "
      "str reduction, int rank=0, int world_size=1, bool adapts=False) -> (Tensor, Tensor, Tensor)",
      separation_op, {at::Tag::pt2_compliant_tag});
  library.def(
      "_check_separation_options(Tensor numbers, int? channels, bool balance, str reduction) -> ()",
      check_options);
  library.def(
      "_separation(Tensor features, Tensor labels, Tensor numbers, Tensor? class_channels, "
      "int[] rules, bool with_gradient) -> (Tensor, Tensor, Tensor, Tensor)",
      {at::Tag::pt2_compliant_tag});
  library.impl("_separation", c10::DispatchKey::Meta, separation_outputs);
}

}  // namespace toporeg::ops

namespace toporeg {

at::Tensor separation_loss(const at::Tensor& features, const at::Tensor& labels,
                           const SeparationOptions& options, const BatchOptions& batch) {
  return std::get<0>(ops::separate(features, labels, ops::pack_numbers(options), options, batch));
}

SeparationTerms separation_terms(const at::Tensor& features, const at::Tensor& labels,
                                 const SeparationOptions& options, const BatchOptions& batch) {
  return ops::name_terms(
      ops::separate(features, labels, ops::pack_numbers(options), options, batch));
}

}  // namespace toporeg
