// The vectorised kernels on single point clouds, and what they are given.
#pragma once

#include <span>

#include "cpu/spatial_tree.h"
#include "math/dtm.h"

namespace toporeg::cpu {

/// One cloud of at least one point, and its diagram. The points are finite, and if they are
/// precomputed distances, those off the diagonal are not NaN.
template <class T>
struct RipsCloud {
  Rows<const T> points;
  const T* weights;  // Null for the plain filtration.
  math::Ruler<T> ruler;
  math::Filtration filtration;
  Pairing<T> pairing;
};

/// An edge from one place of a tree to another.
template <class T>
struct Link {
  T value;
  int place;
};

/// Looks for the `count` earliest edges from each of `places` to another component.
template <class T>
struct LinkSearch {
  static constexpr int kMaxLinks = 16;
  static constexpr int kMixed = -1;

  const SpatialTree<T>& tree;
  math::Filtration filtration;
  const int* place_of;         // Each vertex's.
  const int* components;       // Each place's.
  const int* node_components;  // What all of a node's places share, or `kMixed`.
  std::span<const int> places;
  const T* limits;  // Later edges are of no interest; one for each of `places`, or null.
  int count;

  /// A row for each place. Its first `count` entries are written in the edges' order, and those
  /// that are not found lead back to the place, at its limit.
  Rows<Link<T>> links;
};

/// A sample within the ball of a query.
template <class T>
struct Neighbour {
  int sample;
  T length;
  T slope;  // The derivative of the query's DTM by `length`.
};

/// The distances to measure of some `queries` among the points of `tree`.
template <class T>
struct BallSearch {
  const SpatialTree<T>& tree;
  Rows<const T> queries;
  std::span<const int> order;  // Which queries, as `SpatialTree::vertices` lists them.
  math::Neighbours<T> k;
  T power;
  T* values;  // One per row of `queries`, or null.

  /// A row of `k.touched` for each entry of `order`, or null.
  Rows<Neighbour<T>> neighbours;
};

/// A matrix of distances, [queries, samples], and the gradient of one `side` of it.
template <class T>
struct DistanceGradient {
  Rows<const T> targets;  // The points on that side.
  Rows<const T> pivots;   // The others.
  math::Ruler<T> ruler;
  Side side;
  const T* distances;
  const T* by_distances;
  Rows<T> by_targets;
};

template <class T>
struct CloudKernels {
  int lanes;

  math::Magnitude<T> (*magnitude)(const T* values, int64_t count);

  void (*distances)(Rows<const T> queries, Rows<const T> samples, const math::Ruler<T>& ruler,
                    T* distances, Workers workers);
  void (*distances_backward)(const DistanceGradient<T>& gradient, Workers workers);

  /// Stores all distances. For at most `math::Edge<T>::kMaxVertices`.
  void (*dense_rips)(const RipsCloud<T>& cloud, Workers workers);

  void (*find_links)(const LinkSearch<T>& search, Workers workers);
  void (*find_balls)(const BallSearch<T>& search, Workers workers);

  math::Magnitude<T> magnitude_of(Rows<const T> rows) const {
    return magnitude(rows.data, rows.count * rows.width);
  }
};

}  // namespace toporeg::cpu
