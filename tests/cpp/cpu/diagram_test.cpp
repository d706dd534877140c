#include "batches.h"
#include "clouds.h"
#include "cpu/dtm.h"
#include "cpu/each_set.h"
#include "cpu/rips.h"

namespace toporeg::test {
namespace {

using Diagrams = EachSet;
INSTANTIATE_TEST_SUITE_P(, Diagrams, EachSet::names(), EachSet::name);

template <class T>
void check_rips(const cpu::InstructionSet& set, int64_t size, bool tied, bool weighted) {
  constexpr int64_t kChannels = 3;
  const std::vector<T> points = random_values<T>(size * kChannels, tied, size);
  const std::vector<T> weights = random_values<T>(weighted ? size : 0, tied, 99);
  const cpu::Clouds<T> clouds{points.data(), weights.data(), 1, size, kChannels};
  Pairing<T> found{std::vector<T>(size), std::vector<int64_t>(2 * size)};
  cpu::rips(clouds, found.deaths.data(), found.killers.data(), set.kernels<T>(), cpu::Workers(1));
  const Pairing<T> wanted = kruskal(points, weights, kChannels);
  expect_near(found.deaths, wanted.deaths, tied ? 0 : 1e-6);
  EXPECT_EQ(found.killers, wanted.killers);

  // Moving all points together changes no death.
  const std::vector<T> ones(size, 1);
  std::vector<T> by_points(points.size());
  std::vector<T> by_weights(weights.size());
  cpu::rips_backward(clouds, found.deaths.data(), found.killers.data(), ones.data(),
                     by_points.data(), by_weights.data(), cpu::Workers(1));
  EXPECT_NEAR(std::reduce(by_points.begin(), by_points.end()), 0, 1e-4);
  EXPECT_EQ(std::reduce(by_weights.begin(), by_weights.end()), weighted ? size - 1 : 0);
}

TEST_P(Diagrams, RipsPairsAsKruskalDoes) {
  for (const int size : {1, 2, 3, 8, 17, 32, 65}) {
    for (const bool tied : {false, true}) {
      for (const bool weighted : {false, true}) {
        SCOPED_TRACE(testing::Message() << size << " points, " << tied << weighted);
        check_rips<float>(set(), size, tied, weighted);
        check_rips<double>(set(), size, tied, weighted);
      }
    }
  }
}

template <class T>
void check_dtm(const cpu::InstructionSet& set, int64_t count, int64_t channels, double mass) {
  constexpr int64_t kSamples = 37;
  const bool tied = channels < 3;
  const std::vector<T> queries = random_values<T>(count * channels, tied, 1);
  const std::vector<T> samples = random_values<T>(kSamples * channels, tied, 2);
  const std::vector<T> by_values = random_values<T>(count, false, 3);
  const cpu::Rows<const T> query_rows{queries.data(), count, channels};
  const cpu::Rows<const T> sample_rows{samples.data(), kSamples, channels};
  std::vector<T> values(count);
  std::vector<T> by_queries(queries.size());
  std::vector<T> by_samples(samples.size());
  cpu::dtm(query_rows, sample_rows, mass, values.data(), set.kernels<T>(), cpu::Workers(2));
  cpu::dtm_backward(query_rows, sample_rows, mass, by_values.data(), by_queries.data(),
                    by_samples.data(), set.kernels<T>(), cpu::Workers(2));
  const Dtm wanted = dtm_by_sorting(queries, samples, channels, mass, by_values);
  const double tolerance = sizeof(T) == 4 ? 1e-4 : 1e-12;
  expect_near(values, wanted.values, tolerance);
  expect_near(by_queries, wanted.by_queries, tolerance);
  expect_near(by_samples, wanted.by_samples, tolerance);
}

TEST_P(Diagrams, DtmAgreesWithSorting) {
  for (const auto& [count, channels] : {std::pair{0, 4}, {1, 1}, {300, 2}, {21, 90}}) {
    for (const double mass : {0.01, 0.1, 0.55, 1.0}) {
      SCOPED_TRACE(testing::Message() << count << " x " << channels << ", mass " << mass);
      check_dtm<float>(set(), count, channels, mass);
      check_dtm<double>(set(), count, channels, mass);
    }
  }
}

}  // namespace
}  // namespace toporeg::test
