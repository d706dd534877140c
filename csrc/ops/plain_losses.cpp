#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/full.h>
#include <ATen/ops/softplus.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros.h>
#include <toporeg/diagram.h>
#include <toporeg/distances.h>

#include <map>

#include "cpu/groups.h"
#include "math/standard.h"
#include "ops/checks.h"
#include "ops/plain.h"

namespace toporeg::ops::plain {
namespace {

/// A zero that can be differentiated twice.
Tensor zero_of(const Tensor& features) { return features.narrow(0, 0, 0).square().sum(); }

/// A batch's groups, found on the host.
class GroupedRows {
 public:
  GroupedRows(const Tensor& features, const Tensor& labels, int64_t ignore_index,
              int64_t sub_batch_size)
      : groups(grouped(labels.cpu().contiguous(), ignore_index, sub_batch_size)),
        rows(features.index_select(0, at::tensor(groups.rows).to(features.device()))) {}

  Tensor indices(const std::vector<int64_t>& values) const {
    return at::tensor(values).to(rows.device());
  }

  /// [groups, size, d], for some groups of one size.
  Tensor members(const std::vector<int64_t>& some) const {
    std::vector<int64_t> starts(some.size());
    std::ranges::transform(some, starts.begin(), [&](int64_t g) { return groups.starts[g]; });
    const Tensor firsts = indices(starts).unsqueeze(1);
    return rows.index(
        {firsts + at::arange(groups.size(static_cast<int>(some[0])), firsts.options())});
  }

  cpu::Groups groups;
  Tensor rows;  // Group after group.

 private:
  static cpu::Groups grouped(const Tensor& labels, int64_t ignore_index, int64_t sub_batch_size) {
    return cpu::group_rows({labels.const_data_ptr<int64_t>(), static_cast<size_t>(labels.numel())},
                           ignore_index, sub_batch_size);
  }
};

/// Standardises the batch's channels as math/standard.h does, and returns the loss's weight.
double standardise(GroupedRows& batch) {
  const cpu::Groups& groups = batch.groups;
  const Tensor offsets = batch.rows.to(at::kDouble) - batch.rows[0].detach();
  const Tensor centred = offsets - offsets.mean(0);
  const Tensor variances = centred.square().mean(0);
  const bool varies =
      variances.mean().item<double>() >
      (batch.rows.element_size() == 4 ? math::kLeastVariance<float> : math::kLeastVariance<double>);
  const Tensor standard =
      varies ? centred * (variances + math::kRidge * variances.mean()).rsqrt() : centred * 0;
  std::vector<Tensor> between(groups.count());
  for (int g = 0; g < groups.count(); ++g) {
    const Tensor own = standard.detach().narrow(0, groups.starts[g], groups.size(g));
    between[g] = own.sum(0).square().sum() / groups.size(g);
  }
  batch.rows = standard.to(batch.rows.scalar_type());
  const math::Spread spread{standard.square().sum().item<double>(),
                            at::stack(between).sum().item<double>()};
  return spread.weight(groups.counted(), groups.count());
}

/// [groups, d]: whether each group brings each channel to its pairs.
Tensor channel_masks(const GroupedRows& batch, const math::SeparationRules& rules,
                     const Tensor& table) {
  const cpu::Groups& groups = batch.groups;
  const Tensor none =
      at::zeros({groups.count(), batch.rows.size(1)}, batch.rows.options().dtype(at::kBool));
  if (table.defined()) return none.scatter(1, table.index({batch.indices(groups.labels)}), true);
  if (!rules.chooses_among(batch.rows.size(1))) return none.logical_not();
  const Tensor rows = batch.rows.detach().to(at::kDouble);
  const Tensor total = rows.sum(0);
  std::vector<Tensor> scores(groups.count());
  for (int g = 0; g < groups.count(); ++g) {  // As `math::channel_score`.
    const Tensor own = rows.narrow(0, groups.starts[g], groups.size(g)).sum(0);
    scores[g] = own * groups.counted() - total * groups.size(g);
  }
  const Tensor ranked = at::stack(scores).argsort(/*stable=*/true, 1, /*descending=*/true);
  return none.scatter(1, ranked.narrow(1, 0, rules.channels), true);
}

/// The weighted terms, summed over pairs [P, n, d] whose first `split` rows are near.
Tensor pair_losses(const Tensor& points, int64_t split,
                   const math::SeparationFormula<double>& formula) {
  const int64_t size = points.size(1);
  const Tensor distances = pairwise_distances(points).clamp_min(formula.min_distance) *
                           (1 - at::eye(size, points.options()));
  const Tensor vertices = at::arange(size, points.options().dtype(at::kLong));
  const auto dtm_to = [&](int64_t first, int64_t count) {
    return dtm_of(distances.narrow(2, first, count).square(),
                  at::full({1}, count, vertices.options()), formula.mass, 2);
  };
  const Tensor births =
      at::softplus((dtm_to(0, split) - dtm_to(split, size - split)) * formula.coldness, 1, 40);
  const Tensor deaths =
      weighted_rips_pd0(distances, births, {.metric = Metric::kPrecomputed}).deaths;

  const Tensor near = births.narrow(1, 0, split);
  const Tensor far = births.narrow(1, split, size - split);
  const Tensor far_eldest = far.argmin(1, true);
  const Tensor inner = vertices.ne(near.argmin(1, true)) & vertices.ne(far_eldest + split);
  const Tensor birth = formula.near_factor * (near - formula.near_target).abs().sum() +
                       (far - formula.far_target).abs().sum();
  const Tensor overlap = formula.margin + deaths - far.gather(1, far_eldest);
  const Tensor margin = at::where(inner & vertices.lt(split), overlap, 0).relu().sum();
  const Tensor length = at::where(inner, deaths - births - formula.length, 0).abs().sum();
  return formula.weights.birth * birth + formula.weights.margin * margin +
         formula.weights.length * length;
}

}  // namespace

Tensor separation(const Tensor& features, const LossContext& context) {
  const math::SeparationRules rules = rules_from(context.settings);
  GroupedRows batch(features, context.tensors[0], rules.ignore_index, rules.sub_batch_size);
  const cpu::Groups& groups = batch.groups;
  Tensor loss = zero_of(features);
  if (groups.pairs == 0) return loss;
  const double weight = rules.adapts ? standardise(batch) : 1;

  // The near and the far groups of all pairs with the same two sizes.
  std::map<std::pair<int, int>, std::array<std::vector<int64_t>, 2>> alike;
  const auto add = [&](int near, int far) {
    auto& [nears, fars] = alike[{groups.size(near), groups.size(far)}];
    nears.push_back(near);
    fars.push_back(far);
  };
  for (int second = 0; second < groups.count(); ++second) {
    for (int first = 0; first < second; ++first) {
      if (groups.labels[first] == groups.labels[second] || !rules.share.takes(first, second)) {
        continue;
      }
      add(first, second);
      if (rules.both_orders) add(second, first);
    }
  }
  const auto formula =
      math::SeparationFormula<double>::of(read_numbers(context.tensors[1].cpu(), rules.balance),
                                          rules.balance, weight * rules.scale(groups.pair_rows));
  const Tensor masks =
      channel_masks(batch, rules, context.tensors.size() > 2 ? context.tensors[2] : Tensor());
  for (const auto& [sizes, pairs] : alike) {
    const auto& [nears, fars] = pairs;
    const Tensor kept = masks.index({batch.indices(nears)}) | masks.index({batch.indices(fars)});
    const Tensor points = at::cat({batch.members(nears), batch.members(fars)}, 1);
    loss = loss + pair_losses(points * kept.unsqueeze(1), sizes.first, formula);
  }
  return loss;
}

Tensor density(const Tensor& features, const LossContext& context) {
  const GroupedRows batch(features, context.tensors[0], context.settings[1], context.settings[0]);
  const cpu::Groups& groups = batch.groups;
  std::map<int, std::vector<int64_t>> alike;
  for (int group = 0; group < groups.count(); ++group) alike[groups.size(group)].push_back(group);
  Tensor loss = zero_of(features);
  for (const auto& [size, some] : alike) {
    const Diagram diagram = rips_pd0(batch.members(some));
    loss = loss + at::where(diagram.finite, diagram.deaths - context.tensors[1], 0).abs().sum();
  }
  return context.settings[2] == 0 ? loss : loss / std::max(groups.counted() - groups.count(), 1);
}

}  // namespace toporeg::ops::plain
