// What the autograd functions share.
#pragma once

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/autograd/custom_function.h>

namespace toporeg::ops {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

/// Calls the private op `name`, whose Meta kernel is `Outputs`, on its arguments' device.
template <auto Outputs, class... Arguments>
auto call_backend(const char* name, const Arguments&... arguments) {
  static const auto op = c10::Dispatcher::singleton()
                             .findSchemaOrThrow(name, "")
                             .typed<std::remove_pointer_t<decltype(Outputs)>>();
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  return op.call(arguments...);
}

/// Raises an error when a gradient is differentiated, where autograd would take it for a constant.
struct FirstOrderOnly : torch::autograd::Function<FirstOrderOnly> {
  static at::Tensor forward(AutogradContext* /*context*/, const at::Tensor& gradient,
                            at::TensorList /*sources*/) {
    return gradient.clone();
  }

  static variable_list backward(AutogradContext* /*context*/, const variable_list& /*by_outputs*/) {
    TORCH_CHECK_NOT_IMPLEMENTED(false, "toporeg's ops have no second derivatives");
  }
};

/// `gradient`, which a kernel computed from `sources`, as a backward pass should return it.
inline at::Tensor first_order_only(const at::Tensor& gradient, at::TensorList sources) {
  return at::GradMode::is_enabled() ? FirstOrderOnly::apply(gradient, sources) : gradient;
}

/// A loss whose kernel finds the gradient while the rows are in the cache; backward only scales it.
struct FusedLoss : torch::autograd::Function<FusedLoss> {
  /// `kernel(with_gradient)` returns the loss of `rows` and its gradient.
  template <class Kernel>
  static at::Tensor of(const at::Tensor& rows, const Kernel& kernel) {
    const bool with_gradient = at::GradMode::is_enabled() && rows.requires_grad();
    // Forward-mode tangents go through the Function too, which refuses them.
    return with_gradient || rows._fw_grad(0).defined() ? apply(rows, kernel)
                                                       : std::get<0>(kernel(false));
  }

  template <class Kernel>
  static at::Tensor forward(AutogradContext* context, const at::Tensor& rows,
                            const Kernel& kernel) {
    auto [loss, gradient] = kernel(/*with_gradient=*/true);
    context->save_for_backward({rows, gradient});
    return loss;
  }

  static variable_list backward(AutogradContext* context, const variable_list& by_outputs) {
    const variable_list saved = context->get_saved_variables();
    return {first_order_only(saved[1].mul(by_outputs[0]), {saved[0]}), at::Tensor()};
  }
};

inline std::optional<at::Tensor> if_defined(const at::Tensor& saved) {
  return saved.defined() ? std::optional(saved) : std::nullopt;
}

}  // namespace toporeg::ops
