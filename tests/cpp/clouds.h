// Random clouds, and their diagrams and DTMs by the textbook algorithms.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <tuple>
#include <vector>

namespace toporeg::test {

/// Small whole numbers, if `tied`: many distances are then equal, and all are exact.
template <class T>
std::vector<T> random_values(int64_t count, bool tied, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<T> normal;
  std::vector<T> values(count);
  for (T& value : values) value = tied ? static_cast<T>(random() % 4) : normal(random);
  return values;
}

template <class T>
T distance(const T* u, const T* v, int64_t channels) {
  T squares = 0;
  for (int64_t c = 0; c < channels; ++c) squares += (u[c] - v[c]) * (u[c] - v[c]);
  return std::sqrt(squares);
}

template <class T>
struct Pairing {
  std::vector<T> deaths;
  std::vector<int64_t> killers;
};

/// Kruskal's algorithm with the elder rule. No `weights` mean the plain filtration.
template <class T>
Pairing<T> kruskal(const std::vector<T>& points, const std::vector<T>& weights, int64_t channels) {
  const int64_t count = std::ssize(points) / channels;
  const auto birth = [&](int64_t u) { return weights.empty() ? 0 : weights[u]; };
  std::vector<std::tuple<T, int64_t, int64_t>> edges;
  for (int64_t u = 0; u < count; ++u) {
    for (int64_t v = u + 1; v < count; ++v) {
      const T length = distance(&points[u * channels], &points[v * channels], channels);
      const T radius = std::max({birth(u), birth(v), (birth(u) + birth(v) + length) / 2});
      edges.emplace_back(weights.empty() ? length : radius, u, v);
    }
  }
  std::ranges::sort(edges);
  Pairing<T> result{std::vector<T>(count, INFINITY), std::vector<int64_t>(2 * count, -1)};
  std::vector<int64_t> eldest(count);
  std::iota(eldest.begin(), eldest.end(), 0);
  for (const auto& [value, u, v] : edges) {
    int64_t lives = eldest[u];
    int64_t dies = eldest[v];
    if (lives == dies) continue;
    if (std::pair(birth(dies), dies) < std::pair(birth(lives), lives)) std::swap(lives, dies);
    std::ranges::replace(eldest, dies, lives);
    result.deaths[dies] = value;
    result.killers[2 * dies] = u;
    result.killers[2 * dies + 1] = v;
  }
  return result;
}

struct Dtm {
  std::vector<double> values;
  std::vector<double> by_queries;
  std::vector<double> by_samples;
};

template <class T>
Dtm dtm_by_sorting(const std::vector<T>& queries, const std::vector<T>& samples, int64_t channels,
                   double mass, const std::vector<T>& by_values) {
  const int64_t count = std::ssize(samples) / channels;
  const double k = mass * static_cast<double>(count);
  const auto share = [&](int64_t j) {
    return std::clamp(k - static_cast<double>(j), 0.0, 1.0) / k;
  };
  Dtm result{{}, std::vector<double>(queries.size()), std::vector<double>(samples.size())};
  for (int64_t q = 0; q < std::ssize(by_values); ++q) {
    std::vector<std::pair<double, int64_t>> order(count);
    for (int64_t s = 0; s < count; ++s) {
      order[s] = {distance(&queries[q * channels], &samples[s * channels], channels), s};
    }
    std::ranges::sort(order);
    double square = 0;
    for (int64_t j = 0; j < count; ++j) square += share(j) * order[j].first * order[j].first;
    result.values.push_back(std::sqrt(square));
    for (int64_t i = 0; square > 0 && i < count * channels; ++i) {
      const int64_t from = q * channels + i % channels;
      const int64_t to = order[i / channels].second * channels + i % channels;
      const double step = share(i / channels) * (queries[from] - samples[to]) / std::sqrt(square);
      result.by_queries[from] += by_values[q] * step;
      result.by_samples[to] -= by_values[q] * step;
    }
  }
  return result;
}

}  // namespace toporeg::test
