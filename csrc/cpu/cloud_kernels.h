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
  static constexpr int kMaxLinks = 6;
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
  T strength;  // As from `Ruler::strength`, for the query's DTM.
};

/// The distances to measure of some `queries` among the points of `tree`.
template <class T>
struct BallSearch {
  const SpatialTree<T>& tree;
  const SpatialTree<T>& queries;  // With the same ruler and sketch, and perhaps the same tree.
  int begin;                      // Which of its places: whole slots.
  int end;
  math::Neighbours<T> k;
  T power;
  T* values;  // One per row of the queries, or null.

  /// Null, or `k.touched` for each place from `begin` on or else, `by_row`, for each row.
  Rows<Neighbour<T>> neighbours;
  bool by_row;
  math::Ruler<T> ruler_for_pulls;
};

/// The gradient that `lists` of neighbours pass on. It adds to `by_samples`, and sets the queries'.
template <class T>
struct NeighbourPulls {
  Rows<const T> queries;
  Rows<const T> samples;
  math::Ruler<T> ruler;
  Rows<Neighbour<T>> lists;
  const int* owners;  // Each list's query, or padding; null if list i is that of query i.
  const T* by_values;
  Rows<T> by_queries;
  Rows<T> by_samples;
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

/// The most points whose distances, 64 MiB of them, are all stored unless they are given.
template <class T>
inline constexpr int64_t kMaxDenseSize = sizeof(T) == 4 ? 4096 : 2896;

template <class T>
struct CloudKernels {
  int lanes;

  math::Magnitude<T> (*magnitude)(const T* values, int64_t count);

  void (*distances)(Rows<const T> queries, Rows<const T> samples, const math::Ruler<T>& ruler,
                    T* distances, Workers workers);
  void (*distances_backward)(const DistanceGradient<T>& gradient, Workers workers);

  /// Writes the products of each of `rows`, times `scale`, with each of `axes`.
  void (*project)(Rows<const T> rows, T scale, Rows<const T> axes, T* products, Workers workers);

  /// Stores all distances. For at most `math::Edge<T>::kMaxVertices`.
  void (*dense_rips)(const RipsCloud<T>& cloud, Workers workers);

  void (*find_links)(const LinkSearch<T>& search, Workers workers);
  void (*find_balls)(const BallSearch<T>& search, Workers workers);
  void (*pull_neighbours)(const NeighbourPulls<T>& pulls, Workers workers);

  math::Magnitude<T> magnitude_of(Rows<const T> rows) const {
    return magnitude(rows.data, rows.count * rows.width);
  }
};

}  // namespace toporeg::cpu
