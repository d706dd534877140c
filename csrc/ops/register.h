// Hands the tensors of the ops in backend.h to the kernels of one device.
#pragma once

#include <torch/library.h>

#include <stdexcept>

#include "ops/backend.h"
#include "ops/checks.h"
#include "views.h"

namespace toporeg::ops {

/// A tensor's memory in row-major order, kept alive with this object. No tensor gives null.
template <class T>
class Dense {
 public:
  explicit Dense(const OptionalTensor& tensor)
      : tensor_(tensor ? tensor->contiguous() : Tensor()) {}

  const T* data() const { return tensor_.defined() ? tensor_.const_data_ptr<T>() : nullptr; }

  Rows<const T> rows() const {
    if (!tensor_.defined()) return {};
    return {data(), tensor_.size(0), tensor_.size(1)};
  }

  Clouds<T> clouds(const Dense& weights) const {
    const int64_t count = c10::multiply_integers(tensor_.sizes().slice(0, tensor_.dim() - 2));
    return {data(), weights.data(), count, tensor_.size(-2), tensor_.size(-1)};
  }

 private:
  Tensor tensor_;
};

/// `Kernels<T>(device)` lives for one op. It has a method for each of the five, with the contract
/// of the function of that name in csrc/cpu.
template <template <class> class Kernels>
class Backend {
 public:
  static void add_to(torch::Library& library) {
    library.impl("_separation", separation);
    library.impl("_rips", rips);
    library.impl("_rips_backward", rips_backward);
    library.impl("_dtm", dtm);
    library.impl("_dtm_backward", dtm_backward);
  }

 private:
  /// The kernels know nothing of PyTorch, so their complaints become its ValueError here.
  template <class Body>
  static void with_kernels(const Tensor& input, const Body& body) {
    try {
      if (input.scalar_type() == at::kDouble) {
        body(Kernels<double>(input.device()));
      } else {
        body(Kernels<float>(input.device()));
      }
    } catch (const std::invalid_argument& error) {
      C10_THROW_ERROR(ValueError, error.what());
    }
  }

  static SeparationOutputs separation(const Tensor& features, const Tensor& labels,
                                      const Tensor& numbers, const OptionalTensor& class_channels,
                                      int64_t channels, int64_t sub_batch_size,
                                      int64_t ignore_index, bool balance, bool both_orders,
                                      bool mean, bool with_gradient) {
    SeparationOutputs outputs =
        separation_outputs(features, labels, numbers, class_channels, channels, sub_batch_size,
                           ignore_index, balance, both_orders, mean, with_gradient);
    with_kernels(features, [&]<class T>(Kernels<T>&& kernels) {
      const bool on_host = numbers.is_cpu();
      kernels.separation_loss(
          {Dense<T>(features).rows(),
           Dense<int64_t>(labels).data(),
           on_host ? read_numbers(numbers, balance) : math::SeparationNumbers{},
           {channels, sub_batch_size, ignore_index, balance, both_orders, mean},
           Dense<int64_t>(class_channels).rows()},
          on_host ? nullptr : Dense<double>(numbers).data(),
          {std::get<0>(outputs).data_ptr<T>(), std::get<1>(outputs).data_ptr<T>(),
           std::get<2>(outputs).data_ptr<int64_t>(),
           with_gradient ? std::get<3>(outputs).data_ptr<T>() : nullptr});
    });
    return outputs;
  }

  static std::tuple<Tensor, Tensor> rips(const Tensor& points, const OptionalTensor& weights) {
    std::tuple<Tensor, Tensor> outputs = rips_outputs(points, weights);
    with_kernels(points, [&]<class T>(Kernels<T>&& kernels) {
      kernels.rips(Dense<T>(points).clouds(Dense<T>(weights)), std::get<0>(outputs).data_ptr<T>(),
                   std::get<1>(outputs).data_ptr<int64_t>());
    });
    return outputs;
  }

  static std::tuple<Tensor, Tensor> rips_backward(const Tensor& by_deaths, const Tensor& points,
                                                  const OptionalTensor& weights,
                                                  const Tensor& deaths, const Tensor& killers) {
    std::tuple<Tensor, Tensor> outputs =
        rips_backward_outputs(by_deaths, points, weights, deaths, killers);
    with_kernels(points, [&]<class T>(Kernels<T>&& kernels) {
      kernels.rips_backward(Dense<T>(points).clouds(Dense<T>(weights)), Dense<T>(deaths).data(),
                            Dense<int64_t>(killers).data(), Dense<T>(by_deaths).data(),
                            std::get<0>(outputs).data_ptr<T>(), std::get<1>(outputs).data_ptr<T>());
    });
    return outputs;
  }

  static Tensor dtm(const Tensor& queries, const Tensor& samples, double mass) {
    Tensor values = dtm_outputs(queries, samples, mass);
    with_kernels(queries, [&]<class T>(Kernels<T>&& kernels) {
      kernels.dtm(Dense<T>(queries).rows(), Dense<T>(samples).rows(), mass, values.data_ptr<T>());
    });
    return values;
  }

  static std::tuple<Tensor, Tensor> dtm_backward(const Tensor& by_values, const Tensor& queries,
                                                 const Tensor& samples, double mass) {
    std::tuple<Tensor, Tensor> outputs = dtm_backward_outputs(by_values, queries, samples, mass);
    with_kernels(queries, [&]<class T>(Kernels<T>&& kernels) {
      kernels.dtm_backward(Dense<T>(queries).rows(), Dense<T>(samples).rows(), mass,
                           Dense<T>(by_values).data(), std::get<0>(outputs).data_ptr<T>(),
                           std::get<1>(outputs).data_ptr<T>());
    });
    return outputs;
  }
};

}  // namespace toporeg::ops
