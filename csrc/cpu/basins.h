// The elder rule on the minima of a grid or a graph.
//
// A vertex is connected, from the moment it enters, to the minimum that any descent from it ends
// in. So each other vertex dies at once, and only an edge between two such basins can kill a
// minimum.
#pragma once

#include <numeric>
#include <span>

#include "cpu/buffer.h"
#include "cpu/disjoint_sets.h"
#include "cpu/radix_sort.h"
#include "math/elder_rule.h"
#include "math/sublevel.h"

namespace toporeg::cpu {

/// A minimum and the vertex that kills it, or `math::kNoVertex`.
struct Minimum {
  int vertex;
  int saddle;
};

template <class T>
class Basins {
 public:
  /// There will be at most so many `minima` and `crossings`.
  Basins(const T* values, int64_t minima, int64_t crossings)
      : values_(values), minima_(minima), births_(minima), crossings_(crossings) {}

  /// In the order of their indices. Returns the number of its basin.
  int add_minimum(int vertex) {
    births_[minimum_count_] = values_[vertex];
    minima_[minimum_count_] = {vertex, math::kNoVertex};
    return minimum_count_++;
  }

  /// An edge between two basins, which enters with the vertex `saddle`.
  void add_edge(int saddle, int basin, int other) {
    crossings_[crossing_count_] = {values_[saddle], saddle, {basin, other}};
    crossing_count_ += static_cast<int>(basin != other);
  }

  /// Kruskal's algorithm, in which the root of each component is its eldest.
  std::span<const Minimum> merge() {
    const Buffer<Crossing> sorted(crossing_count_);
    radix_sort(crossings_.data(), crossing_count_, sorted.data(), [](const auto& a, const auto& b) {
      return math::enters_before(a.value, a.saddle, b.value, b.saddle);
    });
    const Buffer<int> memory(minimum_count_);
    int* const elders = memory.data();
    std::iota(elders, elders + minimum_count_, 0);
    for (const Crossing& crossing : std::span(sorted.data(), crossing_count_)) {
      const int a = find_root(elders, crossing.basins[0]);
      const int b = find_root(elders, crossing.basins[1]);
      if (a == b) continue;
      const int dying = math::enters_before(births_[a], a, births_[b], b) ? b : a;
      elders[dying] = a ^ b ^ dying;
      minima_[dying].saddle = crossing.saddle;
    }
    return {minima_.data(), static_cast<size_t>(minimum_count_)};
  }

  /// If each edge joins the next two basins, they are in Prim's order, and nothing is sorted.
  std::span<const Minimum> merge_along_line() {
    using Rule = math::ElderRule<T>;
    const Buffer<typename Rule::Run> runs(minimum_count_ + 2);
    const Buffer<typename Rule::Wide> killers(minimum_count_);
    const Rule rule(minimum_count_, 0, runs.data(), killers.data());
    rule.enter(0, 0, births_[0], {});
    for (int i = 1; i < minimum_count_; ++i) {
      rule.enter(i, i, births_[i], {crossings_[i - 1].value, crossings_[i - 1].saddle});
    }
    Rule::template apply<1>(&rule);
    for (int i = 0; i < minimum_count_; ++i) {
      const auto saddle = static_cast<int>(rule.killer(i).key);  // Vertex 0 is never a peak.
      minima_[i].saddle = saddle == 0 ? math::kNoVertex : saddle;
    }
    return {minima_.data(), static_cast<size_t>(minimum_count_)};
  }

 private:
  struct Crossing {
    T value;
    int saddle;
    int basins[2];
  };

  const T* values_;
  Buffer<Minimum> minima_;
  Buffer<T> births_;
  Buffer<Crossing> crossings_;
  int minimum_count_ = 0;
  int crossing_count_ = 0;
};

}  // namespace toporeg::cpu
