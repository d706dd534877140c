// Random clouds, and their distances, diagrams and DTMs by the textbook algorithms.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <tuple>
#include <vector>

#include "views.h"

namespace toporeg::test {

using math::Filtration;

inline constexpr Metric kMetrics[] = {Metric::kEuclidean, Metric::kManhattan, Metric::kCosine};
inline constexpr Filtration kFiltrations[] = {Filtration::kPlain, Filtration::kP1, Filtration::kP2,
                                              Filtration::kPInfinity};

/// Small whole numbers, if `tied`: many distances are then equal, and all are exact.
template <class T>
std::vector<T> random_values(int64_t count, bool tied, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<T> normal;
  std::vector<T> values(count);
  for (T& value : values) value = tied ? static_cast<T>(random() % 4) : normal(random);
  return values;
}

/// To a kernel, the cosine is half the squared distance.
template <class T>
double distance(Metric metric, const T* u, const T* v, int64_t channels) {
  double sum = 0;
  for (int64_t c = 0; c < channels; ++c) {
    sum += std::pow(std::abs(double{u[c]} - v[c]), metric == Metric::kManhattan ? 1 : 2);
  }
  if (metric == Metric::kCosine) return sum / 2;
  return metric == Metric::kEuclidean ? std::sqrt(sum) : sum;
}

/// Adds `slope` times the derivatives of `distance` to `by_u` and `by_v`.
template <class T>
void add_gradient(Metric metric, const T* u, const T* v, int64_t channels, double slope,
                  double* by_u, double* by_v) {
  const double length = distance(metric, u, v, channels);
  for (int64_t c = 0; c < channels; ++c) {
    double step = double{u[c]} - v[c];
    if (step == 0) continue;
    if (metric != Metric::kCosine) step /= metric == Metric::kEuclidean ? length : std::abs(step);
    by_u[c] += slope * step;
    by_v[c] -= slope * step;
  }
}

inline double entry_time(Filtration filtration, double f, double g, double d) {
  const double later = std::max(f, g);
  if (filtration == Filtration::kPlain) return d;
  if (filtration == Filtration::kPInfinity) return std::max(later, d / 2);
  if (filtration == Filtration::kP1) return d <= std::abs(f - g) ? later : (f + g + d) / 2;
  if (d * d <= std::abs(f * f - g * g)) return later;
  return std::sqrt(((f + g) * (f + g) + d * d) * ((f - g) * (f - g) + d * d)) / (2 * d);
}

template <class T>
struct Diagrams {
  std::vector<T> deaths;
  std::vector<int64_t> killers;

  explicit Diagrams(int64_t vertices) : deaths(vertices), killers(2 * vertices, -1) {}
  Pairing<T> pairing() { return {deaths.data(), killers.data()}; }
};

/// Kruskal's algorithm with the elder rule.
template <class T>
void kruskal(const RipsProblem<T>& problem, int64_t cloud, Diagrams<T>& diagrams) {
  const Rows<const T> points = problem.clouds[cloud];
  const int64_t first = problem.clouds.start(cloud);
  const auto birth = [&](int64_t u) {
    return problem.weights == nullptr ? 0 : problem.weights[first + u];
  };
  std::vector<std::tuple<T, int64_t, int64_t>> edges;
  for (int64_t u = 0; u < points.count; ++u) {
    diagrams.deaths[first + u] = INFINITY;
    for (int64_t v = u + 1; v < points.count; ++v) {
      const T length =
          problem.metric == Metric::kPrecomputed
              ? std::max({T{0}, points[u][v], points[v][u]})
              : static_cast<T>(distance(problem.metric, points[u], points[v], points.width));
      edges.emplace_back(entry_time(problem.filtration, birth(u), birth(v), length), u, v);
    }
  }
  std::ranges::sort(edges);
  std::vector<int64_t> eldest(points.count);
  std::iota(eldest.begin(), eldest.end(), 0);
  for (const auto& [value, u, v] : edges) {
    int64_t lives = eldest[u];
    int64_t dies = eldest[v];
    if (lives == dies) continue;
    if (std::pair(birth(dies), dies) < std::pair(birth(lives), lives)) std::swap(lives, dies);
    std::ranges::replace(eldest, dies, lives);
    diagrams.deaths[first + dies] = value;
    diagrams.killers[2 * (first + dies)] = u;
    diagrams.killers[2 * (first + dies) + 1] = v;
  }
}

/// Values, and the gradient of their sum weighted by some slopes.
template <class T>
struct PairResults {
  std::vector<T> values;
  std::vector<T> by_queries;
  std::vector<T> by_samples;

  template <class U>
  PairResults(const CloudPairs<U>& pairs, int64_t values_per_query)
      : values(pairs.queries.count * pairs.queries.size * values_per_query),
        by_queries(pairs.queries.count * pairs.queries.size * pairs.queries.channels),
        by_samples(pairs.samples.count * pairs.samples.size * pairs.samples.channels) {}

  template <class U>
  void add(const CloudPairs<U>& pairs, const U* query, const U* sample, double slope) {
    add_gradient(pairs.metric, query, sample, pairs.queries.channels, slope,
                 &by_queries[query - pairs.queries.points],
                 &by_samples[sample - pairs.samples.points]);
  }
};

template <class T>
void dtm_by_sorting(const DtmProblem<T>& problem, int64_t cloud, const T* by_values,
                    PairResults<double>& results) {
  const Rows<const T> queries = problem.queries[cloud];
  const Rows<const T> samples = problem.samples[cloud];
  const double k = problem.mass * static_cast<double>(samples.count);
  const auto share = [&](int64_t j) {
    return std::clamp(k - static_cast<double>(j), 0.0, 1.0) / k;
  };
  for (int64_t q = 0; q < queries.count; ++q) {
    std::vector<std::pair<double, int64_t>> order(samples.count);
    for (int64_t s = 0; s < samples.count; ++s) {
      order[s] = {distance(problem.metric, queries[q], samples[s], samples.width), s};
    }
    std::ranges::sort(order);
    double mean = 0;
    for (int64_t j = 0; j < samples.count; ++j) {
      mean += share(j) * std::pow(order[j].first, problem.power);
    }
    const int64_t row = problem.queries.start(cloud) + q;
    const double value = results.values[row] = std::pow(mean, 1.0 / problem.power);
    for (int64_t j = 0; value > 0 && j < samples.count && share(j) > 0; ++j) {
      const double slope = share(j) * std::pow(order[j].first / value, problem.power - 1);
      results.add(problem, queries[q], samples[order[j].second], by_values[row] * slope);
    }
  }
}

}  // namespace toporeg::test
