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
inline constexpr int kMaxVerticesOfOneWarp = 128;

template <class T>
class Tree {
 public:
  using Edge = math::Edge<T>;
  using Rule = math::ElderRule<T>;

  /// A multiple of 16.
  TOPOREG_INLINE static constexpr size_t bytes(int64_t vertices) {
    return (vertices + 2) *
           (sizeof(typename Rule::Run) + sizeof(typename Rule::Wide) + sizeof(Edge));
  }

  /// Takes `bytes(vertices)` at `memory`. `first` is as in `math::ElderRule`.
  __device__ Tree(char* memory, int vertices, int first) : vertices_(vertices) {
    auto* const runs = carve<typename Rule::Run>(memory, vertices + 2);
    rule_ = {vertices, first, runs, carve<typename Rule::Wide>(memory, vertices)};
    frontier_ = carve<Edge>(memory, vertices);
  }

  /// Called by the `team` threads with `rank` 0, 1, …, which are whole warps. If they are more than
  /// one, every thread of the block must be growing a tree of this size. `value(u, v)` is an
  /// edge's.
  template <class Birth, class Value>
  __device__ __forceinline__ void grow(int rank, int team, Exchange<T>& exchange, Birth birth,
                                       Value value) const {
    using Key = typename Edge::Key;
    for (int vertex = rank; vertex < vertices_; vertex += team) {
      frontier_[vertex] = {math::kInfinity<T>, Edge::key_of(Key{0}, vertex)};
    }
    if (rank == 0) rule_.enter(0, 0, birth(0), {});
    int newest = 0;
    for (int place = 1; place < vertices_; ++place) {
      Edge best = no_edge<T>();
      for (int vertex = rank; vertex < vertices_; vertex += team) {
        Edge edge = frontier_[vertex].or_earlier(
            {value(newest, vertex), Edge::key_of(Key{newest}, vertex)});
        if (vertex == newest) edge.value = math::kNaN<T>;  // Never chosen or replaced again.
        frontier_[vertex] = edge;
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
      if (rank == 0) rule_.enter(place, newest, birth(newest), best);
    }
    if (rank == 0) Rule::template apply<1>(&rule_);
  }

  /// After `grow` and a barrier.
  __device__ Edge killer(int vertex) const { return rule_.killer(vertex); }

 private:
  int vertices_;
  Rule rule_;
  Edge* frontier_;  // The earliest edge from the tree to each vertex. Only one thread uses each.
};

}  // namespace toporeg::cuda
