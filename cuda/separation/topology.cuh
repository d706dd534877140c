// The topology of one pair, by one block: from distances to terms, and from there back to pulls.
//
// Where the CPU kernel scatters, a thread here gathers by scanning the pair, so that every sum has
// one fixed order.
#pragma once

#include "cuda/separation/pair_memory.cuh"
#include "math/softplus.h"

namespace toporeg::cuda::separation {

template <class T>
class Topology {
 public:
  __device__ Topology(const Pair<T>& pair, int orders)
      : pair_(pair), formula_(header().formula), orders_(orders) {}

  /// Adds the terms of the vertices that this thread scores to its `sums`.
  __device__ __forceinline__ void solve(math::Terms<double>& sums) const {
    const int size = pair_.size;
    for_each_vertex(2, [&](int group, int vertex) {
      const int first = group == 0 ? 0 : pair_.split;
      pair_.balls[group * size + vertex] = math::enclose<T>(
          neighbours(group), [&](int sample) { return pair_.at(first + sample, vertex); });
    });
    in_parallel(size, [&](int vertex) {
      const T gap = pair_.balls[vertex].dtm - pair_.balls[size + vertex].dtm;
      const math::Softplus<T> births = math::softplus(gap * formula_.coldness);
#pragma unroll
      for (int order = 0; order < 2; ++order) {
        pair_.births[order * size + vertex] = births.value[order];
        pair_.slopes[order * size + vertex].of_birth = births.slope[order];
      }
    });
    grow_trees();
    for_each_vertex(orders_, [&](int order, int vertex) {
      const math::Terms<T> terms = score(order, vertex);
      sums += {terms.birth, terms.margin, terms.length};
    });
  }

  /// After `solve`: overwrites the distances with pulls.
  __device__ __forceinline__ void differentiate() const {
    const int size = pair_.size;
    for_each_vertex(orders_, [&](int order, int vertex) { inherit(order, vertex); });
    for_each_vertex(2, [&](int group, int vertex) {
      const T reversed = orders_ == 2 ? pair_.slopes[size + vertex].of_birth : 0;
      const T by_gap = (pair_.slopes[vertex].of_birth - reversed) * formula_.coldness;
      const math::Neighbours<T> k = neighbours(group);
      math::BallGradient<T> gradient(pair_.balls[group * size + vertex], k,
                                     group == 0 ? by_gap : -by_gap, formula_.min_distance);
      for (int sample = 0; sample < k.samples; ++sample) {
        T& entry = pair_.at((group == 0 ? 0 : pair_.split) + sample, vertex);
        entry = gradient.pull(entry);
      }
    });
    // An edge kills once per order, and each order has its own side of the diagonal.
    for_each_vertex(orders_, [&](int order, int vertex) {
      const T pull = pair_.slopes[order * size + vertex].pull;
      if (pull == 0) return;
      const auto [u, v] = ends(pair_.legacies[order * size + vertex].killer);
      (order == 0 ? pair_.at(u, v) : pair_.at(v, u)) += pull;
    });
  }

 private:
  struct Ends {
    int lower;
    int higher;
  };

  __device__ static Header<T>& header() { return *shared_memory<Header<T>>(); }

  __device__ static Ends ends(typename math::Edge<T>::Key key) {
    const math::Edge<T> edge{0, key};
    return {static_cast<int>(edge.lower_end()), static_cast<int>(edge.higher_end())};
  }

  /// Calls `visit(side, vertex)` for one or two `sides`, which are orders or groups.
  template <class Visit>
  __device__ __forceinline__ void for_each_vertex(int sides, Visit visit) const {
    const int size = pair_.size;
    in_parallel(sides * size, [&](int task) {
      const int side = task < size ? 0 : 1;
      visit(side, task - side * size);
    });
  }

  __device__ math::Neighbours<T> neighbours(int group) const {
    return math::Neighbours<T>::of(formula_.mass,
                                   group == 0 ? pair_.split : pair_.size - pair_.split);
  }
  __device__ math::PairOrder roles(int order) const {
    return {pair_.split, pair_.size, order == 0};
  }
  __device__ const T* births(int order) const { return pair_.births + order * pair_.size; }
  __device__ Tree<T> tree(int order) const {
    return {pair_.trees + order * Tree<T>::bytes(pair_.size), pair_.size,
            roles(order).near_begin()};
  }

  __device__ __forceinline__ void grow_trees() const {
    const int team = pair_.size <= kMaxVerticesOfOneWarp ? kWarp : block_size() / orders_;
    const int order = thread_in_block() / team;
    if (order < orders_) {
      const T* const birth = births(order);
      const int rank = thread_in_block() - order * team;
      if (rank < kWarp) find_eldest(order);
      tree(order).grow(
          rank, team, header().exchanges[order], math::Filtration::kP1,
          [&](int vertex) { return birth[vertex]; }, [&](int u, int v) { return pair_.at(u, v); });
    }
    __syncthreads();
  }

  /// A whole warp calls it.
  __device__ __forceinline__ void find_eldest(int order) const {
    unrolled<2>([&](int group) {
      const int begin = group == 0 ? 0 : pair_.split;
      math::Edge<T> eldest{math::kInfinity<T>, begin};  // For its order: a birth, then a vertex.
#pragma unroll 1
      for (int v = begin + lane(); v < (group == 0 ? pair_.split : pair_.size); v += kWarp) {
        eldest = eldest.or_earlier({births(order)[v], v});
      }
      eldest = warp_first(eldest);
      if (lane() == 0) header().eldest[order][group ^ order] = static_cast<int>(eldest.key);
    });
  }

  __device__ __forceinline__ math::Terms<T> score(int order, int vertex) const {
    const T* const birth = births(order);
    const auto [near_eldest, far_eldest] = header().eldest[order];
    const bool near = roles(order).near_begin() <= vertex && vertex < roles(order).near_end();
    const math::Edge<T> killer = tree(order).killer(vertex);
    const math::VertexLoss<T> loss =
        formula_.at_vertex(birth[vertex], killer.value, birth[far_eldest], near,
                           vertex != near_eldest && vertex != far_eldest);

    const auto [u, v] = ends(killer.key);
    const math::EdgeSlopes<T> edge =
        math::edge_slopes(math::Filtration::kP1, birth[u], birth[v], killer.value);
    const int index = order * pair_.size + vertex;
    pair_.legacies[index] = {killer.key, loss.by_death * edge.by_birth_u,
                             loss.by_death * edge.by_birth_v, loss.by_far_birth};
    pair_.slopes[index].by_birth = loss.by_birth;
    pair_.slopes[index].pull = formula_.pull(loss.by_death * edge.by_length, pair_.at(u, v));
    return loss.terms;
  }

  /// Collects what all deaths leave to the birth of `vertex`, and passes it through the softplus.
  __device__ __forceinline__ void inherit(int order, int vertex) const {
    const bool is_far_eldest = vertex == header().eldest[order][1];
    Slopes<T>& slopes = pair_.slopes[order * pair_.size + vertex];
    T by_birth = slopes.by_birth;
#pragma unroll 4
    for (int other = 0; other < pair_.size; ++other) {
      const Legacy<T> legacy = pair_.legacies[order * pair_.size + other];
      const auto [u, v] = ends(legacy.killer);
      if (u == vertex) by_birth += legacy.to_lower_end;
      if (v == vertex) by_birth += legacy.to_higher_end;
      if (is_far_eldest) by_birth += legacy.to_far_eldest;
    }
    slopes.of_birth *= by_birth;
  }

  const Pair<T>& pair_;
  const math::SeparationFormula<T>& formula_;
  int orders_;
};

}  // namespace toporeg::cuda::separation
