#pragma once

#include <cstdint>

namespace toporeg {

/// How far apart two points are.
enum class Metric : uint8_t {
  kEuclidean,
  kManhattan,
  /// One minus the cosine. A zero vector is at 0 from other zero vectors, and at 1 from the rest.
  kCosine,
  /// For Rips diagrams only: the points are the rows of a square matrix of distances.
  kPrecomputed,
};

}  // namespace toporeg
