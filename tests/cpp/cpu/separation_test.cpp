#include "batches.h"
#include "cpu/each_set.h"

namespace toporeg::test {
namespace {

using Separation = EachSet;
INSTANTIATE_TEST_SUITE_P(, Separation, EachSet::names(), EachSet::name);

TEST_P(Separation, GivesTheWorkedValue) {
  const std::vector<double> features{0, 1, 4, 6};
  const std::vector<int64_t> labels{0, 0, 1, 1};
  const math::SeparationTotals totals =
      cpu::separation_loss<double>({{features.data(), 4, 1},
                                    labels.data(),
                                    {1, 2, 0.1, 2.5, 1.8, 0.3, 1, 1, 1, 1e-3},
                                    {10, 0, kIgnored, false, true, true},
                                    {}},
                                   nullptr, set().float64, cpu::Workers(1));
  EXPECT_NEAR(totals.loss, 0.7349671027, 1e-10);
}

TEST_P(Separation, AgreesWithTheReference) {
  for (const Case& spec : cases()) {
    SCOPED_TRACE(spec.name);
    const Batch<float> single(spec);
    const Batch<double> exact(spec);
    expect_reference_result(single, single.on_cpu(set()));
    expect_reference_result(exact, exact.on_cpu(set()));
  }
}

TEST_P(Separation, GradientIsTheSlopeInARandomDirection) {
  constexpr double kStep = 1e-8;
  for (const Case& spec : cases()) {
    if (spec.duplicates) continue;
    const Batch<double> batch(spec);
    const std::vector<double> gradient = batch.on_cpu(set()).gradient;
    const std::vector<double> direction = Batch<double>(spec, 1).features;
    Batch<double> ahead = batch;
    Batch<double> behind = batch;
    double slope = 0;
    for (size_t i = 0; i < gradient.size(); ++i) {
      if (std::isnan(direction[i])) continue;
      ahead.features[i] += kStep * direction[i];
      behind.features[i] -= kStep * direction[i];
      slope += gradient[i] * direction[i];
    }
    const double rise = ahead.on_cpu(set()).totals.loss - behind.on_cpu(set()).totals.loss;
    EXPECT_NEAR(rise / (2 * kStep), slope, 1e-5) << spec.name;
  }
}

TEST_P(Separation, ThreadsChangeNoBit) {
  using Sizes = std::vector<int>;
  Sizes long_tail(60, 3);
  long_tail[7] = 70;
  for (const Sizes& sizes : {Sizes(70, 2), Sizes(30, 11), Sizes{260, 230}, long_tail}) {
    for (const int channels : {0, 6}) {
      const Batch<float> batch({.name = "", .sizes = sizes, .width = 70, .channels = channels});
      const Outcome<float> alone = batch.on_cpu(set());
      for (const int threads : {2, 3}) {
        const Outcome<float> shared = batch.on_cpu(set(), threads);
        EXPECT_EQ(shared.totals.loss, alone.totals.loss);
        EXPECT_EQ(shared.gradient, alone.gradient);
      }
    }
  }
}

TEST_P(Separation, OverflowGivesNaNAndStaysInBounds) {
  for (const Case& spec : cases()) {
    Batch<float> batch(spec);
    batch.inflate();
    // Standardised rows are small again.
    EXPECT_EQ(std::isnan(batch.on_cpu(set()).totals.loss), !spec.adapts) << spec.name;
  }
}

}  // namespace
}  // namespace toporeg::test
