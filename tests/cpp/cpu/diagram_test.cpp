#include "cpu/each_set.h"
#include "cpu/sketch.h"
#include "cpu/sparse_rips.h"
#include "diagram_checks.h"

namespace toporeg::test {
namespace {

class OnClouds : public EachSet {
 protected:
  template <class T>
  cpu::CloudOps<T> ops() const {
    return {set().kernels<T>().clouds, cpu::Workers(2)};
  }

  /// Both algorithms must give the same bits.
  template <class T>
  void compare_algorithms(Rows<const T> points, Metric metric, Filtration filtration) const {
    const cpu::CloudKernels<T>& kernels = set().kernels<T>().clouds;
    const std::vector<T> weights = random_values<T>(points.count, true, 1);
    cpu::RipsCloud<T> cloud{
        points,
        filtration == Filtration::kPlain ? nullptr : weights.data(),
        math::Ruler<T>::for_sums(metric, kernels.magnitude_of(points).largest()),
        filtration,
        {}};
    Diagrams<T> dense(points.count);
    Diagrams<T> sparse(points.count);
    cloud.pairing = dense.pairing();
    kernels.dense_rips(cloud, cpu::Workers(2));
    cloud.pairing = sparse.pairing();
    cpu::sparse_rips(cloud, kernels, cpu::Workers(2));
    ASSERT_EQ(sparse.deaths, dense.deaths);
    ASSERT_EQ(sparse.killers, dense.killers);
  }
};

INSTANTIATE_TEST_SUITE_P(, OnClouds, EachSet::names(), EachSet::name);

/// Normal, tied, all equal, clustered, or each point at a scale of its own.
template <class T>
std::vector<T> awkward_points(int kind, int64_t size, int64_t channels, unsigned seed) {
  std::vector<T> points = random_values<T>(size * channels, kind == 1, seed);
  for (int64_t i = 0; i < size * channels; ++i) {
    const int64_t point = i / channels;
    if (kind == 2) points[i] = 3;
    if (kind == 3) points[i] += static_cast<T>(40 * ((point % 13 + 1) * (i % channels + 1) % 13));
    if (kind == 4) points[i] = std::ldexp(points[i], static_cast<int>(point % 61) - 30);
  }
  return points;
}

TEST_P(OnClouds, RipsPairsAsKruskalDoes) {
  for (const int size : {1, 2, 3, 8, 17, 32, 65}) {
    for (const Filtration filtration : kFiltrations) {
      for (const Metric metric : {kMetrics[size % 3], Metric::kPrecomputed}) {
        check_rips<float>(ops<float>(), {size, 3, true, metric, filtration});
        check_rips<double>(ops<double>(), {size, 3, size % 2 == 0, metric, filtration});
      }
    }
  }
}

TEST_P(OnClouds, BoruvkaPairsAsPrimDoes) {
  for (int trial = 0; trial < 80; ++trial) {
    SCOPED_TRACE(trial);
    std::mt19937 random(trial);
    const int64_t size = trial < 10 ? 1 + trial : 10 + static_cast<int64_t>(random() % 400);
    const int64_t channels = trial % 7 == 0 ? 40 : 1 + static_cast<int64_t>(random() % 5);
    const auto compare = [&](const auto& points) {
      compare_algorithms(Rows{points.data(), size, channels}, kMetrics[trial % 3],
                         kFiltrations[trial % 4]);
    };
    if (random() % 2 == 0) {
      compare(awkward_points<float>(trial % 5, size, channels, trial));
    } else {
      compare(awkward_points<double>(trial % 5, size, channels, trial));
    }
  }
}

/// Mostly in a plane, so that a sketch pays.
std::vector<float> flat_points(int64_t size, int64_t channels) {
  const std::vector<float> plane = random_values<float>(2 * size, true, 1);
  std::vector<float> points = random_values<float>(size * channels, true, 2);
  for (int64_t i = 0; i < size * channels; ++i) {
    points[i] =
        points[i] * static_cast<float>(i % channels < 3) + 4 * plane[i / channels * 2 + i % 2];
  }
  return points;
}

TEST_P(OnClouds, ASketchChangesNoBit) {
  const std::vector<float> points = flat_points(1300, 96);
  const Rows<const float> rows{points.data(), 1300, 96};
  const cpu::Sketcher<float> sketcher(rows, rows, 1, {Metric::kEuclidean, 1, 1},
                                      set().float32.clouds, cpu::Workers(2));
  ASSERT_NE(sketcher.of_samples().rows.data, nullptr);
  compare_algorithms(rows, Metric::kEuclidean, Filtration::kP1);
}

TEST_P(OnClouds, DtmAgreesWithSorting) {
  for (const PairCase& spec : {PairCase{0, 5, 4, Metric::kEuclidean},
                               {1, 1, 1, Metric::kEuclidean},
                               {70, 300, 2, Metric::kEuclidean},
                               {110, 110, 9, Metric::kEuclidean},
                               {30, 120, 1, Metric::kManhattan},
                               {21, 37, 140, Metric::kEuclidean},
                               {9, 200, 3, Metric::kCosine}}) {
    for (const auto& [mass, power] :
         {std::pair{0.01, 2.0F}, {0.1, 1.0F}, {0.55, 3.5F}, {1.0, 2.0F}}) {
      check_dtm<float>(ops<float>(), spec, mass, power);
      check_dtm<double>(ops<double>(), spec, mass, power);
    }
  }
}

TEST_P(OnClouds, DistancesAgreeWithTheirDefinition) {
  for (const Metric metric : kMetrics) {
    for (const PairCase& spec : {PairCase{0, 3, 2, metric},
                                 {1, 1, 1, metric},
                                 {67, 67, 2, metric},
                                 {135, 9, 5, metric},
                                 {7, 18, 90, metric}}) {
      check_distances<float>(ops<float>(), spec);
      check_distances<double>(ops<double>(), spec);
    }
  }
}

TEST(Directions, AreUnitVectors) { check_directions<float>(plainest_cpu<float>()); }

TEST_P(OnClouds, DensityIsTheSameOnEverySet) {
  check_density<float>(ops<float>(), {3, 9, 3, -1, 3, 9, 4, 3, 9}, 0);
  check_density<double>(ops<double>(), {3, 3, -1, 3, 3, 3, 9, -1, -1}, 3);
}

TEST_P(OnClouds, FlawsGiveNaN) { check_flawed_clouds<float>(ops<float>()); }

}  // namespace
}  // namespace toporeg::test
