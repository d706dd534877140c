#include "ops/checks.h"

#include <cmath>
#include <cstring>

namespace toporeg::ops {
namespace {

void check_finite(const char* name, std::initializer_list<double> values) {
  for (const double value : values) {
    TORCH_CHECK_VALUE(std::isfinite(value), name, " must be finite, but got ", value);
  }
}

void check_mass(double mass) {
  TORCH_CHECK_VALUE(mass > 0 && mass <= 1, "mass must be in (0, 1], but got ", mass);
}

double read_number(const char* name, const at::Tensor& number) {
  TORCH_CHECK_VALUE(number.is_cpu() && number.dim() == 0, name, " must be a scalar on the CPU");
  return *number.const_data_ptr<double>();
}

}  // namespace

at::ScalarType working_type(const char* name, const at::Tensor& input) {
  TORCH_CHECK_TYPE(input.is_floating_point(), name, " must be floating point, but got dtype ",
                   c10::getDtypeNames(input.scalar_type()).first);
  TORCH_CHECK_TYPE(input.layout() == at::kStrided, name, " must be dense, but got layout ",
                   input.layout());
  return input.scalar_type() == at::kDouble ? at::kDouble : at::kFloat;
}

at::Tensor working_rows(const char* name, const at::Tensor& rows) {
  TORCH_CHECK_VALUE(rows.dim() == 2 && rows.sym_size(1) > 0, name,
                    " must have shape [rows, channels] with at least one channel, but got ",
                    rows.sym_sizes(), rows.dim() > 2 ? "; pool or flatten the other axes" : "");
  const at::ScalarType type = working_type(name, rows);
  return rows.scalar_type() == type ? rows : rows.to(type);
}

at::Tensor working_indices(const char* name, const at::Tensor& indices, int64_t rank,
                           const char* shape, at::Device device) {
  TORCH_CHECK_VALUE(indices.dim() == rank, name, " must have shape ", shape, ", but got ",
                    indices.sym_sizes());
  TORCH_CHECK_TYPE(at::isIntegralType(indices.scalar_type(), /*includeBool=*/true), name,
                   " must be integers, but got dtype ",
                   c10::getDtypeNames(indices.scalar_type()).first);
  if (indices.scalar_type() == at::kLong && indices.device() == device) return indices;
  // A pinned tensor would be read only when the device gets there, and may have changed by then.
  const bool uploads = indices.is_cpu() && !device.is_cpu();
  return (uploads ? indices.clone() : indices).to(device, at::kLong, /*non_blocking=*/uploads);
}

at::Tensor working_labels(const at::Tensor& labels, const at::Tensor& features) {
  at::Tensor result = working_indices(
      "labels", labels, 1, "[rows], one class index per row and not one-hot", features.device());
  TORCH_CHECK_VALUE(labels.sym_size(0) == features.sym_size(0), "labels must have one entry for ",
                    "each of the ", features.sym_size(0), " rows of features, but got ",
                    labels.sym_size(0));
  return result;
}

void check_same_device(const char* name, const at::Tensor& tensor, const char* other_name,
                       const at::Tensor& other) {
  TORCH_CHECK_VALUE(tensor.device() == other.device(), name, " must be on the device of ",
                    other_name, ", ", other.device(), ", but got ", tensor.device());
}

void check_batch_size(const c10::SymInt& rows, std::optional<int64_t> sub_batch_size) {
  TORCH_CHECK_VALUE(rows <= math::kMaxSeparationRows, "features must have at most ",
                    math::kMaxSeparationRows, " rows, but got ", rows,
                    "; the work grows with their square, so pool per-pixel or per-token features, ",
                    "or pass a random subset of the rows");
  if (!sub_batch_size) return;
  check_positive("sub_batch_size", *sub_batch_size);
  TORCH_CHECK_VALUE(rows % *sub_batch_size == 0, "sub_batch_size must divide the ", rows,
                    " rows of features, but got ", *sub_batch_size);
}

Reduction reduction_named(std::string_view name) {
  TORCH_CHECK_VALUE(name == "mean" || name == "sum", "reduction must be 'mean' or 'sum', but got '",
                    name, "'");
  return name == "mean" ? Reduction::kMean : Reduction::kSum;
}

void check_positive(const char* name, int64_t value) {
  TORCH_CHECK_VALUE(value > 0, name, " must be at least 1, but got ", value);
}

void check_rank(const Rank& rank) {
  constexpr int64_t kMaxWorldSize = 1 << 16;
  TORCH_CHECK_VALUE(rank.world_size >= 1 && rank.world_size <= kMaxWorldSize,
                    "world_size must be from 1 to ", kMaxWorldSize, ", but got ", rank.world_size);
  TORCH_CHECK_VALUE(rank.index >= 0 && rank.index < rank.world_size,
                    "rank must be from 0 to world_size - 1, but got ", rank.index, " of ",
                    rank.world_size);
}

double read_mass(const at::Tensor& mass) {
  const double value = read_number("mass", mass);
  check_mass(value);
  return value;
}

double read_length(const at::Tensor& length) {
  const double value = read_number("length", length);
  TORCH_CHECK_VALUE(value >= 0 && std::isfinite(value),
                    "length must be finite and not negative, but got ", value);
  return value;
}

bool is_traced(const at::Tensor& tensor) {
  return tensor.key_set().has_any(
      c10::DispatchKeySet{c10::DispatchKey::Python, c10::DispatchKey::Functionalize});
}

void check_temperature(double temperature) {
  TORCH_CHECK_VALUE(temperature > 0 && std::isfinite(temperature),
                    "temperature must be positive and finite, but got ", temperature);
}

math::SeparationNumbers read_numbers(const at::Tensor& numbers, bool balance) {
  math::SeparationNumbers values{};
  std::memcpy(&values, numbers.contiguous().const_data_ptr<double>(), sizeof(values));
  check_mass(values.mass);
  check_temperature(values.temperature);
  check_finite("birth_targets", {values.near_target, values.far_target});
  check_finite("margin", {values.margin});
  check_finite("length", {values.length});
  check_finite("term_weights", {values.birth_weight, values.margin_weight, values.length_weight});
  check_finite("min_distance", {values.min_distance});
  TORCH_CHECK_VALUE(values.min_distance >= 0, "min_distance must not be negative, but got ",
                    values.min_distance);
  TORCH_CHECK_VALUE(!balance || (values.near_target > 0 && values.far_target > 0),
                    "birth_targets must be positive unless balance is off, but got (",
                    values.near_target, ", ", values.far_target, ")");
  return values;
}

math::SeparationRules rules_from(at::IntArrayRef settings) {
  return {settings.at(0),
          settings.at(1),
          settings.at(2),
          settings.at(3) != 0,
          settings.at(4) != 0,
          settings.at(5) != 0,
          {static_cast<int>(settings.at(6)), static_cast<int>(settings.at(7))},
          settings.at(8) != 0};
}

}  // namespace toporeg::ops
