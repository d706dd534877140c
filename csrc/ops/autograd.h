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

}  // namespace toporeg::ops
