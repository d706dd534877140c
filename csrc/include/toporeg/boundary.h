// The boundary loss, as a function and for a model. docs/mathematics.md defines it.
#pragma once

#include <ATen/core/Tensor.h>
#include <toporeg/export.h>
#include <torch/nn/cloneable.h>
#include <torch/nn/pimpl.h>

#include <functional>
#include <optional>

namespace toporeg {

struct BoundaryOptions {
  int64_t keep = 1;  // Pieces of the boundary that cost nothing.

  /// How many of the last axes form the grid, by default all. The others are a batch, and summed.
  std::optional<int64_t> ndim = std::nullopt;
};

/// The squared robustness of each surplus piece of the boundary, summed. `values` are a binary
/// classifier's scores on a grid or, [..., V], on the vertices of `edges` [2, E].
TOPOREG_API at::Tensor boundary_loss(const at::Tensor& values,
                                     const std::optional<at::Tensor>& edges = std::nullopt,
                                     const BoundaryOptions& options = {});

enum class Domain : uint8_t {
  kAuto,   // A grid for one or two features, and otherwise a graph.
  kGrid,   // Over the points' box.
  kGraph,  // Each point and its nearest neighbours.
};

struct TopoBoundaryOptions {
  Domain domain = Domain::kAuto;
  std::optional<int64_t> resolution = std::nullopt;  // Per axis: 300, or 45 in three dimensions.
  int64_t neighbours = 3;
  int64_t keep = 1;
  int64_t batch_size = 8192;  // Vertices in one call of the model.
};

/// `boundary_loss` of a model, whose backward pass sees only the critical vertices.
class TOPOREG_API TopoBoundaryLossImpl : public torch::nn::Cloneable<TopoBoundaryLossImpl> {
 public:
  /// From rows shaped as the points to a score each, [n] or [n, 1], or one per class, [n, K].
  using Model = std::function<at::Tensor(const at::Tensor&)>;

  /// `points` [N, ...] are the training inputs.
  explicit TopoBoundaryLossImpl(const at::Tensor& points, const TopoBoundaryOptions& options = {});

  /// Calls `model` as it is, so it must score each row by itself. `scores` are its outputs on all
  /// `vertices()`, if they are at hand.
  at::Tensor forward(const Model& model, const std::optional<at::Tensor>& scores = std::nullopt);

  /// Puts a module in evaluation mode for the call.
  template <class Impl>
  at::Tensor forward(torch::nn::ModuleHolder<Impl> model,
                     const std::optional<at::Tensor>& scores = std::nullopt) {
    return evaluating(*model, [&](const at::Tensor& rows) { return model->forward(rows); }, scores);
  }

  /// [V, ...]; those of a grid are in row-major order.
  const at::Tensor& vertices() const { return vertices_; }

  void reset() override;

 private:
  at::Tensor evaluating(torch::nn::Module& module, const Model& model,
                        const std::optional<at::Tensor>& scores);

  TopoBoundaryOptions options_;
  at::Tensor vertices_;
  at::Tensor edges_;  // Undefined for a grid.
  std::vector<int64_t> shape_;
};

class TopoBoundaryLoss : public torch::nn::ModuleHolder<TopoBoundaryLossImpl> {
 public:
  using ModuleHolder::ModuleHolder;
  TopoBoundaryLoss(const at::Tensor& points, const TopoBoundaryOptions& options)
      : ModuleHolder(points, options) {}

  template <class Model>
  at::Tensor operator()(const Model& model,
                        const std::optional<at::Tensor>& scores = std::nullopt) {
    return impl_->forward(model, scores);
  }
};

}  // namespace toporeg
