// Checks and conversions of arguments, made once for all devices.
#pragma once

#include <ATen/core/Tensor.h>
#include <toporeg/rank.h>
#include <toporeg/reduction.h>

#include "math/separation.h"

namespace toporeg::ops {

/// The dtype that floating input is computed in: float64 stays, and all else becomes float32.
at::ScalarType working_type(const char* name, const at::Tensor& input);

/// Floating `rows` [count, channels], in their working type.
at::Tensor working_rows(const char* name, const at::Tensor& rows);

/// An integer tensor of `rank` axes, which `shape` describes, as int64 on `device`.
at::Tensor working_indices(const char* name, const at::Tensor& indices, int64_t rank,
                           const char* shape, at::Device device);

/// One integer label per row of `features`, as int64 on their device.
at::Tensor working_labels(const at::Tensor& labels, const at::Tensor& features);

void check_same_device(const char* name, const at::Tensor& tensor, const char* other_name,
                       const at::Tensor& other);
void check_batch_size(const c10::SymInt& rows, std::optional<int64_t> sub_batch_size);
void check_positive(const char* name, int64_t value);
void check_temperature(double temperature);
void check_rank(const Rank& rank);

/// Of a float64 scalar on the CPU.
double read_mass(const at::Tensor& mass);
double read_length(const at::Tensor& length);

/// Whether a tracer stands in for the tensor, whose values then cannot be read.
bool is_traced(const at::Tensor& tensor);

Reduction reduction_named(std::string_view name);

/// The checked contents of a CPU tensor from `pack_numbers`.
math::SeparationNumbers read_numbers(const at::Tensor& numbers, bool balance);

/// From its members in their order.
math::SeparationRules rules_from(at::IntArrayRef settings);

}  // namespace toporeg::ops
