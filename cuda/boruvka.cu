// Borůvka's algorithm: in each round, every component takes the earliest edge that leaves it, which
// at least halves their number. Each round measures all distances afresh, tile by tile.
#include "cuda/band.cuh"
#include "cuda/boruvka.h"
#include "cuda/distance_tiles.cuh"
#include "cuda/merge_tree.cuh"
#include "cuda/report.cuh"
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
  int parts;                             // So many blocks share the search from each vertex.

  int* components;
  int* parents;              // A root's, in this round.
  TreeEdge<T>* nearest;      // The earliest edge to another component, in each part.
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

/// A block finds one part's `nearest` for a strip of vertices, which are its tiles' columns.
template <class T>
struct Search {
  using Tiles = DistanceTiles<T, 32 / sizeof(T), 2, kWarp>;  // Leaves registers for `best`.
  static constexpr int kColumns = Tiles::kColumnsOfLane;
  static constexpr T kSlack = 1 + 16 * std::numeric_limits<T>::epsilon();
  static constexpr T kTiny = std::numeric_limits<T>::min();

  /// The far end of an edge. Among one vertex's edges of equal value, the lowest comes first.
  struct Candidate {
    T value;
    int other;

    __device__ bool before(const Candidate& rival) const {
      return math::enters_before(value, other, rival.value, rival.other);
    }
  };
  static_assert(sizeof(Candidate) * kColumns * kMaxThreads <= Tiles::kSharedBytes);

  TOPOREG_INLINE static int64_t strips(int64_t size) { return divide_up(size, Tiles::kAcross); }

  /// Enough that the last blocks do not leave most of the device idle.
  static int parts_for(const Clouds<T>& clouds, const Device& device) {
    return static_cast<int>(math::lesser(
        divide_up(int64_t{8} * device.multiprocessors(), clouds.count * strips(clouds.size)),
        divide_up(clouds.size, Tiles::kDown)));
  }

  __device__ static void run(const Forest<T>& forest, Crew grid) {
    const int64_t each = strips(forest.size());
    grid.by_crew(forest.problem.clouds.count * each, forest.parts, [&](int64_t job, Crew crew) {
      const int64_t cloud = job / each;
      const auto left = static_cast<int>(job % each * Tiles::kAcross);
      const auto length = static_cast<int>(forest.problem.clouds.length(cloud));
      if (forest.remaining[cloud] <= 1 || left >= length) return;
      Candidate best[kColumns];
      sweep(forest, cloud, left, crew, best);

      const Rows<Candidate> found{shared_memory<Candidate>(), kMaxWarps, Tiles::kAcross};
      unrolled<kColumns>([&](int j) { found[warp_in_block()][Tiles::column(0, j)] = best[j]; });
      __syncthreads();
      in_parallel(math::lesser(Tiles::kAcross, length - left), [&](int column) {
        Candidate first = found[0][column];
        for (int warp = 1; warp < kMaxWarps; ++warp) {
          if (found[warp][column].before(first)) first = found[warp][column];
        }
        const int vertex = left + column;
        const int64_t top = cloud * forest.size();
        forest.nearest[crew.block * forest.vertices() + top + vertex] = {
            first.value, math::lesser(vertex, first.other), math::greater(vertex, first.other)};
        atomicMin(&forest.best_value[top + forest.components[top + vertex]],
                  AtomicInt<T>{math::ordinal(first.value)});
      });
    });
  }

  /// Finds the `best` of the edges that this thread measures.
  __device__ __forceinline__ static void sweep(const Forest<T>& forest, int64_t cloud, int left,
                                               Crew crew, Candidate (&best)[kColumns]) {
    const RipsProblem<T>& problem = forest.problem;
    const auto ruler = math::Ruler<T>::for_sums(problem.metric, forest.of_points[cloud].largest());
    const ScaledRows<T> points{problem.clouds[cloud], ruler.scale};
    const auto last = static_cast<int>(points.count - 1);
    const int64_t first = cloud * forest.size();
    const auto birth = [&](int u) {
      return problem.weights == nullptr ? 0 : problem.weights[first + math::lesser(u, last)];
    };
    const auto component = [&](int u) { return forest.components[first + math::lesser(u, last)]; };
    // Without weights, most edges are ruled out by their sums alone.
    const auto limit_for = [&](T value) {
      return problem.weights == nullptr ? ruler.sum(value + kTiny) * kSlack + kTiny
                                        : math::kInfinity<T>;
    };
    T limits[kColumns];
    int own[kColumns];
    unrolled<kColumns>([&](int j) {
      best[j] = {math::kInfinity<T>, math::kLargest<int>};
      limits[j] = math::kInfinity<T>;
      own[j] = component(Tiles::column(left, j));
    });
    crew.by_block(divide_up(points.count, Tiles::kDown), [&](int64_t tile) {
      const auto top = static_cast<int>(tile * Tiles::kDown);
      T sums[Tiles::kRowsOfWarp][kColumns] = {};
      Tiles::add_sums(points, points, ruler.is_manhattan(), top, left, sums);
      unrolled<Tiles::kRowsOfWarp, kColumns>([&](int i, int j) {
        const int u = Tiles::row(top, i);
        if ((sums[i][j] > limits[j]) | (component(u) == own[j]) | (u > last)) return;
        const Candidate next{
            math::edge_value(problem.filtration, birth(u), birth(Tiles::column(left, j)),
                             ruler.length(sums[i][j])),
            u};
        if (!next.before(best[j])) return;
        best[j] = next;
        limits[j] = limit_for(next.value);
      });
    });
  }
};

struct BreakTies {
  template <class T>
  __device__ static void run(const Forest<T>& forest, Crew crew) {
    forest.for_each_vertex(crew, [&](int64_t cloud, int64_t first, int vertex) {
      if (forest.remaining[cloud] <= 1) return;
      TreeEdge<T> edge = forest.nearest[first + vertex];
      for (int part = 1; part < forest.parts; ++part) {
        const TreeEdge<T> next = forest.nearest[part * forest.vertices() + first + vertex];
        if (next.before(edge)) edge = next;
      }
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
    return of.points == nullptr ? nullptr : find_magnitudes<T>({of, of, problem.metric}, device);
  };
  const int64_t vertices = clouds.count * clouds.size;
  const int parts = Search<T>::parts_for(clouds, device);
  const Forest<T> forest{problem,
                         pairing,
                         magnitudes(clouds),
                         magnitudes(weights),
                         device.allocate<int>(clouds.count),
                         parts,
                         device.allocate<int>(vertices),
                         device.allocate<int>(vertices),
                         device.allocate<TreeEdge<T>>(parts * vertices),
                         device.allocate<AtomicInt<T>>(vertices),
                         device.allocate<Counter>(vertices),
                         device.allocate<TreeEdge<T>>(vertices),
                         device.allocate<Counter>(vertices)};
  const int64_t blocks = divide_up(vertices, kMaxThreads);
  launch_stage<Plant>(forest, blocks, device);
  for (int64_t most = clouds.size; most > 1; most /= 2) {
    launch_stage<Search<T>>(forest, clouds.count * Search<T>::strips(clouds.size) * parts, device,
                            Search<T>::Tiles::kSharedBytes);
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
