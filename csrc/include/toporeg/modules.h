// The torch::nn modules.
#pragma once

#include <toporeg/export.h>
#include <toporeg/losses.h>
#include <toporeg/separation.h>
#include <torch/nn/cloneable.h>
#include <torch/nn/pimpl.h>

namespace toporeg {

/// `separation_loss` with its options. It has no parameters and stores nothing about a call.
class TOPOREG_API TopoSeparationLossImpl : public torch::nn::Cloneable<TopoSeparationLossImpl> {
 public:
  explicit TopoSeparationLossImpl(const SeparationOptions& options = {});

  at::Tensor forward(const at::Tensor& features, const at::Tensor& labels,
                     const BatchOptions& batch = {});
  SeparationTerms terms(const at::Tensor& features, const at::Tensor& labels,
                        const BatchOptions& batch = {});

  const SeparationOptions& options() const { return options_; }

  /// New numbers, such as `mass`, also reach a CUDA graph that has been captured.
  void set_options(const SeparationOptions& options);

  void reset() override;

 private:
  const at::Tensor& numbers_on(at::Device device);

  SeparationOptions options_;
  at::Tensor numbers_;  // Not a buffer: it must stay float64, and it follows the features.
};

/// What TORCH_MODULE would define, with signatures that accept braces.
class TopoSeparationLoss : public torch::nn::ModuleHolder<TopoSeparationLossImpl> {
 public:
  using ModuleHolder::ModuleHolder;
  explicit TopoSeparationLoss(const SeparationOptions& options) : ModuleHolder(options) {}

  at::Tensor operator()(const at::Tensor& features, const at::Tensor& labels,
                        const BatchOptions& batch = {}) {
    return impl_->forward(features, labels, batch);
  }
};

/// `density_loss` with its options, which can be set between steps.
class TopoDensityLossImpl : public torch::nn::Cloneable<TopoDensityLossImpl> {
 public:
  explicit TopoDensityLossImpl(const DensityOptions& options = {}) : options(options) {}

  // NOLINTNEXTLINE(readability-make-member-function-const): torch::nn needs it as it is.
  at::Tensor forward(const at::Tensor& features, const at::Tensor& labels,
                     std::optional<int64_t> sub_batch_size = std::nullopt) {
    return density_loss(features, labels, options, sub_batch_size);
  }

  void reset() override {}

  DensityOptions options;
};

class TopoDensityLoss : public torch::nn::ModuleHolder<TopoDensityLossImpl> {
 public:
  using ModuleHolder::ModuleHolder;
  explicit TopoDensityLoss(const DensityOptions& options) : ModuleHolder(options) {}
};

/// `signature_loss` as a module.
class TopoSignatureLossImpl : public torch::nn::Cloneable<TopoSignatureLossImpl> {
 public:
  // NOLINTNEXTLINE(readability-convert-member-functions-to-static): torch::nn needs a member.
  at::Tensor forward(const at::Tensor& x, const at::Tensor& z) { return signature_loss(x, z); }

  void reset() override {}
};

TORCH_MODULE(TopoSignatureLoss);

/// Makes the `class_channels` table from each class's mean features and its classifier weights.
class TOPOREG_API ChannelSelectorImpl : public torch::nn::Cloneable<ChannelSelectorImpl> {
 public:
  /// For `classes` classes and features of `width` channels, of which each class gets `channels`.
  ChannelSelectorImpl(int64_t classes, int64_t width, int64_t channels = 10,
                      int64_t ignore_index = -100);

  /// Adds the rows of a batch to their classes' means, but for ignored and non-finite ones.
  void update(const at::Tensor& features, const at::Tensor& labels);

  /// Returns each class's channels of highest mean · `weight` [classes, width], and starts new
  /// means. A class keeps its last mean until it is seen again; the first means are all ones.
  at::Tensor select(const at::Tensor& weight);

  /// Casts leave the buffers alone: a running mean in half precision soon stops moving.
  void to(at::Device device, at::ScalarType /*type*/, bool non_blocking = false) override {
    to(device, non_blocking);
  }
  void to(at::ScalarType /*type*/, bool /*non_blocking*/ = false) override {}
  using Cloneable::to;

  void reset() override;

 private:
  int64_t classes_;
  int64_t width_;
  int64_t channels_;
  int64_t ignore_index_;
  at::Tensor means_;
  at::Tensor counts_;
};

TORCH_MODULE(ChannelSelector);

}  // namespace toporeg
