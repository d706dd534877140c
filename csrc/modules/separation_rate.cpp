#include <ATen/CPUGeneratorImpl.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/unique_consecutive.h>
#include <ATen/ops/zeros.h>
#include <toporeg/diagram.h>
#include <toporeg/distances.h>
#include <toporeg/separation_rate.h>

#include "ops/checks.h"

namespace toporeg {
namespace {

/// Draws are made in rounds that each hold about this many numbers.
constexpr int64_t kRoundSize = int64_t{1} << 22;

/// For `clouds` [classes, draws, b, d]: adds each pair's separated draws to `counts`[i, j > i].
void count_separated(const at::Tensor& clouds, double beta, double gamma,
                     const at::Tensor& counts) {
  const at::Tensor connected = rips_pd0(clouds).lifetimes().amax(-1) < beta;
  for (int64_t first = 0; first + 1 < clouds.size(0); ++first) {
    const at::Tensor others = clouds.slice(0, first + 1);
    const at::Tensor gaps = pairwise_distances(clouds[first].expand_as(others), others);
    const at::Tensor separated =
        connected[first] & connected.slice(0, first + 1) & (gaps.amin({-2, -1}) > gamma);
    counts[first].slice(0, first + 1).add_(separated.sum(1));
  }
}

}  // namespace

at::Tensor separation_rate(const at::Tensor& features, const at::Tensor& labels, double beta,
                           double gamma, int64_t b, const RateOptions& options) {
  const at::Tensor rows = ops::working_rows("features", features.detach());
  const at::Tensor all_labels = ops::working_labels(labels, rows).cpu();
  TORCH_CHECK_VALUE(0 < beta && beta <= gamma, "beta must be positive and at most gamma, but got ",
                    beta, " and ", gamma);
  ops::check_positive("b", b);
  ops::check_positive("draws", options.draws);

  const at::Tensor counted = (all_labels != options.ignore_index).nonzero().flatten();
  const auto [sorted, order] = all_labels.index_select(0, counted).sort(/*stable=*/true, 0, false);
  const at::Tensor by_class = rows.index_select(0, counted.take(order).to(rows.device()));
  TORCH_CHECK_VALUE(by_class.isfinite().all().item<bool>(),
                    "features must be finite, but hold a NaN or an infinity");
  const at::Tensor sizes =
      std::get<2>(at::unique_consecutive(sorted, false, true)).view({-1, 1, 1});
  const at::Tensor starts = sizes.cumsum(0) - sizes;

  const int64_t classes = sizes.size(0);
  const int64_t width = rows.size(1);
  at::Tensor counts = at::zeros({classes, classes}, rows.options().dtype(at::kDouble));
  if (classes < 2) return counts;
  const int64_t round = std::max<int64_t>(1, kRoundSize / (classes * b) / (b + width));
  const at::Generator random = at::detail::createCPUGenerator(options.seed);
  for (int64_t drawn = 0; drawn < options.draws; drawn += round) {
    const int64_t draws = std::min(round, options.draws - drawn);
    const at::Tensor members =
        starts + at::randint(int64_t{1} << 62, {classes, draws, b}, random, at::kLong) % sizes;
    const at::Tensor clouds = by_class.index_select(0, members.flatten().to(rows.device()));
    count_separated(clouds.view({classes, draws, b, width}), beta, gamma, counts);
  }
  return (counts + counts.t()) / options.draws;
}

}  // namespace toporeg
