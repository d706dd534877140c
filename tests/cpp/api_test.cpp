// The C++ interface. The numbers behind it are held to GUDHI by the Python tests.
#include <ATen/ATen.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <gtest/gtest.h>
#include <toporeg/toporeg.h>
#include <torch/csrc/autograd/autograd.h>

namespace toporeg {
namespace {

at::Tensor column(at::ArrayRef<double> values) { return at::tensor(values).unsqueeze(1); }
at::Tensor integers(at::IntArrayRef values) { return at::tensor(values); }

class Loss : public testing::Test {
 protected:
  static constexpr double kWorkedValue = 0.7349671027;
  static constexpr SeparationOptions kWorked{.mass = 1, .temperature = 2, .balance = false};
  at::Tensor features = column({0, 1, 4, 6}).requires_grad_();
  at::Tensor labels = integers({0, 0, 1, 1});
};

TEST_F(Loss, ModuleAndFunctionGiveTheWorkedValueAndAGradient) {
  TopoSeparationLoss topo({.mass = 1, .temperature = 2, .balance = false});
  const at::Tensor loss = topo(features, labels, {.sub_batch_size = 2});
  EXPECT_NEAR(loss.item<double>(), kWorkedValue, 1e-10);
  EXPECT_TRUE(loss.equal(separation_loss(features, labels, kWorked)));

  loss.backward();
  const at::Tensor moved = features.detach() + column({0, 0, 0, 1e-7});
  const double slope = (topo(moved, labels) - loss).item<double>() / 1e-7;
  EXPECT_NEAR(features.grad()[3].item<double>(), slope, 1e-6);
}

TEST_F(Loss, OneOfTwoRanksSolvesTheOnlyPair) {
  const auto part = [&](int64_t rank) {
    return separation_loss(features, labels, kWorked, {.rank = {rank, 2}}).item<double>();
  };
  EXPECT_NEAR(part(0), kWorkedValue, 1e-10);
  EXPECT_EQ(part(1), 0);
  EXPECT_THROW(part(2), c10::ValueError);
}

TEST_F(Loss, AdaptsToTheScaleUnlessItHasATemperature) {
  EXPECT_TRUE(separation_loss(features * 7, labels).allclose(separation_loss(features, labels)));
  const SeparationOptions paper = SeparationOptions::paper();
  EXPECT_FALSE(separation_loss(features * 7, labels, paper)
                   .allclose(separation_loss(features, labels, paper)));
}

TEST_F(Loss, TheSeparationRateCountsDrawsThatConnect) {
  // The first class always connects, and the second when both of its draws are the same row.
  const at::Tensor rates = separation_rate(features, labels, 1.5, 2.5, 2, {.draws = 10'000});
  EXPECT_TRUE(rates.allclose(at::tensor({0., 0.5, 0.5, 0.}).view({2, 2}), 0.04));
}

TEST_F(Loss, TermsAddUpAndAreDetached) {
  const SeparationTerms terms = TopoSeparationLoss(kWorked)->terms(features, labels);
  EXPECT_NEAR((terms.birth + terms.margin + terms.length).item<double>(), kWorkedValue, 1e-10);
  EXPECT_EQ(terms.pairs.item<int64_t>(), 2);
  EXPECT_TRUE(terms.loss.requires_grad());
  EXPECT_FALSE(terms.birth.requires_grad());
  EXPECT_TRUE(terms.margin.equal(separation_terms(features, labels, kWorked).margin));
}

TEST_F(Loss, OptionsChangeBetweenStepsButNotInAClone) {
  TopoSeparationLoss topo;
  const at::Tensor before = topo(features, labels);
  const auto clone = topo->clone();
  topo->set_options(kWorked);
  topo->to(at::kHalf);
  EXPECT_NEAR(topo(features, labels).item<double>(), kWorkedValue, 1e-10);
  EXPECT_TRUE(clone->as<TopoSeparationLoss>()->forward(features, labels).equal(before));
}

TEST_F(Loss, BadOptionsAreRefusedAndChangeNothing) {
  TopoSeparationLoss topo(kWorked);
  EXPECT_THROW(topo->set_options({.mass = 2}), c10::ValueError);
  EXPECT_EQ(topo->options().mass, 1);
  EXPECT_THROW(topo(features, labels.to(at::kFloat)), c10::TypeError);
  EXPECT_THROW(topo(features, labels, {.sub_batch_size = 4}), c10::ValueError);
}

TEST(Weights, AreSoftplusOfTheGap) {
  const at::Tensor weights = separation_weights(column({0}), column({3}), column({1}), 1, 2);
  EXPECT_NEAR(weights.item<double>(), std::log1p(std::exp(1)), 1e-15);
}

TEST(Diagrams, HaveOneSlotPerVertex) {
  const Diagram batch = rips_pd0(at::stack({column({0, 1, 3, 7}), column({0, 0, 0, 2})}));
  EXPECT_TRUE(batch[0].deaths.equal(at::tensor({HUGE_VAL, 1.0, 2.0, 4.0})));
  EXPECT_TRUE(batch.lifetimes().sum(1).equal(at::tensor({7.0, 2.0})));
  EXPECT_EQ(batch[1].intervals().size(0), 2);
  EXPECT_THROW(batch.intervals(), c10::ValueError);
  const Diagram weighted = weighted_rips_pd0(column({0, 4}), at::tensor({2.0, 1.0}));
  EXPECT_TRUE(weighted.deaths.equal(at::tensor({3.5, HUGE_VAL})));
}

TEST(Diagrams, TakeMetricsLengthsAndPowers) {
  const at::Tensor points = at::tensor({0., 0., 3., 4., 9., 9.}).view({1, 3, 2});
  const Diagram padded = rips_pd0(points, {.lengths = integers({2}), .metric = Metric::kManhattan});
  EXPECT_TRUE(padded[0].deaths.equal(at::tensor({HUGE_VAL, 7.0, 0.0})));
  const at::Tensor distances = pairwise_distances(points[0]);
  EXPECT_TRUE(rips_pd0(distances, {.metric = Metric::kPrecomputed})
                  .deaths.equal(rips_pd0(points[0]).deaths));
  EXPECT_EQ(
      weighted_rips_pd0(column({0, 6}), at::tensor({4.0, 4.0}), {.p = 2}).deaths[1].item<double>(),
      5);
  EXPECT_THROW(weighted_rips_pd0(column({0}), at::tensor({1.0}), {.p = 3}), c10::ValueError);
}

TEST(Distances, AndTheirMeans) {
  const at::Tensor samples = column({1, -3, 8});
  EXPECT_TRUE(pairwise_distances(column({0}), samples)[0].equal(at::tensor({1.0, 3.0, 8.0})));
  EXPECT_DOUBLE_EQ(dtm(column({0}), samples, 2.0 / 3).item<double>(), std::sqrt(5));
  EXPECT_DOUBLE_EQ(dtm(column({0}), samples, 1, {.power = 1}).item<double>(), 4);
}

TEST_F(Loss, DensityAndSignature) {
  TopoDensityLoss density({.length = 1.25});
  EXPECT_EQ(density(features, labels).item<double>(), 0.5);
  density->options.reduction = Reduction::kSum;
  density(features, labels, 2).backward();
  EXPECT_TRUE(features.grad().equal(column({1, -1, -1, 1})));
  EXPECT_EQ(TopoSignatureLoss()(features, 2 * features).item<double>(), 1 + 9 + 4);
}

TEST(Selector, RanksByMeanTimesWeight) {
  ChannelSelector selector(2, 3, 1);
  selector->to(at::kHalf);
  EXPECT_EQ(selector->named_buffers()["means"].scalar_type(), at::kFloat);
  selector->update(at::tensor({1., 5., 2., 4., 0., 1.}).view({2, 3}), integers({0, 1}));
  const at::Tensor weight = at::tensor({1., 1., 3., -1., 1., 1.}).view({2, 3});
  EXPECT_TRUE(selector->select(weight).equal(integers({2, 2}).view({2, 1})));
}

TEST(Sampler, FillsEachSubBatchFromOneClass) {
  const at::Tensor labels = at::arange(20) % 3;
  const SubBatchSampler sampler(labels, {.sub_batches = 4, .sub_batch_size = 5});
  const at::Tensor drawn = labels.take(sampler.batches(0)).view({sampler.size(), 4, 5});
  EXPECT_TRUE(drawn.amin(2).equal(drawn.amax(2)));
  EXPECT_FALSE(sampler.batches(0).equal(sampler.batches(1)));
}

TEST(WithoutCuda, ACudaTensorIsToldHowToRebuild) {
  const auto op = c10::Dispatcher::singleton().findSchemaOrThrow("toporeg::_distances", "");
  torch::jit::Stack arguments{column({0}), column({1}), 0};
  try {
    op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CUDA), &arguments);
    FAIL();
  } catch (const c10::Error& error) {
    EXPECT_NE(error.msg().find("nvcc on PATH, and rebuild"), std::string::npos);
  }
}

TEST(Manual, ItsCodeRunsAndHasSecondDerivatives) {
  const at::Tensor features =
      at::arange(32 * 20, at::kDouble).sin().view({32, 20}).requires_grad_();
  const at::Tensor logits = features.narrow(1, 0, 2).detach();
  const at::Tensor labels = at::arange(32).div(16, "floor");
#include "manual.inc"
  const at::Tensor gradient = torch::autograd::grad({loss}, {features}, {}, true, true)[0];
  EXPECT_GT(torch::autograd::grad({gradient.square().sum()}, {features})[0].norm().item<double>(),
            0);
}

TEST(Fields, APathAsAGridAndAsAGraph) {
  const at::Tensor values = at::tensor({-3., 0., -2., 0., -1.}).requires_grad_();
  const Diagram diagram = grid_pd0(values.view({1, 5}), {.connectivity = Connectivity::kAxis});
  EXPECT_TRUE(diagram.intervals().flatten().equal(at::tensor({-3., HUGE_VAL, -2., 0., -1., 0.})));
  const at::Tensor edges = integers({0, 1, 2, 3, 1, 2, 3, 4}).view({2, 4});
  EXPECT_TRUE(graph_pd0(values, edges).killers.equal(diagram.killers));
  EXPECT_THROW(grid_pd0(values.view({1, 5}), {.ndim = 1}).intervals(), c10::ValueError);
  diagram.lifetimes().sum().backward();
  EXPECT_TRUE(values.grad().equal(at::tensor({0., 1., -1., 1., -1.})));
}

/// Scores rows by a sine wave, and only in evaluation mode.
struct Wave : torch::nn::Module {
  at::Tensor height = register_parameter("height", at::tensor({2.}));

  at::Tensor forward(const at::Tensor& rows) {
    EXPECT_FALSE(is_training());
    return height * rows.select(1, 0).sin();
  }
};

TEST(Boundary, TheModuleEqualsTheFunctionAndRestoresTheMode) {
  const at::Tensor points = at::linspace(1, 12, 50, at::kDouble).unsqueeze(1);
  const at::Tensor wanted = boundary_loss(2 * points.flatten().sin(), std::nullopt, {.keep = 2});
  ASSERT_GT(wanted.item<double>(), 3);
  for (const Domain domain : {Domain::kGrid, Domain::kGraph}) {
    TopoBoundaryLoss topo(
        points, {.domain = domain, .resolution = 50, .neighbours = 2, .keep = 2, .batch_size = 7});
    topo->to(at::kDouble);
    torch::nn::ModuleHolder<Wave> model;
    const at::Tensor loss = topo(model);
    EXPECT_TRUE(model->is_training());
    loss.backward();
    EXPECT_TRUE(loss.allclose(wanted));
    EXPECT_TRUE(model->height.grad().allclose(wanted));
    const auto clone = topo->clone();
    const auto wave = [](const at::Tensor& rows) { return 2 * rows.sin(); };
    EXPECT_TRUE(clone->as<TopoBoundaryLoss>()->forward(wave).allclose(wanted));
  }
}

}  // namespace
}  // namespace toporeg
