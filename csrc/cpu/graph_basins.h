#pragma once

#include <utility>

#include "cpu/basins.h"
#include "views.h"

namespace toporeg::cpu {

/// The basins of one field on a graph. No value is NaN, and every end is a vertex.
template <class T>
class GraphBasins {
 public:
  GraphBasins(const T* values, int size, Rows<const int64_t> edges)
      : values_(values), edges_(edges), below_(size), basins_(values, size, edges.width) {
    std::fill_n(below_.data(), size, math::kNoVertex);
    for_each_edge([&](int later, int lower) { below_[later] = lower; });
    for (int vertex = 0; vertex < size; ++vertex) {
      if (below_[vertex] == math::kNoVertex) below_[vertex] = ~basins_.add_minimum(vertex);
    }
    for (int vertex = 0; vertex < size; ++vertex) descend_from(vertex);
    for_each_edge(
        [&](int later, int lower) { basins_.add_edge(later, ~below_[later], ~below_[lower]); });
  }

  std::span<const Minimum> minima() { return basins_.merge(); }

 private:
  template <class Visit>
  void for_each_edge(const Visit& visit) const {
    for (int64_t edge = 0; edge < edges_.width; ++edge) {
      const auto u = static_cast<int>(edges_[0][edge]);
      const auto v = static_cast<int>(edges_[1][edge]);
      const int swap =
          (u ^ v) & -static_cast<int>(math::enters_before(values_[u], u, values_[v], v));
      if (u != v) visit(u ^ swap, v ^ swap);
    }
  }

  /// Tells the whole path its basin.
  void descend_from(int vertex) {
    int end = vertex;
    while (end >= 0) end = below_[end];
    while (vertex >= 0) vertex = std::exchange(below_[vertex], end);
  }

  const T* values_;
  Rows<const int64_t> edges_;
  Buffer<int> below_;  // A lower neighbour or, once it is known, the complement of the basin.
  Basins<T> basins_;
};

}  // namespace toporeg::cpu
