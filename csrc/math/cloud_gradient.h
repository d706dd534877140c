// The gradient of one death in a Rips diagram.
#pragma once

#include "views.h"

namespace toporeg::math {

/// The gradients of one cloud of a `RipsProblem`. The whole `Team` makes each call.
template <class T, class Team = Alone>
class CloudGradient {
 public:
  TOPOREG_INLINE CloudGradient(const RipsProblem<T>& problem, int64_t cloud, T* by_points,
                               T* by_weights)
      : problem_(problem),
        points_(problem.clouds[cloud]),
        first_(problem.clouds.start(cloud)),
        by_points_{by_points + first_ * points_.width, points_.count, points_.width},
        by_weights_(by_weights) {}

  /// What the edge (u, v) needs for `receive`. It has the value `death`, on which the loss has
  /// `slope`.
  struct Pull {
    T length;
    EdgeSlopes<T> slopes;
  };

  TOPOREG_INLINE Pull pull(int64_t u, int64_t v, T death, T slope) const {
    if (problem_.weights == nullptr) return {death, {0, 0, slope}};
    const T* const births = problem_.weights + first_;
    const T length = is_precomputed() ? precomputed_length(points_[u][v], points_[v][u])
                                      : segment(u, v).length();
    const auto slopes = edge_slopes(problem_.filtration, births[u], births[v], death, length);
    return {length,
            {slope * slopes.by_birth_u, slope * slopes.by_birth_v, slope * slopes.by_length}};
  }

  /// Adds to the gradients of `vertex` alone. `by_birth` is its end's slope in `pull`.
  TOPOREG_INLINE void receive(int64_t vertex, int64_t other, const Pull& pull, T by_birth) const {
    if (!is_precomputed()) {
      segment(vertex, other).pull(pull.length, pull.slopes.by_length, by_points_[vertex]);
    }
    if (Team::rank() > 0) return;
    if (problem_.weights != nullptr) by_weights_[first_ + vertex] += by_birth;
    if (!is_precomputed()) return;
    if (const T part = precomputed_slope(points_[vertex][other], points_[other][vertex])) {
      by_points_[vertex][other] += part * pull.slopes.by_length;
    }
  }

  /// For a vertex of a flawed cloud.
  TOPOREG_INLINE void poison(int64_t vertex) const {
    const int64_t width = is_precomputed() ? points_.count : points_.width;
    for (int64_t c = Team::rank(); c < width; c += Team::kSize) by_points_[vertex][c] = kNaN<T>;
    if (problem_.weights != nullptr && Team::rank() == 0) by_weights_[first_ + vertex] = kNaN<T>;
  }

 private:
  TOPOREG_INLINE bool is_precomputed() const { return problem_.metric == Metric::kPrecomputed; }
  TOPOREG_INLINE Segment<T, Team> segment(int64_t from, int64_t to) const {
    return {problem_.metric, points_[from], points_[to], points_.width};
  }

  const RipsProblem<T>& problem_;
  Rows<const T> points_;
  int64_t first_;
  Rows<T> by_points_;
  T* by_weights_;
};

}  // namespace toporeg::math
