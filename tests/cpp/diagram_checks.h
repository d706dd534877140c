// What every back end must do with clouds. `kernels` has the methods that `ops::Backend` calls.
#pragma once

#include "batches.h"
#include "clouds.h"
#include "cpu/rips.h"

namespace toporeg::test {

template <class T>
void check_rips(auto&& kernels, int64_t size, int64_t channels, bool tied, bool weighted) {
  SCOPED_TRACE(testing::Message() << size << " points, tied " << tied << ", weighted " << weighted);
  constexpr int64_t kCount = 3;
  const std::vector<T> points = random_values<T>(kCount * size * channels, tied, size);
  const std::vector<T> weights = random_values<T>(weighted ? kCount * size : 0, tied, 99);
  const std::vector<T> by_deaths = random_values<T>(kCount * size, false, 5);
  const Clouds<T> clouds{points.data(), weights.data(), kCount, size, channels};
  Pairing<T> wanted;
  for (int64_t cloud = 0; cloud < kCount; ++cloud) {
    const auto part = [&](const std::vector<T>& all) {
      const int64_t length = std::ssize(all) / kCount;
      return std::vector<T>(all.begin() + cloud * length, all.begin() + (cloud + 1) * length);
    };
    const Pairing<T> one = kruskal(part(points), part(weights), channels);
    wanted.deaths.insert(wanted.deaths.end(), one.deaths.begin(), one.deaths.end());
    wanted.killers.insert(wanted.killers.end(), one.killers.begin(), one.killers.end());
  }

  Pairing<T> found{std::vector<T>(kCount * size), std::vector<int64_t>(2 * kCount * size)};
  kernels.rips(clouds, found.deaths.data(), found.killers.data());
  expect_near(found.deaths, wanted.deaths, tied ? 0 : 1e-5);
  ASSERT_EQ(found.killers, wanted.killers);

  std::vector<T> by_points(points.size());
  std::vector<T> by_weights(weights.size());
  kernels.rips_backward(clouds, found.deaths.data(), found.killers.data(), by_deaths.data(),
                        by_points.data(), by_weights.data());
  // The Python tests hold the CPU's gradient to autograd's.
  std::vector<T> wanted_by_points(points.size());
  std::vector<T> wanted_by_weights(weights.size());
  cpu::rips_backward(clouds, found.deaths.data(), found.killers.data(), by_deaths.data(),
                     wanted_by_points.data(), wanted_by_weights.data(), cpu::Workers(1));
  expect_near(by_points, wanted_by_points, 1e-5);
  expect_near(by_weights, wanted_by_weights, 1e-5);
}

template <class T>
void check_dtm(auto&& kernels, int64_t count, int64_t channels, double mass) {
  SCOPED_TRACE(testing::Message() << count << " x " << channels << ", mass " << mass);
  constexpr int64_t kSamples = 37;
  const bool tied = channels < 3;
  const std::vector<T> queries = random_values<T>(count * channels, tied, 1);
  const std::vector<T> samples = random_values<T>(kSamples * channels, tied, 2);
  const std::vector<T> by_values = random_values<T>(count, false, 3);
  const Rows<const T> query_rows{queries.data(), count, channels};
  const Rows<const T> sample_rows{samples.data(), kSamples, channels};
  std::vector<T> values(count);
  std::vector<T> by_queries(queries.size());
  std::vector<T> by_samples(samples.size());
  kernels.dtm(query_rows, sample_rows, mass, values.data());
  kernels.dtm_backward(query_rows, sample_rows, mass, by_values.data(), by_queries.data(),
                       by_samples.data());
  const Dtm wanted = dtm_by_sorting(queries, samples, channels, mass, by_values);
  const double tolerance = sizeof(T) == 4 ? 1e-4 : 1e-12;
  expect_near(values, wanted.values, tolerance);
  expect_near(by_queries, wanted.by_queries, tolerance);
  expect_near(by_samples, wanted.by_samples, tolerance);
}

template <class T>
void check_flawed_clouds(auto&& kernels) {
  std::vector<T> points = random_values<T>(2 * 5, false, 0);
  points[2] = math::kInfinity<T>;
  const Clouds<T> clouds{points.data(), nullptr, 2, 5, 1};
  std::vector<T> results(10);
  std::vector<int64_t> killers(20);
  std::vector<T> gradient(10);
  const auto flaws = [](const std::vector<T>& values) {
    return std::ranges::count_if(values, [](T value) { return std::isnan(value); });
  };
  kernels.rips(clouds, results.data(), killers.data());
  kernels.rips_backward(clouds, results.data(), killers.data(), points.data(), gradient.data(),
                        static_cast<T*>(nullptr));
  EXPECT_EQ(flaws(results), 5);
  EXPECT_EQ(flaws(gradient), 5);
  const Rows<const T> rows{points.data(), 10, 1};
  kernels.dtm(rows, rows, 0.7, results.data());
  EXPECT_EQ(flaws(results), 10);
}

}  // namespace toporeg::test
