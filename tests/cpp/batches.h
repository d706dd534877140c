// The grid of batches on which every back end of the separation loss is tested.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "cpu/separation.h"

namespace toporeg::test {

inline constexpr int64_t kIgnored = -100;

struct Case {
  std::string name;
  std::vector<int> sizes;  // Of the groups.
  int width;
  int channels = 0;
  int table_width = 0;
  int sub_batch_size = 0;  // If positive, groups come in order and share three labels.
  int ignored = 0;
  bool duplicates = false;
  bool both_orders = true;
  double mass = 0.2;
  double temperature = 1 / 0.15;
  bool adapts = false;
};

inline std::vector<Case> cases() {
  using Sizes = std::vector<int>;
  return {
      {.name = "TwoRows", .sizes = {1, 1}, .width = 1},
      {.name = "Usual", .sizes = Sizes(4, 16), .width = 40, .channels = 10},
      {.name = "UsualOnAllChannels", .sizes = Sizes(3, 16), .width = 131},
      {.name = "Singletons", .sizes = Sizes(14, 1), .width = 9, .channels = 2},
      {.name = "SmallGroups", .sizes = Sizes(9, 3), .width = 17, .channels = 3, .mass = 0.5},
      {.name = "SmallOnAllChannels", .sizes = Sizes(9, 4), .width = 5, .both_orders = false},
      {.name = "Ragged", .sizes = {7, 1, 33, 2, 18}, .width = 23, .channels = 4, .ignored = 5},
      {.name = "RaggedAndCold", .sizes = {5, 21, 1, 9}, .width = 3, .temperature = 0.05},
      {.name = "Table", .sizes = {6, 11, 3}, .width = 70, .table_width = 40, .mass = 1},
      {.name = "Duplicates", .sizes = {12, 16, 9}, .width = 12, .channels = 5, .duplicates = true},
      {.name = "SubBatches", .sizes = Sizes(5, 6), .width = 8, .channels = 3, .sub_batch_size = 6},
      {.name = "OneLargePair", .sizes = {150, 131}, .width = 6, .channels = 2, .mass = 0.37},
      {.name = "ManyRows", .sizes = {19, 22, 45, 4}, .width = 7, .channels = 3, .ignored = 200},
      {.name = "ManyRowsOnAllChannels", .sizes = {3, 140, 11}, .width = 3, .ignored = 110},
      {.name = "LongTail", .sizes = {130, 2, 2, 1, 3}, .width = 4, .both_orders = false},
      {.name = "Adapting",
       .sizes = {9, 1, 14},
       .width = 139,
       .channels = 5,
       .ignored = 3,
       .adapts = true},
      {.name = "AdaptingToDuplicates",
       .sizes = {12, 70, 9},
       .width = 5,
       .channels = 2,
       .ignored = 50,
       .duplicates = true,
       .adapts = true},
      {.name = "AdaptingOnAllChannels",
       .sizes = {6, 3, 8},
       .width = 11,
       .ignored = 2,
       .adapts = true},
  };
}

inline std::string name_of(const testing::TestParamInfo<Case>& info) { return info.param.name; }

template <class T>
struct Outcome {
  math::SeparationTotals totals;
  std::vector<T> gradient;
};

template <class T>
struct Batch {
  Case spec;
  std::vector<int64_t> labels;
  std::vector<T> features;
  std::vector<int64_t> table;

  explicit Batch(Case given, unsigned seed = 0) : spec(std::move(given)) {
    std::mt19937 random(seed);
    for (int group = 0; group < std::ssize(spec.sizes); ++group) {
      labels.insert(labels.end(), spec.sizes[group], spec.sub_batch_size > 0 ? group % 3 : group);
    }
    labels.insert(labels.end(), spec.ignored, kIgnored);
    if (spec.sub_batch_size == 0) std::ranges::shuffle(labels, random);

    std::normal_distribution<float> normal;
    for (const int64_t label : labels) {
      std::mt19937 source(spec.duplicates ? 5 * label + random() % 5 : random());
      normal.reset();
      for (int channel = 0; channel < spec.width; ++channel) {
        // Classes that overlap would leave a loss that adapts next to no weight.
        const float centre = spec.adapts && (label + channel) % 3 == 0 ? 4 : 0;
        features.push_back(label == kIgnored ? math::kNaN<T> : centre + normal(source));
      }
    }
    table.resize(spec.sizes.size() * spec.table_width);
    for (int64_t& channel : table) channel = static_cast<int64_t>(random() % spec.width);
  }

  SeparationBatch<T> view() const {
    return {{features.data(), std::ssize(labels), spec.width},
            labels.data(),
            {spec.mass, spec.temperature, 0.1, 2.5, 1.8, 0.3, 1.5, 0.7, 1.1, 1e-3},
            {spec.channels,
             spec.sub_batch_size,
             kIgnored,
             true,
             spec.both_orders,
             true,
             {},
             spec.adapts},
            {table.data(), std::ssize(spec.sizes), spec.table_width}};
  }

  /// Leaves every value finite, but not every square.
  void inflate() {
    for (size_t i = 0; i < features.size(); ++i) features[i] *= i % 7 == 0 ? 1e37F : 1e20F;
  }

  Outcome<T> on_cpu(const cpu::InstructionSet& set, int threads = 1) const {
    std::vector<T> gradient(features.size(), math::kNaN<T>);
    const math::SeparationTotals totals =
        cpu::separation_loss(view(), gradient.data(), set.kernels<T>(), cpu::Workers(threads));
    return {totals, gradient};
  }

  /// Adds each row's gradient to that of the first identical row: the split is not unique.
  std::vector<double> summed_over_duplicates(const std::vector<T>& gradient) const {
    std::vector<double> sums(gradient.size());
    const int64_t width = spec.width;
    for (int64_t row = 0; row < std::ssize(labels); ++row) {
      const T* const values = &features[row * width];
      int64_t first = 0;
      while (first < row && !std::equal(values, values + width, &features[first * width])) ++first;
      for (int c = 0; c < width; ++c) sums[first * width + c] += gradient[row * width + c];
    }
    return sums;
  }
};

template <class A, class B>
void expect_near(const std::vector<A>& found, const std::vector<B>& wanted, double tolerance) {
  ASSERT_EQ(found.size(), wanted.size());
  for (size_t i = 0; i < found.size(); ++i) {
    if (found[i] != wanted[i]) {
      ASSERT_NEAR(found[i], wanted[i], tolerance) << "at " << i;
    }
  }
}

/// Compares `found` with the float64 result of the plainest CPU build, which the Python tests
/// hold to GUDHI.
template <class T>
void expect_reference_result(const Batch<T>& batch, const Outcome<T>& found) {
  const double tolerance = sizeof(T) == 4 ? 2e-5 : 1e-11;
  const Batch<double> exact(batch.spec);
  const Outcome<double> wanted = exact.on_cpu(*cpu::instruction_sets().back());
  const auto numbers = [](const math::SeparationTotals& totals) {
    return std::vector{totals.loss, totals.terms.birth, totals.terms.margin, totals.terms.length};
  };
  EXPECT_EQ(found.totals.pairs, wanted.totals.pairs);
  expect_near(numbers(found.totals), numbers(wanted.totals), tolerance * wanted.totals.loss);
  expect_near(batch.summed_over_duplicates(found.gradient),
              exact.summed_over_duplicates(wanted.gradient), tolerance);
}

}  // namespace toporeg::test
