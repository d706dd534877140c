#include "cpu/separation.h"

#include <algorithm>
#include <optional>

#include "cpu/buffer.h"
#include "cpu/error.h"

namespace toporeg::cpu {
namespace {

template <class T>
void zero(Rows<T> rows, Workers workers) {
  constexpr int64_t kBlock = 1 << 14;
  const int64_t size = rows.count * rows.width;
  workers.worth(size / 16).for_each((size + kBlock - 1) / kBlock, [&](int64_t block, int) {
    std::fill_n(rows.data + block * kBlock, std::min(kBlock, size - block * kBlock), T{0});
  });
}

}  // namespace

template <class T>
math::SeparationTotals separation_loss(const SeparationBatch<T>& batch, T* gradient,
                                       const Kernels<T>& kernels, Workers workers) {
  const math::SeparationRules& rules = batch.rules;
  const Rows<const T> features = batch.features;
  const Groups groups = group_rows({batch.labels, static_cast<size_t>(features.count)},
                                   rules.ignore_index, rules.sub_batch_size);
  require(groups.pair_work <= math::kMaxPairWork,
          "the batch is too much work: the squared sizes of its ", groups.pairs,
          " pairs of groups add up to ", groups.pair_work, ", and the limit is ",
          math::kMaxPairWork,
          "; keep fewer rows of the largest classes, for instance by labelling the ",
          "others ignore_index");

  std::optional<ChannelSets> channels;
  const Rows<const int64_t> table = batch.class_channels;
  if (table.width > 0) {
    channels.emplace(groups.count(), features.width, table.width);
    channels->take_from_table(groups, table.data, table.count, table.width);
  }
  const Rows<T> by_features{gradient, features.count, features.width};
  if (gradient != nullptr) zero(by_features, workers);
  if (groups.pairs == 0) return {};

  const bool chooses = !channels && rules.chooses_among(features.width);
  const int64_t adapted_width = rules.adapts ? features.width : 0;
  const Buffer<double> sums_memory(chooses || rules.adapts ? (groups.count() + 1) * features.width
                                                           : 0);
  const Buffer<math::Spread> spreads(adapted_width);
  const Buffer<math::ChannelScale<T>> scales(adapted_width);
  const Buffer<T> standard(channels || chooses ? 0 : features.count * adapted_width);
  const Statistics<T> statistics{{sums_memory.data(), groups.count() + 1, features.width},
                                 spreads.data(),
                                 scales.data(),
                                 {standard.data(), features.count, features.width}};
  if (chooses || rules.adapts) kernels.sum_groups(features, groups, statistics, workers);
  const double weight =
      rules.adapts ? kernels.standardise(features, groups, statistics, workers) : 1;

  const double scale = rules.scale(groups.pair_rows);
  math::Terms<double> sums{math::kNaN<double>, 0, 0};
  if (rules.adapts ? !std::isnan(weight) : kernels.rows_are_finite(features, groups, workers)) {
    if (chooses) {
      channels.emplace(groups.count(), features.width, rules.channels);
      kernels.choose_channels(statistics, groups, *channels, workers);
    }
    if (channels) channels->number_columns();
    const auto formula = math::SeparationFormula<T>::of(batch.numbers, rules.balance, scale);
    const SeparationPairs<T> pairs{{standard.data() != nullptr ? standard.data() : features.data,
                                    features.count, features.width},
                                   groups,
                                   channels ? &*channels : nullptr,
                                   scales.data(),
                                   formula,
                                   rules.share,
                                   rules.orders(),
                                   by_features};
    sums = kernels.separate(pairs, workers);
    if (rules.adapts && gradient != nullptr)
      kernels.unstandardise(features, pairs, weight, workers);
  }

  const auto totals = math::SeparationTotals::of<T>(sums, scale, batch.numbers, weight,
                                                    groups.pairs * rules.orders());
  if (std::isnan(totals.loss) && gradient != nullptr) {
    // A gradient scaler looks at the gradient, not the loss, to decide whether to skip a step.
    for (const int row : groups.rows) std::fill_n(by_features[row], features.width, math::kNaN<T>);
  }
  return totals;
}

template math::SeparationTotals separation_loss(const SeparationBatch<float>&, float*,
                                                const Kernels<float>&, Workers);
template math::SeparationTotals separation_loss(const SeparationBatch<double>&, double*,
                                                const Kernels<double>&, Workers);

}  // namespace toporeg::cpu
