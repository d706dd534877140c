// The edges of a grid.
#pragma once

#include "include/toporeg/connectivity.h"
#include "math/lanes.h"

namespace toporeg::math {

inline constexpr int kGridAxes = 3;

/// From one vertex to another.
struct Step {
  /// A vertex's surroundings are numbered in row-major order, with the vertex in the middle.
  static constexpr int kCells = 27;
  static constexpr int kMiddle = kCells / 2;

  int along[kGridAxes];

  TOPOREG_INLINE static Step to_cell(int cell) {
    return {{cell / 9 - 1, cell / 3 % 3 - 1, cell % 3 - 1}};
  }

  TOPOREG_INLINE int axes() const {
    int moving = 0;
    for (const int distance : along) moving += static_cast<int>(distance != 0);
    return moving;
  }

  TOPOREG_INLINE bool is_edge(Connectivity connectivity) const {
    const int least = lesser(along[0], lesser(along[1], along[2]));
    const int most = greater(along[0], greater(along[1], along[2]));
    if (least < -1 || most > 1 || axes() == 0) return false;
    if (connectivity == Connectivity::kAxis) return axes() == 1;
    return connectivity == Connectivity::kFull || least >= 0 || most <= 0;
  }
};

/// In row-major order. With fewer axes, the first sizes are one.
struct Grid {
  int sizes[kGridAxes];
  Connectivity connectivity;

  TOPOREG_INLINE int offset(const Step& step) const {
    return (step.along[0] * sizes[1] + step.along[1]) * sizes[2] + step.along[2];
  }

  TOPOREG_INLINE Step step_to(int vertex) const {
    return {{vertex / sizes[2] / sizes[1], vertex / sizes[2] % sizes[1], vertex % sizes[2]}};
  }

  /// Whether both steps from the first vertex, one after the other, end inside.
  TOPOREG_INLINE bool holds(const Step& first, const Step& second) const {
    bool inside = true;
    for (int axis = 0; axis < kGridAxes; ++axis) {
      const int place = first.along[axis] + second.along[axis];
      inside &= place >= 0 && place < sizes[axis];
    }
    return inside;
  }
};

}  // namespace toporeg::math
