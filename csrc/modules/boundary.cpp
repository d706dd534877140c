#include "ops/boundary.h"

#include <ATen/autocast_mode.h>
#include <ATen/ops/cat.h>
#include <c10/util/ScopeExit.h>

namespace toporeg {
namespace {

at::Tensor scan(const TopoBoundaryLossImpl::Model& model, const at::Tensor& vertices,
                int64_t batch_size) {
  const at::NoGradGuard no_gradient;
  std::vector<at::Tensor> parts = vertices.split(batch_size);
  for (at::Tensor& part : parts) part = model(part.clone());
  at::autocast::clear_cache();  // Or the weights that it cast just now would get no gradient.
  return at::cat(parts);
}

}  // namespace

TopoBoundaryLossImpl::TopoBoundaryLossImpl(const at::Tensor& points,
                                           const TopoBoundaryOptions& options)
    : options_(options) {
  std::optional<at::Tensor> edges;
  std::tie(vertices_, edges, shape_) = ops::boundary_domain(points, options);
  edges_ = edges.value_or(at::Tensor());
  TopoBoundaryLossImpl::reset();
}

void TopoBoundaryLossImpl::reset() { vertices_ = register_buffer("vertices", vertices_.clone()); }

at::Tensor TopoBoundaryLossImpl::forward(const Model& model,
                                         const std::optional<at::Tensor>& scores) {
  // Not a buffer, which a cast of the module would turn into floating point.
  if (edges_.defined()) edges_ = edges_.to(vertices_.device());
  const auto [critical, weights] = ops::critical_vertices(
      scores ? *scores : scan(model, vertices_, options_.batch_size),
      edges_.defined() ? std::optional(edges_) : std::nullopt, shape_, options_.keep);
  return ops::critical_loss(model(vertices_.index_select(0, critical)), weights);
}

at::Tensor TopoBoundaryLossImpl::evaluating(torch::nn::Module& module, const Model& model,
                                            const std::optional<at::Tensor>& scores) {
  std::vector<std::pair<torch::nn::Module*, bool>> modes;
  module.apply([&](torch::nn::Module& part) { modes.emplace_back(&part, part.is_training()); });
  // Parents come first, so each part has the last word on its own mode.
  const auto restore = c10::make_scope_exit([&] {
    for (const auto& [part, was_training] : modes) part->train(was_training);
  });
  module.eval();
  return forward(model, scores);
}

}  // namespace toporeg
