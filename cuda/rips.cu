// Rips diagrams. A small cloud, or a precomputed one, gets a matrix of distances and one block.
#include "cuda/band.cuh"
#include "cuda/boruvka.h"
#include "cuda/report.cuh"
#include "cuda/teams.cuh"
#include "cuda/tree.cuh"
#include "math/cloud_gradient.h"

namespace toporeg::cuda {
namespace {

/// Prim's algorithm takes a step per vertex, and Borůvka's four launches per doubling.
constexpr int64_t kMaxPrimVertices = 512;

template <class T>
struct alignas(16) PrimHeader {
  Exchange<T> exchange;
  int flaws;
};

template <class T>
struct PrimWork {
  RipsProblem<T> problem;
  Pairing<T> pairing;
  Band<T> band;  // If the distances are precomputed, it only says which clouds.
  char* pool;    // For the trees; null if they are in shared memory.

  /// The trees of all clouds before `cloud`, which have `rows`, take this many bytes of the pool.
  TOPOREG_INLINE static size_t pool_bytes(int64_t cloud, int64_t rows) {
    return Tree<T>::bytes(rows + 2 * cloud - 2);
  }

  __device__ bool is_precomputed() const { return problem.metric == Metric::kPrecomputed; }

  /// The whole block calls it.
  __device__ bool is_sound(int64_t cloud) const {
    int& flaws = shared_memory<PrimHeader<T>>()->flaws;
    const Rows<const T> points = problem.clouds[cloud];
    const auto size = static_cast<int>(points.count);
    __syncthreads();
    in_parallel(1, [&](int) {
      require_length(problem.clouds, cloud);
      flaws = static_cast<int>(!is_precomputed() && !band.magnitudes[cloud].is_finite());
    });
    in_parallel(size, [&](int v) {
      const T weight =
          problem.weights == nullptr ? 0 : problem.weights[problem.clouds.start(cloud) + v];
      bool flawed = !std::isfinite(weight);
      if (!flawed) require_weight(problem.filtration, weight);
      for (int u = 0; is_precomputed() && u < size; ++u) {
        flawed |= u != v && std::isnan(points[u][v]);
      }
      if (flawed) atomicMax(&flaws, 1);
    });
    return flaws == 0;
  }

  __device__ __forceinline__ void pair(int64_t cloud) const {
    auto* const header = shared_memory<PrimHeader<T>>();
    const int64_t first = problem.clouds.start(cloud);
    const auto size = static_cast<int>(problem.clouds.length(cloud));
    const Tree<T> tree(
        pool == nullptr ? reinterpret_cast<char*>(header + 1) : pool + pool_bytes(cloud, first),
        size, 0);
    const Rows<const T> matrix{
        is_precomputed() ? problem.clouds[cloud].data : band.matrix_of(cloud).data, size,
        problem.clouds.size};
    const auto birth = [&](int u) {
      return problem.weights == nullptr ? 0 : problem.weights[first + u];
    };
    tree.grow(thread_in_block(), block_size(), header->exchange, problem.filtration, birth,
              [&](int u, int v) {
                return is_precomputed() ? math::precomputed_length(matrix[u][v], matrix[v][u])
                                        : matrix[u][v];
              });
    __syncthreads();
    in_parallel(size, [&](int vertex) {
      const Pairing<T> slot = pairing.from(first + vertex);
      tree.killer(vertex).write(slot.deaths, slot.killers);
    });
  }
};

template <class T>
__global__ void __launch_bounds__(kMaxThreads, 1)
    solve_clouds(const __grid_constant__ PrimWork<T> work) {
  const Clouds<T>& clouds = work.problem.clouds;
  Crew::whole_grid().by_block(work.band.clouds, [&](int64_t job) {
    const int64_t cloud = work.band.first_cloud + job;
    const int64_t length = clouds.length(cloud);
    const int64_t padded = clouds.padded_length(cloud);
    if (padded == 0) return;
    const int64_t paired = work.is_sound(cloud) ? length : 0;
    if (paired > 0) work.pair(cloud);
    for (int64_t vertex = paired + thread_in_block(); vertex < padded; vertex += block_size()) {
      work.pairing.from(clouds.start(cloud)).write_unpaired(vertex, vertex >= length);
    }
  });
}

template <class T>
void prim_rips(const RipsProblem<T>& problem, const Pairing<T>& pairing, Device& device) {
  const Clouds<T>& clouds = problem.clouds;
  const bool is_ragged = clouds.starts != nullptr;
  const int64_t rows = is_ragged ? clouds.count : clouds.count * clouds.size;
  const size_t tree_bytes = Tree<T>::bytes(clouds.size);
  const bool is_shared = sizeof(PrimHeader<T>) + tree_bytes <= kUsualSharedBytes;
  char* const pool =
      device.allocate<char>(is_shared ? 0 : PrimWork<T>::pool_bytes(clouds.count, rows));
  const int64_t warps = clouds.size <= kMaxVerticesOfOneWarp
                            ? 1
                            : math::lesser<int64_t>(divide_up(clouds.size, kWarp), kMaxWarps);
  const auto solve = [&](const Band<T>& band) {
    if (band.matrix != nullptr) measure(band, device);
    const Shape wanted{band.clouds, static_cast<int>(warps * kWarp),
                       sizeof(PrimHeader<T>) + (is_shared ? tree_bytes : 0)};
    launch(solve_clouds<T>, resident(solve_clouds<T>, wanted, device), device,
           PrimWork<T>{problem, pairing, band, pool});
  };
  const CloudPairs<T> pairs{clouds, clouds, problem.metric};
  if (problem.metric == Metric::kPrecomputed) {
    solve({pairs, nullptr, 0, clouds.count, 0, clouds.size, nullptr});
  } else if (is_ragged) {
    solve(Band<T>::whole(pairs, device.allocate<T>(rows * clouds.size), device));
  } else {
    Band<T>::for_each(pairs, device, solve);
  }
}

template <class T>
struct RipsGradient {
  RipsProblem<T> problem;
  Pairing<const T> pairing;
  const T* by_deaths;
  T* by_points;
  T* by_weights;

  /// A warp takes this many vertices: few, unless it has a long way to look for their edges.
  TOPOREG_INLINE int64_t strip() const {
    return divide_up(problem.clouds.size, problem.clouds.starts == nullptr ? 2048 : 32);
  }
  TOPOREG_INLINE int64_t strips() const { return divide_up(problem.clouds.size, strip()); }

  /// A warp looks through its cloud for the edges that end in its strip, so each sum has one order.
  __device__ static void run(const RipsGradient& work, Crew crew) {
    const Clouds<T>& clouds = work.problem.clouds;
    crew.by_warp(clouds.count * work.strips(), [&](int64_t task) {
      const int64_t cloud = task / work.strips();
      const auto begin = static_cast<int>(task % work.strips() * work.strip());
      const auto size = static_cast<int>(clouds.length(cloud));
      const auto is_mine = [&](int vertex) {
        return begin <= vertex && vertex - begin < work.strip();
      };
      const int64_t top = clouds.start(cloud);
      for (int first = 0; begin < size && first < size; first += kWarp) {
        const int64_t* const ends = work.pairing.killers + 2 * (top + first + lane());
        const int lower = first + lane() < size ? static_cast<int>(ends[0]) : kNone;
        const int higher = first + lane() < size ? static_cast<int>(ends[1]) : kNone;
        for_each_lane(is_mine(lower) || is_mine(higher), [&](int found) {
          work.pass_on(cloud, top + first + found, of_lane(found, lower), of_lane(found, higher),
                       is_mine);
        });
      }
    });
  }

  /// Hands the gradient of a death, by the edge (u, v), to those of its ends that are `wanted`.
  template <class Wanted>
  __device__ __forceinline__ void pass_on(int64_t cloud, int64_t dying, int u, int v,
                                          Wanted wanted) const {
    const math::CloudGradient<T, WholeWarp> gradient(problem, cloud, by_points, by_weights);
    if (u == v) return gradient.poison(u);
    const auto pull = gradient.pull(u, v, pairing.deaths[dying], by_deaths[dying]);
    if (wanted(u)) gradient.receive(u, v, pull, pull.slopes.by_birth_u);
    if (wanted(v)) gradient.receive(v, u, pull, pull.slopes.by_birth_v);
  }
};

}  // namespace

template <class T>
void rips(const RipsProblem<T>& problem, const Pairing<T>& pairing, Device& device) {
  const Clouds<T>& clouds = problem.clouds;
  if (clouds.count == 0 || clouds.size == 0) return;
  if (clouds.size <= kMaxPrimVertices || clouds.starts != nullptr ||
      problem.metric == Metric::kPrecomputed) {
    prim_rips(problem, pairing, device);
  } else {
    boruvka_rips(problem, pairing, device);
  }
}

template <class T>
void rips_backward(const RipsProblem<T>& problem, const Pairing<const T>& pairing,
                   const T* by_deaths, T* by_points, T* by_weights, Device& device) {
  if (problem.clouds.size == 0) return;
  const RipsGradient<T> work{problem, pairing, by_deaths, by_points, by_weights};
  launch_stage<RipsGradient<T>>(work, problem.clouds.count * work.strips(), device);
}

template void rips(const RipsProblem<float>&, const Pairing<float>&, Device&);
template void rips(const RipsProblem<double>&, const Pairing<double>&, Device&);
template void rips_backward(const RipsProblem<float>&, const Pairing<const float>&, const float*,
                            float*, float*, Device&);
template void rips_backward(const RipsProblem<double>&, const Pairing<const double>&, const double*,
                            double*, double*, Device&);

}  // namespace toporeg::cuda
