// What every back end must do with clouds. `kernels` has the methods that `ops::Backend` calls.
#pragma once

#include "batches.h"
#include "clouds.h"
#include "cpu/clouds.h"

namespace toporeg::test {

template <class T>
inline constexpr double kTolerance = sizeof(T) == 4 ? 2e-4 : 1e-11;

/// For what only the Python tests hold to an independent reference.
template <class T>
cpu::CloudOps<T> plainest_cpu() {
  return {cpu::instruction_sets().back()->kernels<T>().clouds, cpu::Workers(1)};
}

/// Three clouds, the last two padded with NaN.
template <class T>
struct PaddedClouds {
  static constexpr int64_t kCount = 3;
  int64_t size;
  int64_t channels;
  std::vector<int64_t> lengths{size, (size + 1) / 2, std::min<int64_t>(size, 1)};
  std::vector<T> values;

  PaddedClouds(int64_t size, int64_t channels, bool tied, unsigned seed)
      : size(size),
        channels(channels),
        values(random_values<T>(kCount * size * channels, tied, seed)) {
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      if (i / channels % size >= lengths[i / channels / size]) values[i] = math::kNaN<T>;
    }
  }

  Clouds<T> view() const { return {values.data(), kCount, size, channels, lengths.data()}; }
};

struct RipsCase {
  int64_t size;
  int64_t channels;
  bool tied;
  Metric metric;
  Filtration filtration;
};

template <class T>
void check_rips(auto&& kernels, const RipsCase& spec) {
  SCOPED_TRACE(testing::Message() << spec.size << " points, tied " << spec.tied << ", metric "
                                  << static_cast<int>(spec.metric) << ", filtration "
                                  << static_cast<int>(spec.filtration));
  const int64_t channels = spec.metric == Metric::kPrecomputed ? spec.size : spec.channels;
  const PaddedClouds<T> points(spec.size, channels, spec.tied, spec.size);
  PaddedClouds<T> weights(spec.size, 1, spec.tied, 99);
  if (spec.filtration == Filtration::kP2) {
    for (T& weight : weights.values) weight = std::abs(weight);
  }
  const bool weighted = spec.filtration != Filtration::kPlain;
  const RipsProblem<T> problem{points.view(), weighted ? weights.values.data() : nullptr,
                               spec.metric, spec.filtration};
  const int64_t vertices = std::ssize(weights.values);
  Diagrams<T> wanted(vertices);
  for (int64_t cloud = 0; cloud < points.kCount; ++cloud) kruskal(problem, cloud, wanted);
  Diagrams<T> found(vertices);
  std::ranges::fill(found.killers, 7);
  kernels.rips(problem, found.pairing());
  expect_near(found.deaths, wanted.deaths, kTolerance<T>);
  // Two formulas for p = 2 round equal edges apart in different ways.
  if (!spec.tied || spec.filtration != Filtration::kP2) {
    ASSERT_EQ(found.killers, wanted.killers);
  }

  const std::vector<T> by_deaths = random_values<T>(vertices, false, 5);
  const auto gradient_by = [&](auto&& backend) {
    std::vector<T> both(points.values.size() + vertices);
    backend.rips_backward(problem, Pairing<const T>{found.deaths.data(), found.killers.data()},
                          by_deaths.data(), both.data() + vertices, both.data());
    return both;
  };
  expect_near(gradient_by(kernels), gradient_by(plainest_cpu<T>()), kTolerance<T>);
}

/// With as many queries as samples, they are the same points.
struct PairCase {
  int64_t queries;
  int64_t samples;
  int64_t channels;
  Metric metric;
};

template <class T>
void expect_same_results(const PairResults<T>& found, const PairResults<double>& wanted,
                         const PairCase& spec) {
  SCOPED_TRACE(testing::Message() << spec.queries << " x " << spec.samples << " x " << spec.channels
                                  << ", metric " << static_cast<int>(spec.metric));
  expect_near(found.values, wanted.values, kTolerance<T>);
  expect_near(found.by_queries, wanted.by_queries, kTolerance<T>);
  expect_near(found.by_samples, wanted.by_samples, kTolerance<T>);
}

template <class T>
void check_dtm(auto&& kernels, const PairCase& spec, double mass, T power) {
  SCOPED_TRACE(testing::Message() << "mass " << mass << ", power " << power);
  const PaddedClouds<T> queries(spec.queries, spec.channels, spec.channels < 3, 1);
  const PaddedClouds<T> samples(spec.samples, spec.channels, spec.channels < 3, 2);
  std::vector<T> notes(queries.kCount * spec.queries *
                       (spec.channels + DtmProblem<T>::kSpareNotes));
  const Clouds<T> among = (spec.queries == spec.samples ? queries : samples).view();
  const DtmProblem<T> problem{{queries.view(), among, spec.metric}, mass, power, notes.data()};
  PairResults<T> found(problem, 1);
  PairResults<double> wanted(problem, 1);
  const std::vector<T> by_values = random_values<T>(std::ssize(found.values), false, 3);
  std::ranges::fill(found.values, 7);
  kernels.dtm(problem, found.values.data());
  kernels.dtm_backward(problem, by_values.data(), found.by_queries.data(), found.by_samples.data());
  for (int64_t cloud = 0; cloud < queries.kCount; ++cloud) {
    dtm_by_sorting(problem, cloud, by_values.data(), wanted);
  }
  expect_same_results(found, wanted, spec);
}

template <class T>
void check_distances(auto&& kernels, const PairCase& spec) {
  const bool is_one_cloud = spec.queries == spec.samples;
  const std::vector<T> a = random_values<T>(2 * spec.queries * spec.channels, spec.channels < 3, 1);
  const std::vector<T> b = random_values<T>(2 * spec.samples * spec.channels, spec.channels < 3, 2);
  const CloudPairs<T> pairs{{a.data(), 2, spec.queries, spec.channels},
                            {(is_one_cloud ? a : b).data(), 2, spec.samples, spec.channels},
                            spec.metric};
  PairResults<T> found(pairs, spec.samples);
  PairResults<double> wanted(pairs, spec.samples);
  const std::vector<T> slopes = random_values<T>(std::ssize(found.values), false, 3);
  for (int64_t i = 0; i < std::ssize(slopes); ++i) {
    const int64_t cloud = i / spec.samples / spec.queries;
    const T* const query = pairs.queries[cloud][i / spec.samples % spec.queries];
    const T* const sample = pairs.samples[cloud][i % spec.samples];
    wanted.values[i] = distance(spec.metric, query, sample, spec.channels);
    wanted.add(pairs, query, sample, slopes[i]);
  }
  kernels.distances(pairs, found.values.data());
  const auto backward = [&](Side side, std::vector<T>& gradient) {
    kernels.distances_backward(pairs, side, found.values.data(), slopes.data(), gradient.data());
  };
  backward(Side::kSamples, found.by_samples);
  backward(is_one_cloud ? Side::kBoth : Side::kQueries, found.by_queries);
  for (size_t i = 0; is_one_cloud && i < a.size(); ++i) {
    wanted.by_queries[i] += wanted.by_samples[i];
  }
  expect_same_results(found, wanted, spec);
}

template <class T>
void check_directions(auto&& kernels) {
  constexpr int64_t kChannels = 40;
  std::vector<T> points(3 * kChannels);
  std::vector<T> slopes(3 * (kChannels + 1));
  points[0] = 3;
  points[35] = -4;
  points[2 * kChannels] = math::kNaN<T>;
  slopes[0] = slopes[kChannels + 1] = 1;
  const Rows<const T> rows{points.data(), 3, kChannels};
  std::vector<T> found(slopes.size(), 7);
  kernels.directions(rows, found.data());
  EXPECT_TRUE(std::isnan(found[2 * (kChannels + 1)]));
  found.resize(2 * (kChannels + 1));
  std::vector<double> wanted(found.size());
  wanted[0] = 0.6;
  wanted[35] = -0.8;
  wanted.back() = 1;
  expect_near(found, wanted, 1e-7);

  found.assign(points.size(), 7);
  kernels.directions_backward(rows, slopes.data(), found.data());
  wanted.assign(points.size(), 0);
  wanted[0] = 16.0 / 125;
  wanted[35] = 12.0 / 125;
  expect_near(found, wanted, 1e-7);
}

template <class T>
void check_density(auto&& kernels, const std::vector<int64_t>& labels, int64_t sub_batch_size) {
  constexpr int64_t kChannels = 5;
  const int64_t rows = std::ssize(labels);
  const std::vector<T> features = random_values<T>(rows * kChannels, false, 4);
  const DensityBatch<T> batch{
      {features.data(), rows, kChannels}, labels.data(), 2, sub_batch_size, -1, true};
  const auto loss_and_gradient = [&](auto&& backend) {
    std::vector<T> both(1 + features.size(), 7);
    backend.density_loss(batch, both.data(), both.data() + 1);
    return both;
  };
  const std::vector<T> found = loss_and_gradient(kernels);
  expect_near(found, loss_and_gradient(plainest_cpu<T>()), kTolerance<T>);
}

template <class T>
void check_flawed_clouds(auto&& kernels) {
  std::vector<T> points = random_values<T>(2 * 5, false, 0);
  points[2] = math::kInfinity<T>;
  const Clouds<T> clouds{points.data(), 2, 5, 1};
  const RipsProblem<T> problem{clouds, nullptr, Metric::kEuclidean, Filtration::kPlain};
  const auto flaws = [](const std::vector<T>& values) {
    return std::ranges::count_if(values, [](T value) { return std::isnan(value); });
  };
  Diagrams<T> found(10);
  std::vector<T> gradient(10);
  kernels.rips(problem, found.pairing());
  kernels.rips_backward(problem, Pairing<const T>{found.deaths.data(), found.killers.data()},
                        points.data(), gradient.data(), static_cast<T*>(nullptr));
  EXPECT_EQ(flaws(found.deaths), 5);
  EXPECT_EQ(flaws(gradient), 5);
  std::vector<T> notes(points.size() * (1 + DtmProblem<T>::kSpareNotes));
  const DtmProblem<T> dtm{{clouds, clouds, Metric::kEuclidean}, 0.7, 2, notes.data()};
  PairResults<T> results(dtm, 1);
  kernels.dtm(dtm, results.values.data());
  kernels.dtm_backward(dtm, points.data(), results.by_queries.data(), results.by_samples.data());
  EXPECT_EQ(flaws(results.values), 5);
  EXPECT_EQ(flaws(results.by_queries) + flaws(results.by_samples), 10);
}

}  // namespace toporeg::test
