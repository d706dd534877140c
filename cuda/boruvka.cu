// Borůvka's algorithm: in each round, every component takes the earliest edge that leaves it, which
// at least halves their number. Each round measures all distances afresh, tile by tile.
#include "cuda/band.cuh"
#include "cuda/boruvka.h"
#include "cuda/merge_tree.cuh"
#include "math/sublevel.h"

namespace toporeg::cuda {
namespace {

template <class T>
struct TreeEdge {
  T value;
  int lower;  // `kNone` if there is no edge.
  int higher;

  /// The order of `math::Edge`.
  __device__ bool before(const TreeEdge& other) const {
    if (value != other.value) return value < other.value;
    return lower != other.lower ? lower < other.lower : higher < other.higher;
  }
};

/// A link is an index into `edges`.
template <class T>
struct EdgeOrder {
  const TreeEdge<T>* edges;
  const T* births;  // Null if they are all equal.

  __device__ bool is_elder(int u, int v) const {
    return births == nullptr ? u < v : math::enters_before(births[u], u, births[v], v);
  }
  __device__ bool is_earlier(int link, int other) const { return edges[link].before(edges[other]); }
};

/// What is kept for each vertex. A component goes by the number of one of its vertices, its root.
template <class T>
struct Forest {
  RipsProblem<T> problem;
  Pairing<T> pairing;
  const math::Magnitude<T>* of_points;
  const math::Magnitude<T>* of_weights;  // Null without weights.
  int* remaining;                        // Each cloud's components; zero if it is flawed.

  int* components;
  int* parents;              // A root's, in this round.
  TreeEdge<T>* nearest;      // The earliest edge to another component.
  AtomicInt<T>* best_value;  // A root's, over its component: as `math::ordinal`,
  Counter* best_ends;        // and the lower and the higher end.
  TreeEdge<T>* edges;        // The one by which it ceased to be a root.
  Counter* claims;

  TOPOREG_INLINE int64_t size() const { return problem.clouds.size; }
  TOPOREG_INLINE int64_t vertices() const { return problem.clouds.count * size(); }

  /// Calls `body(cloud, first, vertex)` for each real vertex of each sound cloud.
  /// `first` is the cloud's first entry in the arrays above.
  template <class Body>
  __device__ __forceinline__ void for_each_vertex(Crew crew, Body body) const {
    crew.by_thread(vertices(), [&](int64_t i) {
      const int64_t cloud = i / size();
      const auto vertex = static_cast<int>(i % size());
      if (vertex < problem.clouds.length(cloud) && is_sound(cloud)) body(cloud, i - vertex, vertex);
    });
  }

  __device__ bool is_sound(int64_t cloud) const {
    return of_points[cloud].is_finite() && (of_weights == nullptr || of_weights[cloud].is_finite());
  }

  __device__ void clear_best(int64_t i) const {
    best_value[i] = math::kLargest<AtomicInt<T>>;
    best_ends[i] = math::kLargest<Counter>;
  }

  __device__ MergeTree<EdgeOrder<T>> merge_tree(int64_t first) const {
    return {{edges + first, problem.weights == nullptr ? nullptr : problem.weights + first},
            claims + first};
  }
};

struct Plant {
  template <class T>
  __device__ static void run(const Forest<T>& forest, Crew crew) {
    const RipsProblem<T>& problem = forest.problem;
    crew.by_thread(forest.vertices(), [&](int64_t i) {
      const int64_t cloud = i / forest.size();
      const auto vertex = static_cast<int>(i % forest.size());
      const auto length = static_cast<int>(problem.clouds.length(cloud));
      if (vertex == 0) forest.remaining[cloud] = forest.is_sound(cloud) ? length : 0;
      if (vertex >= length || !forest.is_sound(cloud)) {
        forest.pairing.from(i - vertex).write_unpaired(vertex, vertex >= length);
        return;
      }
      if (problem.weights != nullptr) require_weight(problem.filtration, problem.weights[i]);
      forest.components[i] = forest.parents[i] = vertex;
      forest.edges[i].lower = kNone;
      forest.claims[i] = 0;
      forest.clear_best(i);
    });
  }
};

/// A block finds `nearest` for one warp's worth of vertices.
template <class T>
struct Search {
  static constexpr size_t kSharedBytes = DistanceTiles<T>::kSharedBytes;
  static_assert(kMaxThreads * sizeof(TreeEdge<T>) <= kSharedBytes);

  TOPOREG_INLINE static int64_t strips(const Forest<T>& forest) {
    return divide_up(forest.size(), kWarp);
  }

  __device__ static void run(const Forest<T>& forest, Crew crew) {
    crew.by_block(forest.problem.clouds.count * strips(forest), [&](int64_t task) {
      const int64_t cloud = task / strips(forest);
      const int64_t left = task % strips(forest) * kWarp;
      const int64_t length = forest.problem.clouds.length(cloud);
      if (forest.remaining[cloud] <= 1 || left >= length) return;
      auto* const found = shared_memory<TreeEdge<T>>();
      found[thread_in_block()] = sweep(forest, cloud, left);
      __syncthreads();
      if (warp_in_block() == 0 && left + lane() < length) {
        TreeEdge<T> best = found[lane()];
        for (int other = lane() + kWarp; other < kMaxThreads; other += kWarp) {
          if (found[other].before(best)) best = found[other];
        }
        const int64_t first = cloud * forest.size();
        forest.nearest[first + left + lane()] = best;
        atomicMin(&forest.best_value[first + forest.components[first + left + lane()]],
                  AtomicInt<T>{math::ordinal(best.value)});
      }
      __syncthreads();
    });
  }

  /// The earliest edge among those that this thread measures.
  __device__ __forceinline__ static TreeEdge<T> sweep(const Forest<T>& forest, int64_t cloud,
                                                      int64_t left) {
    const RipsProblem<T>& problem = forest.problem;
    const auto ruler = math::Ruler<T>::for_sums(problem.metric, forest.of_points[cloud].largest());
    const ScaledRows<T> points{problem.clouds[cloud], ruler.scale};
    const int64_t first = cloud * forest.size();
    const auto birth = [&](int64_t u) {
      return problem.weights == nullptr ? 0 : problem.weights[first + u];
    };
    const int* const components = forest.components + first;
    TreeEdge<T> best{math::kInfinity<T>, math::kLargest<int>, 0};
    for (int64_t top = 0; top < points.count; top += DistanceTiles<T>::kDown) {
      DistanceTiles<T>::measure_tile(
          points, points, ruler, top, left, [&](int64_t u, int64_t v, T length) {
            const TreeEdge<T> edge{math::edge_value(problem.filtration, birth(u), birth(v), length),
                                   static_cast<int>(math::lesser(u, v)),
                                   static_cast<int>(math::greater(u, v))};
            if (edge.before(best) && components[u] != components[v]) best = edge;
          });
    }
    return best;
  }
};

struct BreakTies {
  template <class T>
  __device__ static void run(const Forest<T>& forest, Crew crew) {
    forest.for_each_vertex(crew, [&](int64_t cloud, int64_t first, int vertex) {
      if (forest.remaining[cloud] <= 1) return;
      const TreeEdge<T> edge = forest.nearest[first + vertex];
      const int64_t root = first + forest.components[first + vertex];
      if (math::ordinal(edge.value) != forest.best_value[root]) return;
      atomicMin(&forest.best_ends[root], static_cast<Counter>(edge.lower) << 32 | edge.higher);
    });
  }
};

/// Of two components that choose the same edge, the lower stays a root.
struct Hook {
  template <class T>
  __device__ static void run(const Forest<T>& forest, Crew crew) {
    forest.for_each_vertex(crew, [&](int64_t cloud, int64_t first, int root) {
      const Counter ends = forest.best_ends[first + root];
      if (ends == math::kLargest<Counter>) return;
      const TreeEdge<T> edge{math::from_ordinal<T>(forest.best_value[first + root]),
                             static_cast<int>(ends >> 32), static_cast<int>(ends & 0xffffffff)};
      const int* const components = forest.components + first;
      const int other = components[edge.lower] ^ components[edge.higher] ^ root;
      if (root < other && forest.best_ends[first + other] == ends) return;
      forest.parents[first + root] = other;
      forest.edges[first + root] = edge;
      atomicAdd(&forest.remaining[cloud], -1);
    });
  }
};

struct Rename {
  template <class T>
  __device__ static void run(const Forest<T>& forest, Crew crew) {
    forest.for_each_vertex(crew, [&](int64_t /*cloud*/, int64_t first, int vertex) {
      int root = forest.components[first + vertex];
      while (forest.parents[first + root] != root) root = forest.parents[first + root];
      forest.components[first + vertex] = root;
      forest.clear_best(first + vertex);
    });
  }
};

struct Merge {
  template <class T>
  __device__ static void run(const Forest<T>& forest, Crew crew) {
    forest.for_each_vertex(crew, [&](int64_t /*cloud*/, int64_t first, int vertex) {
      const TreeEdge<T>& edge = forest.edges[first + vertex];
      if (edge.lower != kNone) forest.merge_tree(first).insert(vertex, edge.lower, edge.higher);
    });
  }
};

struct WriteKillers {
  template <class T>
  __device__ static void run(const Forest<T>& forest, Crew crew) {
    forest.for_each_vertex(crew, [&](int64_t /*cloud*/, int64_t first, int vertex) {
      const int link = forest.merge_tree(first).killer(vertex);
      const TreeEdge<T> edge = link == kNone ? TreeEdge<T>{math::kInfinity<T>, kNone, kNone}
                                             : forest.edges[first + link];
      const Pairing<T> slot = forest.pairing.from(first + vertex);
      math::write_killer(edge.value, edge.lower, edge.higher, slot.deaths, slot.killers);
    });
  }
};

}  // namespace

template <class T>
void boruvka_rips(const RipsProblem<T>& problem, const Pairing<T>& pairing, Device& device) {
  const Clouds<T>& clouds = problem.clouds;
  const Clouds<T> weights{problem.weights, clouds.count, clouds.size, 1, clouds.lengths};
  const auto magnitudes = [&](const Clouds<T>& of) {
    return of.points == nullptr ? nullptr : FindMagnitudes<T>::of({of, of, problem.metric}, device);
  };
  const int64_t vertices = clouds.count * clouds.size;
  const Forest<T> forest{problem,
                         pairing,
                         magnitudes(clouds),
                         magnitudes(weights),
                         device.allocate<int>(clouds.count),
                         device.allocate<int>(vertices),
                         device.allocate<int>(vertices),
                         device.allocate<TreeEdge<T>>(vertices),
                         device.allocate<AtomicInt<T>>(vertices),
                         device.allocate<Counter>(vertices),
                         device.allocate<TreeEdge<T>>(vertices),
                         device.allocate<Counter>(vertices)};
  const int64_t blocks = divide_up(vertices, kMaxThreads);
  launch_stage<Plant>(forest, blocks, device);
  for (int64_t most = clouds.size; most > 1; most /= 2) {
    launch_stage<Search<T>>(forest, clouds.count * Search<T>::strips(forest), device,
                            Search<T>::kSharedBytes);
    launch_stage<BreakTies>(forest, blocks, device);
    launch_stage<Hook>(forest, blocks, device);
    launch_stage<Rename>(forest, blocks, device);
  }
  launch_stage<Merge>(forest, blocks, device);
  launch_stage<WriteKillers>(forest, blocks, device);
}

template void boruvka_rips(const RipsProblem<float>&, const Pairing<float>&, Device&);
template void boruvka_rips(const RipsProblem<double>&, const Pairing<double>&, Device&);

}  // namespace toporeg::cuda
