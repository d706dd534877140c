// A point as the unit vector that the cosine metric needs, with one more channel. A zero point
// lies along that one, at right angles to all points that are not zero.
//
// A `Team` shares a point's channels: `for_each(count, visit)`, and `sum` and `most` of
// `(count, term)`.
#pragma once

#include "math/lanes.h"

namespace toporeg::math {

template <class Team, class T>
class Direction {
 public:
  /// Dividing by the largest coordinate keeps the norm in range, and gives exact multiples of one
  /// point the same bits.
  TOPOREG_INLINE Direction(const T* point, int64_t channels)
      : point_(point),
        channels_(channels),
        divisor_(Team::most(channels, [point](int64_t c) { return magnitude(point[c]); })) {
    if (divisor_ == 0) divisor_ = 1;
    const T squares = Team::sum(channels, [&](int64_t c) { return shrunk(c) * shrunk(c); });
    inverse_norm_ = squares == 0 ? 0 : 1 / root(squares);
  }

  TOPOREG_INLINE void write(T* __restrict direction) const {
    Team::for_each(channels_, [&](int64_t c) { direction[c] = shrunk(c) * inverse_norm_; });
    Team::for_each(1, [&](int64_t) { direction[channels_] = inverse_norm_ == 0 ? 1 : 0; });
  }

  /// No gradient gives none, even if the point is not finite: it may be padding.
  TOPOREG_INLINE void write_gradient(const T* by_direction, T* __restrict by_point) const {
    if (Team::sum(channels_, [&](int64_t c) { return magnitude(by_direction[c]); }) == 0) {
      Team::for_each(channels_, [&](int64_t c) { by_point[c] = 0; });
      return;
    }
    const T along = inverse_norm_ * inverse_norm_ *
                    Team::sum(channels_, [&](int64_t c) { return by_direction[c] * shrunk(c); });
    const T factor = inverse_norm_ / divisor_;
    Team::for_each(channels_, [&](int64_t c) {
      by_point[c] = (by_direction[c] - along * shrunk(c)) * factor;
    });
  }

 private:
  TOPOREG_INLINE T shrunk(int64_t channel) const { return point_[channel] / divisor_; }

  const T* point_;
  int64_t channels_;
  T divisor_;
  T inverse_norm_ = 0;
};

}  // namespace toporeg::math
