// Hands tensors to the CPU kernels.
#include <ATen/Parallel.h>
#include <torch/library.h>

#include "cpu/dtm.h"
#include "cpu/rips.h"
#include "cpu/separation.h"
#include "ops/backend.h"
#include "ops/checks.h"

namespace toporeg::ops {
namespace {

cpu::Workers workers() {
  return cpu::Workers(at::in_parallel_region() ? 1 : at::get_num_threads());
}

template <class T>
const cpu::Kernels<T>& kernels() {
  return cpu::active_instruction_set().kernels<T>();
}

template <class T>
cpu::Rows<T> rows_of(T* data, const OptionalTensor& matrix) {
  return {data, matrix ? matrix->size(0) : 0, matrix ? matrix->size(1) : 0};
}

template <class T>
cpu::Clouds<T> clouds_of(const Tensor& points, const Dense<T>& data, const Dense<T>& weights) {
  return {data.data(), weights.data(),
          c10::multiply_integers(points.sizes().slice(0, points.dim() - 2)), points.size(-2),
          points.size(-1)};
}

SeparationOutputs separation(const Tensor& features, const Tensor& labels, const Tensor& numbers,
                             const OptionalTensor& class_channels, int64_t channels,
                             int64_t sub_batch_size, int64_t ignore_index, bool balance,
                             bool both_orders, bool mean, bool with_gradient) {
  SeparationOutputs outputs =
      separation_outputs(features, labels, numbers, class_channels, channels, sub_batch_size,
                         ignore_index, balance, both_orders, mean, with_gradient);
  for_type_of(features, [&]<class T>() {
    const auto& [loss, terms, pairs, gradient] = outputs;
    const Dense<T> rows(features);
    const Dense<int64_t> classes(labels);
    const Dense<int64_t> table(class_channels);
    const math::SeparationTotals totals = cpu::separation_loss<T>(
        {rows_of(rows.data(), features),
         classes.data(),
         read_numbers(numbers, balance),
         {channels, sub_batch_size, ignore_index, balance, both_orders, mean},
         rows_of(table.data(), class_channels)},
        with_gradient ? gradient.template data_ptr<T>() : nullptr, kernels<T>(), workers());
    totals.write(loss.template data_ptr<T>(), terms.template data_ptr<T>(),
                 pairs.template data_ptr<int64_t>());
    if (totals.pairs == 0) {
      TORCH_WARN_ONCE(
          "toporeg: this batch has no two groups with different labels, so its separation loss is "
          "zero. If the data is sorted by class, shuffle it or use SubBatchSampler.");
    }
  });
  return outputs;
}

std::tuple<Tensor, Tensor> rips(const Tensor& points, const OptionalTensor& weights) {
  std::tuple<Tensor, Tensor> outputs = rips_outputs(points, weights);
  for_type_of(points, [&]<class T>() {
    cpu::rips(clouds_of(points, Dense<T>(points), Dense<T>(weights)),
              std::get<0>(outputs).data_ptr<T>(), std::get<1>(outputs).data_ptr<int64_t>(),
              kernels<T>(), workers());
  });
  return outputs;
}

std::tuple<Tensor, Tensor> rips_backward(const Tensor& by_deaths, const Tensor& points,
                                         const OptionalTensor& weights, const Tensor& deaths,
                                         const Tensor& killers) {
  std::tuple<Tensor, Tensor> outputs =
      rips_backward_outputs(by_deaths, points, weights, deaths, killers);
  for_type_of(points, [&]<class T>() {
    cpu::rips_backward(clouds_of(points, Dense<T>(points), Dense<T>(weights)),
                       Dense<T>(deaths).data(), Dense<int64_t>(killers).data(),
                       Dense<T>(by_deaths).data(), std::get<0>(outputs).data_ptr<T>(),
                       std::get<1>(outputs).data_ptr<T>(), workers());
  });
  return outputs;
}

Tensor dtm(const Tensor& queries, const Tensor& samples, double mass) {
  Tensor values = dtm_outputs(queries, samples, mass);
  for_type_of(queries, [&]<class T>() {
    cpu::dtm(rows_of(Dense<T>(queries).data(), queries), rows_of(Dense<T>(samples).data(), samples),
             mass, values.data_ptr<T>(), kernels<T>(), workers());
  });
  return values;
}

std::tuple<Tensor, Tensor> dtm_backward(const Tensor& by_values, const Tensor& queries,
                                        const Tensor& samples, double mass) {
  std::tuple<Tensor, Tensor> outputs = dtm_backward_outputs(by_values, queries, samples, mass);
  for_type_of(queries, [&]<class T>() {
    cpu::dtm_backward(rows_of(Dense<T>(queries).data(), queries),
                      rows_of(Dense<T>(samples).data(), samples), mass, Dense<T>(by_values).data(),
                      std::get<0>(outputs).data_ptr<T>(), std::get<1>(outputs).data_ptr<T>(),
                      kernels<T>(), workers());
  });
  return outputs;
}

}  // namespace

TORCH_LIBRARY_IMPL(toporeg, CPU, library) {
  library.impl("_separation", separation);
  library.impl("_rips", rips);
  library.impl("_rips_backward", rips_backward);
  library.impl("_dtm", dtm);
  library.impl("_dtm_backward", dtm_backward);
}

}  // namespace toporeg::ops
