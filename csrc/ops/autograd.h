// What the autograd functions share.
#pragma once

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/util/FunctionRef.h>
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

/// `value`, which has no graph, with the derivatives of a `formula` for it.
at::Tensor with_derivatives_of(const at::Tensor& formula, const at::Tensor& value);

using Formula = c10::function_ref<at::Tensor(const variable_list& inputs)>;

/// A kernel's `gradients` by its `inputs`, as a backward pass should return them. If that pass is
/// itself recorded, they keep their values and get their derivatives from the op's `formula`.
variable_list differentiable(variable_list gradients, variable_list inputs,
                             const at::Tensor& by_output, Formula formula);

inline std::optional<at::Tensor> if_defined(const at::Tensor& saved) {
  return saved.defined() ? std::optional(saved) : std::nullopt;
}

}  // namespace toporeg::ops
