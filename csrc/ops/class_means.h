// The two steps of ChannelSelector, on its `means` [classes, width] and int64 `counts` [classes].
#pragma once

#include <ATen/core/Tensor.h>

namespace toporeg::ops {

void update_class_means(const at::Tensor& means, const at::Tensor& counts,
                        const at::Tensor& features, const at::Tensor& labels, int64_t ignore_index);

at::Tensor select_channels(const at::Tensor& means, const at::Tensor& counts,
                           const at::Tensor& weight, int64_t channels);

}  // namespace toporeg::ops
