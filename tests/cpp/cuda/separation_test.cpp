#include "batches.h"
#include "cuda/emulated_device.h"

namespace toporeg::test {
namespace {

template <class T>
Outcome<T> emulate(const SeparationBatch<T>& batch, EmulatedDevice&& device = EmulatedDevice(),
                   const double* numbers = nullptr, bool with_gradient = true) {
  T loss = 0;
  std::vector<T> terms(3);
  int64_t pairs = -1;
  std::vector<T> gradient(with_gradient ? batch.features.count * batch.features.width : 0, 7);
  cuda::separation_loss<T>(batch, numbers, {&loss, terms.data(), &pairs, gradient.data()}, device);
  return {{loss, {terms[0], terms[1], terms[2]}, pairs}, gradient};
}

Batch<float> small_batch(int channels = 2, int table_width = 0) {
  return Batch<float>({.name = "",
                       .sizes = {4, 3, 5},
                       .width = 6,
                       .channels = channels,
                       .table_width = table_width,
                       .ignored = 2});
}

using Grid = testing::TestWithParam<Case>;
INSTANTIATE_TEST_SUITE_P(, Grid, testing::ValuesIn(cases()), name_of);

TEST_P(Grid, Float32AgreesWithTheCpu) {
  const Batch<float> batch(GetParam());
  expect_reference_result(batch, emulate(batch.view()));
}

TEST_P(Grid, Float64AgreesWithTheCpu) {
  const Batch<double> batch(GetParam());
  expect_reference_result(batch, emulate(batch.view()));
}

TEST(Separation, TheNumberOfBlocksChangesNoBitOfTheGradient) {
  for (const int channels : {0, 2}) {
    const Batch<float> batch = small_batch(channels);
    EXPECT_EQ(emulate(batch.view(), EmulatedDevice(1)).gradient,
              emulate(batch.view(), EmulatedDevice(5)).gradient);
  }
}

TEST(Separation, EachRankSolvesTheCpusShare) {
  const Batch<double> batch({.name = "", .sizes = {2, 3, 1, 4, 2}, .width = 3, .channels = 1});
  SeparationBatch<double> view = batch.view();
  view.rules.share = {2, 3};
  std::vector<double> wanted(batch.features.size());
  const math::SeparationTotals totals = cpu::separation_loss(
      view, wanted.data(), cpu::active_instruction_set().float64, cpu::Workers(1));
  const Outcome<double> found = emulate(view);
  EXPECT_NEAR(found.totals.loss, totals.loss, 1e-9);
  expect_near(found.gradient, wanted, 1e-9);
}

TEST(Separation, NumbersOnTheDeviceOverrideAndNoGradientIsNeeded) {
  const Batch<float> batch = small_batch();
  SeparationBatch<float> view = batch.view();
  const math::SeparationNumbers numbers = std::exchange(view.numbers, {});
  EXPECT_EQ(emulate(view, EmulatedDevice(), &numbers.mass, false).totals.loss,
            emulate(batch.view()).totals.loss);
}

TEST(Separation, NoPairGivesZerosEvenFromFlawedRows) {
  for (const std::vector<int>& sizes : {std::vector<int>{}, {1}, {5}}) {
    for (const int mode : {0, 1, 2, 3}) {
      Batch<float> batch(
          {.name = "", .sizes = sizes, .width = 2, .channels = mode % 2, .adapts = mode > 1});
      std::ranges::fill(batch.features, math::kNaN<float>);
      const Outcome<float> found = emulate(batch.view());
      EXPECT_EQ(found.totals.loss, 0);
      EXPECT_EQ(found.totals.pairs, 0);
      EXPECT_EQ(found.gradient, std::vector<float>(batch.features.size()));
    }
  }
}

TEST(Separation, FlawsAndOverflowGiveNaNInTheCountedRows) {
  for (const int channels : {0, 1}) {
    Batch<float> flawed = small_batch(channels);
    Batch<float> inflated = flawed;
    *std::ranges::find_if(flawed.features, [](float x) { return std::isfinite(x); }) = INFINITY;
    inflated.inflate();
    Batch<float> adapting = flawed;
    adapting.spec.adapts = true;
    for (const Batch<float>& batch : {flawed, inflated, adapting}) {
      const Outcome<float> found = emulate(batch.view());
      EXPECT_TRUE(std::isnan(found.totals.loss));
      EXPECT_EQ(std::ranges::count_if(found.gradient, [](float x) { return std::isnan(x); }),
                12 * 6);
      EXPECT_EQ(std::ranges::count(found.gradient, 0), 2 * 6);
    }
  }
}

TEST(Separation, ExtremeNumbersStayWithinTheFixedPoint) {
  for (const double weight : {1e-12, 1e12}) {
    const Batch<double> batch({.name = "", .sizes = {9, 1, 4}, .width = 3, .temperature = 0.01});
    SeparationBatch<double> view = batch.view();
    view.rules.mean = false;
    view.numbers.birth_weight = view.numbers.margin_weight = view.numbers.length_weight = weight;
    std::vector<double> wanted(batch.features.size());
    cpu::separation_loss(view, wanted.data(), cpu::active_instruction_set().float64,
                         cpu::Workers(1));
    expect_near(emulate(view).gradient, wanted, 1e-9 * weight);
  }
}

TEST(SeparationDeathTest, BadContentsFailAnAssertionAndNothingElse) {
  Batch<float> batch = small_batch(0, 2);
  SeparationBatch<float> view = batch.view();
  view.rules.sub_batch_size = 7;
  EXPECT_DEATH(emulate(view), "labels must be the same within each run");
  view = batch.view();
  view.class_channels.count = 2;
  EXPECT_DEATH(emulate(view), "labels must index the rows");
  batch.table[3] = int64_t{1} << 32;
  EXPECT_DEATH(emulate(batch.view()), "must index the channels");
}

/// The host's plan for an H100, which has 132 multiprocessors.
class Plan : public testing::Test {
 protected:
  void SetUp() override { emulator::dry_run = true; }
  void TearDown() override { emulator::dry_run = false; }

  template <class T>
  static std::pair<int, size_t> launches_and_bytes(int64_t rows, int64_t width, int64_t channels,
                                                   bool adapts = true) {
    EmulatedDevice device(132);
    T unused = 0;
    emulator::launches = 0;
    cuda::separation_loss<T>({{nullptr, rows, width},
                              nullptr,
                              {},
                              {channels, 0, kIgnored, true, true, true, {}, adapts},
                              {}},
                             nullptr, {nullptr, nullptr, nullptr, &unused}, device);
    return {emulator::launches, device.workspace_bytes()};
  }
};

TEST_F(Plan, TheUsualBatchTakesThreeLaunchesAndOneMoreToAdapt) {
  EXPECT_EQ(launches_and_bytes<float>(128, 128, 10, false).first, 3);
  EXPECT_EQ(launches_and_bytes<float>(128, 128, 0, false).first, 3);
  EXPECT_EQ(launches_and_bytes<float>(128, 128, 10).first, 4);
}

TEST_F(Plan, ALargeBatchHasABoundedWorkspace) {
  EXPECT_LT(launches_and_bytes<float>(4096, 512, 10).second, 200'000'000);
}

TEST_F(Plan, EveryShapeGetsLaunchesThatAGpuAccepts) {
  for (const int64_t rows : {0, 1, 2, 37, 256, 257, 16384}) {
    for (const int64_t width : {1, 300, 100'000}) {
      for (const int64_t channels : {0, 1, 10, 999}) {
        EXPECT_NO_THROW(launches_and_bytes<float>(rows, width, channels));
        EXPECT_NO_THROW(launches_and_bytes<double>(rows, width, channels));
      }
    }
  }
}

}  // namespace
}  // namespace toporeg::test
