// Prim's algorithm and the elder rule, by a team of whole warps.
#pragma once

#include "cuda/launch.cuh"

namespace toporeg::cuda {

/// Where the warps of a team meet, in shared memory. Odd and even steps use different halves, so a
/// step needs only one barrier.
template <class T>
struct alignas(16) Exchange {
  math::Edge<T> best[2][kMaxWarps];
};

/// Up to this many vertices, one warp without barriers is faster than several with them.
inline constexpr int kMaxVerticesOfOneWarp = 64;

template <class T>
class Tree {
  using Edge = math::Edge<T>;
  using Key = typename Edge::Key;

  /// A vertex at its place in Prim's order.
  struct alignas(16) Step {
    Edge link;
    T birth;
    unsigned rank;

    __device__ bool is_younger(const Step& other) const {
      return birth > other.birth || (birth == other.birth && rank > other.rank);
    }
  };

 public:
  /// A multiple of 16.
  TOPOREG_INLINE static constexpr size_t bytes(int64_t vertices) {
    return (vertices + 2) * (sizeof(Step) + 2 * sizeof(Edge));
  }

  /// Takes `bytes(vertices)` at `memory`. Among equal births, the vertices are counted from `first`
  /// and round again.
  __device__ Tree(char* memory, int vertices, int first)
      : vertices_(vertices),
        first_(first),
        steps_(carve<Step>(memory, vertices + 2) + 1),
        frontier_(carve<Edge>(memory, vertices)),
        places_(carve<int>(memory, vertices)) {}

  /// Called by the `team` threads with `rank` 0, 1, …, which are whole warps. If they are more than
  /// one, every thread of the block must be growing a tree of this size.
  template <class Birth, class Length>
  __device__ __forceinline__ void grow(int rank, int team, Exchange<T>& exchange,
                                       math::Filtration filtration, Birth birth,
                                       Length length) const {
    const auto unseen = [](int vertex) { return Edge{math::kInfinity<T>, key_of(0, vertex)}; };
    for (int vertex = rank + team; vertex < vertices_; vertex += team) {
      frontier_[vertex] = unseen(vertex);
    }
    const int mine = math::lesser(rank, vertices_ - 1);  // Its frontier stays in registers.
    const T my_birth = birth(mine);
    Edge my_edge = unseen(mine);
    Edge best = no_edge<T>();
    if (rank == 0) steps_[-1] = steps_[vertices_] = {best, math::kNaN<T>, 0};
    for (int place = 0, newest = 0;; ++place) {
      const T newest_birth = birth(newest);
      if (rank == 0) {
        steps_[place] = {best, newest_birth, static_cast<unsigned>(newest - first_)};
        places_[newest] = place;
      }
      if (place == vertices_ - 1) return;
      const auto relaxed = [&](const Edge& old, int vertex, T its_birth) {
        const T value =
            math::edge_value(filtration, newest_birth, its_birth, length(newest, vertex));
        Edge edge = old.or_earlier({value, key_of(newest, vertex)});
        if (vertex == newest) edge.value = math::kNaN<T>;  // Never chosen or replaced again.
        return edge;
      };
      my_edge = relaxed(my_edge, mine, my_birth);
      best = std::isnan(my_edge.value) ? no_edge<T>() : my_edge;
#pragma unroll 1
      for (int vertex = rank + team; vertex < vertices_; vertex += team) {
        const Edge edge = frontier_[vertex] = relaxed(frontier_[vertex], vertex, birth(vertex));
        if (edge.before(best)) best = edge;
      }
      best = warp_first(best);
      if (team > kWarp) {
        Edge* const of_warps = exchange.best[place % 2];
        if (lane() == 0) of_warps[rank / kWarp] = best;
        __syncthreads();
        best = warp_first(lane() < team / kWarp ? of_warps[lane()] : no_edge<T>());
      }
      newest = static_cast<int>(best.joining_end());
    }
  }

  /// After `grow` and a barrier. The survivor's has an infinite value and key 0.
  ///
  /// In Prim's order, two vertices merge at the latest step between their places. So a vertex dies
  /// on its way to the nearest elder, on one side or the other.
  __device__ Edge killer(int vertex) const {
    const auto later = [](const Edge& a, const Edge& b) { return a.before(b) ? b : a; };
    const Step* left = steps_ + places_[vertex] - 1;
    const Step* right = left + 2;
    const Step own = left[1];
    Edge to_left = own.link;
    Edge to_right = right->link;
    for (bool searching = true; searching;) {
      const Step before = *left;
      const Step after = *right;
      const bool passes_left = before.is_younger(own);
      const bool passes_right = after.is_younger(own);
      if (passes_left) to_left = later(to_left, before.link);
      to_right = later(to_right, after.link);
      left -= static_cast<int>(passes_left);
      right += static_cast<int>(passes_right);
      searching = passes_left || passes_right;
    }
    const Edge killer = to_left.or_earlier(to_right);
    return {killer.value, killer.key == no_edge<T>().key ? 0 : killer.key};
  }

 private:
  __device__ static Key key_of(int inside, int joining) {
    return Edge::key_of(Key{inside}, joining);
  }

  int vertices_;
  int first_;
  Step* steps_;     // Fenced in by two that are younger than nothing.
  Edge* frontier_;  // The earliest edge from the tree to each vertex. Only one thread uses each.
  int* places_;
};

}  // namespace toporeg::cuda
