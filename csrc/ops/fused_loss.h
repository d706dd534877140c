#pragma once

#include "ops/autograd.h"
#include "ops/plain.h"

namespace toporeg::ops {

/// A loss whose kernel finds the gradient while the rows are in the cache; backward only scales it.
/// `Plain` is its namesake in plain.h.
template <auto Plain>
struct FusedLoss : torch::autograd::Function<FusedLoss<Plain>> {
  /// `kernel(with_gradient)` returns the loss of `rows` and its gradient.
  template <class Kernel>
  static Tensor of(const Tensor& rows, const plain::LossContext& others, const Kernel& kernel) {
    const bool with_gradient = at::GradMode::is_enabled() && rows.requires_grad();
    // Forward-mode tangents go through the Function too, which refuses them.
    return with_gradient || rows._fw_grad(0).defined() ? FusedLoss::apply(rows, others, kernel)
                                                       : std::get<0>(kernel(false));
  }

  template <class Kernel>
  static Tensor forward(AutogradContext* context, const Tensor& rows,
                        const plain::LossContext& others, const Kernel& kernel) {
    auto [loss, gradient] = kernel(/*with_gradient=*/true);
    context->save_for_backward({rows, gradient});
    // An ordinary backward pass does not read these, so they may change before it.
    context->saved_data["tensors"] = others.tensors;
    context->saved_data["settings"] = others.settings;
    context->saved_data["version"] = version_of(others.tensors);
    return loss;
  }

  static variable_list backward(AutogradContext* context, const variable_list& by_outputs) {
    const variable_list saved = context->get_saved_variables();
    const auto formula = [&](const variable_list& inputs) {
      const plain::LossContext others{context->saved_data["tensors"].toTensorVector(),
                                      context->saved_data["settings"].toIntVector()};
      TORCH_CHECK(version_of(others.tensors) == context->saved_data["version"].toInt(),
                  "the loss's labels, options or class_channels were changed in place since it was "
                  "computed, so it has no second derivative");
      return Plain(inputs[0], others);
    };
    const Tensor gradient = saved[1].mul(by_outputs[0].detach());
    return {differentiable({gradient}, {saved[0]}, by_outputs[0], formula)[0], {}, {}};
  }

 private:
  static int64_t version_of(const std::vector<Tensor>& tensors) {
    int64_t sum = 0;
    for (const Tensor& tensor : tensors) sum += tensor.is_inference() ? 0 : tensor._version();
    return sum;
  }
};

}  // namespace toporeg::ops
