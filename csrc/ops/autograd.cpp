#include "ops/autograd.h"

#include <ATen/TensorOperators.h>
#include <torch/csrc/autograd/autograd.h>

namespace toporeg::ops {

at::Tensor with_derivatives_of(const at::Tensor& formula, const at::Tensor& value) {
  return value + (formula - formula.detach());
}

variable_list differentiable(variable_list gradients, variable_list inputs,
                             const at::Tensor& by_output, Formula formula) {
  if (!at::GradMode::is_enabled()) return gradients;
  variable_list wanted;
  std::vector<size_t> places;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!gradients[i].defined() || !inputs[i].requires_grad()) continue;
    // A view of its own keeps each derivative partial where one input was made from another.
    wanted.push_back(inputs[i] = inputs[i].alias());
    places.push_back(i);
  }
  if (wanted.empty()) return gradients;
  const variable_list found = torch::autograd::grad({formula(inputs)}, wanted, {by_output},
                                                    /*retain_graph=*/true, /*create_graph=*/true);
  for (size_t i = 0; i < found.size(); ++i) {
    gradients[places[i]] = with_derivatives_of(found[i], gradients[places[i]]);
  }
  return gradients;
}

}  // namespace toporeg::ops
