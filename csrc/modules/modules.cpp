#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>
#include <c10/core/InferenceMode.h>
#include <toporeg/modules.h>

#include "ops/checks.h"
#include "ops/class_means.h"
#include "ops/separation.h"

namespace toporeg {

TopoSeparationLossImpl::TopoSeparationLossImpl(const SeparationOptions& options)
    : options_(options), numbers_(ops::pack_numbers(options)) {}

void TopoSeparationLossImpl::reset() { numbers_ = ops::pack_numbers(options_); }

at::Tensor TopoSeparationLossImpl::forward(const at::Tensor& features, const at::Tensor& labels,
                                           const BatchOptions& batch) {
  return std::get<0>(
      ops::separate(features, labels, numbers_on(features.device()), options_, batch));
}

SeparationTerms TopoSeparationLossImpl::terms(const at::Tensor& features, const at::Tensor& labels,
                                              const BatchOptions& batch) {
  return ops::name_terms(
      ops::separate(features, labels, numbers_on(features.device()), options_, batch));
}

void TopoSeparationLossImpl::set_options(const SeparationOptions& options) {
  const c10::InferenceMode may_write_any_tensor;
  const at::Tensor numbers = ops::pack_numbers(options);
  // From memory that is not pinned, the copy might wait for the device.
  numbers_.copy_(numbers_.is_cuda() ? numbers.pin_memory() : numbers, /*non_blocking=*/true);
  options_ = options;
}

const at::Tensor& TopoSeparationLossImpl::numbers_on(at::Device device) {
  if (numbers_.device() != device) {
    numbers_ = ops::pack_numbers(options_).to(device, /*non_blocking=*/true);
  }
  return numbers_;
}

ChannelSelectorImpl::ChannelSelectorImpl(int64_t classes, int64_t width, int64_t channels,
                                         int64_t ignore_index)
    : classes_(classes), width_(width), channels_(channels), ignore_index_(ignore_index) {
  ops::check_positive("classes", classes);
  ops::check_positive("width", width);
  ops::check_positive("channels", channels);
  ChannelSelectorImpl::reset();
}

void ChannelSelectorImpl::reset() {
  means_ = register_buffer("means", at::ones({classes_, width_}));
  counts_ = register_buffer("counts", at::zeros({classes_}, at::kLong));
}

void ChannelSelectorImpl::update(const at::Tensor& features, const at::Tensor& labels) {
  ops::update_class_means(means_, counts_, features, labels, ignore_index_);
}

at::Tensor ChannelSelectorImpl::select(const at::Tensor& weight) {
  return ops::select_channels(means_, counts_, weight, channels_);
}

}  // namespace toporeg
