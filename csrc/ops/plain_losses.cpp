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
#include "math/scale.h"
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

/// [groups, d]: the sums of each group's `rows`.
Tensor group_sums(const cpu::Groups& groups, const Tensor& rows) {
  std::vector<Tensor> sums(groups.count());
  for (int g = 0; g < groups.count(); ++g) {
    sums[g] = rows.narrow(0, groups.starts[g], groups.size(g)).sum(0);
  }
  return at::stack(sums);
}

/// [groups, 1]
Tensor group_sizes(const GroupedRows& batch) {
  return at::tensor(batch.groups.starts).diff().unsqueeze(1).to(batch.rows.device());
}

/// [groups, d], as `math::channel_score` gives them for float64 `rows`.
Tensor channel_scores(const GroupedRows& batch, const Tensor& rows) {
  const Tensor sums = group_sums(batch.groups, rows.detach());
  return sums * batch.groups.counted() - sums.sum(0) * group_sizes(batch);
}

/// What the loss sees of a batch.
struct Seen {
  Tensor rows;
  Tensor scores;
  double weight;
};

/// As math/standard.h does it, and with the same ties.
Seen standardised(const GroupedRows& batch) {
  const double count = batch.groups.counted();
  Tensor offsets = batch.rows.to(at::kDouble) - batch.rows[0].detach();
  const double unit = math::unit_scale(offsets.abs().max().item<double>());
  offsets = offsets * unit;  // Or the derivatives of the scales could overflow.
  const Tensor variances =
      (offsets.square().sum(0) * count - offsets.sum(0).square()) / (count * count);
  const bool varies =
      variances.mean().item<double>() / unit / unit >
      (batch.rows.element_size() == 4 ? math::kLeastVariance<float> : math::kLeastVariance<double>);
  const Tensor scales =
      varies ? (variances + math::kRidge * variances.mean()).rsqrt() : variances * 0;
  const Tensor standard = (offsets - offsets.mean(0)) * scales;
  const Tensor between = group_sums(batch.groups, standard.detach()).square() / group_sizes(batch);
  const math::Spread spread{standard.square().sum().item<double>(), between.sum().item<double>()};
  return {standard.to(batch.rows.scalar_type()), channel_scores(batch, offsets) * scales.detach(),
          spread.weight(batch.groups.counted(), batch.groups.count())};
}

/// [groups, d]: whether each group brings each channel to its pairs.
Tensor channel_masks(const GroupedRows& batch, const math::SeparationRules& rules,
                     const Tensor& scores, const Tensor& table) {
  const cpu::Groups& groups = batch.groups;
  const Tensor none =
      at::zeros({groups.count(), batch.rows.size(1)}, batch.rows.options().dtype(at::kBool));
  if (table.defined()) return none.scatter(1, table.index({batch.indices(groups.labels)}), true);
  if (!rules.chooses_among(batch.rows.size(1))) return none.logical_not();
  const Tensor ranked = scores.argsort(/*stable=*/true, 1, /*descending=*/true);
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
  const Seen seen = rules.adapts
                        ? standardised(batch)
                        : Seen{batch.rows, channel_scores(batch, batch.rows.to(at::kDouble)), 1};
  batch.rows = seen.rows;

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
  const auto formula = math::SeparationFormula<double>::of(
      read_numbers(context.tensors[1].cpu(), rules.balance), rules.balance,
      seen.weight * rules.scale(groups.pair_rows));
  const Tensor masks = channel_masks(batch, rules, seen.scores,
                                     context.tensors.size() > 2 ? context.tensors[2] : Tensor());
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
