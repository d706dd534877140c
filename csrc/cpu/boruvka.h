// The spanning tree of a large cloud, in memory proportional to the cloud.
#pragma once

#include <algorithm>

#include "cpu/cloud_kernels.h"

namespace toporeg::cpu {

/// An edge between two places of a `SpatialTree`.
template <class T>
struct TreeEdge {
  T value;
  int from;
  int to;

  /// The order of `math::Edge`, given the vertex at each place.
  bool before(const TreeEdge& other, const int* vertices) const {
    if (value != other.value) return value < other.value;
    return std::minmax(vertices[from], vertices[to]) <
           std::minmax(vertices[other.from], vertices[other.to]);
  }
};

/// Writes the edges of the minimum spanning tree, one fewer than the points, in no special order.
template <class T>
void spanning_tree(const SpatialTree<T>& tree, math::Filtration filtration, TreeEdge<T>* edges,
                   const CloudKernels<T>& kernels, Workers workers);

}  // namespace toporeg::cpu
