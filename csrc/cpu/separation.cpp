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

/// What is known of a batch that has pairs, before they are solved.
template <class T>
class Survey {
 public:
  Survey(const SeparationBatch<T>& batch, const Groups& groups, const Kernels<T>& kernels,
         Workers workers)
      : features_(batch.features),
        has_table_(batch.class_channels.width > 0),
        chooses_(!has_table_ && batch.rules.chooses_among(features_.width)),
        adapted_width_(batch.rules.adapts ? features_.width : 0),
        sums_((groups.count() + 1) * (chooses_ ? features_.width : adapted_width_)),
        spreads_(adapted_width_),
        scales_(adapted_width_),
        standard_(has_table_ || chooses_ ? 0 : features_.count * adapted_width_),
        statistics_{{sums_.data(), groups.count() + 1, features_.width},
                    spreads_.data(),
                    scales_.data(),
                    {standard_.data(), features_.count, features_.width}} {
    if (sums_.data() != nullptr) kernels.sum_groups(features_, groups, statistics_, workers);
    if (batch.rules.adapts) {
      weight_ = kernels.standardise(features_, groups, statistics_, workers);
    } else if (!kernels.rows_are_finite(features_, groups, workers)) {
      weight_ = math::kNaN<double>;
    }
  }

  bool chooses() const { return chooses_; }
  const Statistics<T>& statistics() const { return statistics_; }

  /// Of the whole loss. It is NaN if the rows are flawed.
  double weight() const { return weight_; }

  /// As `SeparationPairs` wants them.
  Rows<const T> rows() const {
    return {standard_.data() != nullptr ? standard_.data() : features_.data, features_.count,
            features_.width};
  }

 private:
  Rows<const T> features_;
  bool has_table_;
  bool chooses_;
  int64_t adapted_width_;
  Buffer<double> sums_;
  Buffer<math::Spread> spreads_;
  Buffer<math::ChannelScale<T>> scales_;
  Buffer<T> standard_;
  Statistics<T> statistics_;
  double weight_ = 1;
};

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

  const Survey<T> survey(batch, groups, kernels, workers);
  const double scale = rules.scale(groups.pair_rows);
  math::Terms<double> sums{math::kNaN<double>, 0, 0};
  if (!std::isnan(survey.weight())) {
    if (survey.chooses()) {
      channels.emplace(groups.count(), features.width, rules.channels);
      kernels.choose_channels(survey.statistics(), groups, *channels, workers);
    }
    if (channels) channels->number_columns();
    const auto formula = math::SeparationFormula<T>::of(batch.numbers, rules.balance, scale);
    const SeparationPairs<T> pairs{survey.rows(),
                                   groups,
                                   channels ? &*channels : nullptr,
                                   survey.statistics().scales,
                                   formula,
                                   rules.share,
                                   rules.orders(),
                                   by_features};
    sums = kernels.separate(pairs, workers);
    if (rules.adapts && gradient != nullptr) {
      kernels.unstandardise(features, pairs, survey.weight(), workers);
    }
  }

  const auto totals = math::SeparationTotals::of<T>(sums, scale, batch.numbers, survey.weight(),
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
