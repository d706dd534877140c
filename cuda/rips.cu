// Rips diagrams, one block for each cloud at a time, in memory proportional to the cloud.
#include "cuda/magnitude.cuh"
#include "cuda/tree.cuh"

namespace toporeg::cuda {
namespace {

template <class T>
struct alignas(16) RipsHeader {
  Exchange<T> exchange;
  Magnitude<T> of_points;
  Magnitude<T> of_weights;
};

/// A tree, and then the cloud, scaled and transposed. A multiple of 16.
template <class T>
TOPOREG_INLINE size_t scratch_bytes(const Clouds<T>& clouds) {
  return Tree<T>::bytes(clouds.size) +
         divide_up(clouds.size * clouds.channels * sizeof(T), 16) * 16;
}

template <class T>
__device__ void solve_cloud(const Clouds<T>& cloud, char* scratch, T* deaths, int64_t* killers) {
  RipsHeader<T>& header = *shared_memory<RipsHeader<T>>();
  const auto size = static_cast<int>(cloud.size);
  const int64_t values = cloud.size * cloud.channels;
  const T* const weights = cloud.weights;
  in_parallel(1, [&](int) { header.of_points = header.of_weights = {}; });
  header.of_points.include(cloud.points, values, thread_in_block(), block_size());
  header.of_weights.include(weights, weights == nullptr ? 0 : size, thread_in_block(),
                            block_size());
  __syncthreads();
  if (!header.of_points.is_finite() || !header.of_weights.is_finite()) {
    in_parallel(size, [&](int64_t vertex) {
      deaths[vertex] = math::kNaN<T>;
      killers[2 * vertex] = killers[2 * vertex + 1] = vertex;
    });
    return;
  }

  const T scale = header.of_points.unit_scale();
  const T unscale = 1 / scale;
  const Rows<T> columns{reinterpret_cast<T*>(scratch + Tree<T>::bytes(size)), cloud.channels, size};
  for (int64_t i = thread_in_block(); i < values; i += block_size()) {
    columns[i % cloud.channels][i / cloud.channels] = cloud.points[i] * scale;
  }
  __syncthreads();

  const Tree<T> tree(scratch, size, 0);
  const auto birth = [&](int vertex) { return weights == nullptr ? 0 : weights[vertex]; };
  tree.grow(thread_in_block(), block_size(), header.exchange, birth, [&](int u, int v) {
    T squares = 0;
    for (int64_t c = 0; c < columns.count; ++c) {
      const T difference = columns[c][u] - columns[c][v];
      squares += difference * difference;
    }
    const T length = math::root(squares) * unscale;
    return weights == nullptr ? length : math::edge_value(weights[u], weights[v], length);
  });
  __syncthreads();
  in_parallel(size, [&](int vertex) {
    tree.killer(vertex).write(deaths + vertex, killers + int64_t{2} * vertex);
  });
}

/// Without a `pool`, the scratch memory is shared.
template <class T>
__global__ void __launch_bounds__(kMaxThreads, 1)
    solve_clouds(const Clouds<T> clouds, char* pool, T* deaths, int64_t* killers) {
  char* const scratch = pool == nullptr
                            ? reinterpret_cast<char*>(shared_memory<RipsHeader<T>>() + 1)
                            : pool + blockIdx.x * scratch_bytes(clouds);
  Crew::whole_grid().by_block(clouds.count, [&](int64_t cloud) {
    const int64_t first = cloud * clouds.size;
    solve_cloud<T>({clouds.points + first * clouds.channels,
                    clouds.weights == nullptr ? nullptr : clouds.weights + first, 1, clouds.size,
                    clouds.channels},
                   scratch, deaths + first, killers + 2 * first);
  });
}

template <class T>
struct RipsGradient {
  Clouds<T> clouds;
  const T* deaths;
  const int64_t* killers;
  const T* by_deaths;
  T* by_points;
  T* by_weights;

  /// Each vertex looks through its cloud for the edges that end in it, so its sum has one order.
  __device__ static void run(const RipsGradient& work, Crew crew) {
    const int64_t size = work.clouds.size;
    crew.by_thread(work.clouds.count * size, [&](int64_t vertex) {
      const int64_t first = vertex - vertex % size;
      for (int64_t dying = first; dying < first + size; ++dying) {
        const int64_t u = first + work.killers[2 * dying];
        const int64_t v = first + work.killers[2 * dying + 1];
        if (u == vertex || v == vertex) work.receive(vertex, u + v - vertex, dying);
      }
    });
  }

  __device__ void receive(int64_t vertex, int64_t other, int64_t dying) const {
    const int64_t channels = clouds.channels;
    const T death = deaths[dying];
    if (std::isinf(death)) return;
    if (std::isnan(death)) {
      for (int64_t c = 0; c < channels; ++c) by_points[vertex * channels + c] = death;
      if (clouds.weights != nullptr) by_weights[vertex] = death;
      return;
    }
    T slope = by_deaths[dying];
    if (clouds.weights != nullptr) {
      const auto slopes = math::edge_slopes(clouds.weights[vertex], clouds.weights[other], death);
      by_weights[vertex] += slope * slopes.by_birth_u;
      slope *= slopes.by_length;
    }
    math::pull_apart<T>(clouds.points + vertex * channels, clouds.points + other * channels,
                        channels, slope, by_points + vertex * channels, nullptr);
  }
};

}  // namespace

template <class T>
void rips(const Clouds<T>& clouds, T* deaths, int64_t* killers, Device& device) {
  if (clouds.count == 0 || clouds.size == 0) return;
  const size_t scratch = scratch_bytes(clouds);
  const bool is_shared = sizeof(RipsHeader<T>) + scratch <= kMaxSharedBytes;
  const int64_t warps = clouds.size <= kMaxVerticesOfOneWarp
                            ? 1
                            : math::lesser<int64_t>(divide_up(clouds.size, kWarp), kMaxWarps);
  const Shape wanted{clouds.count, static_cast<int>(warps * kWarp),
                     sizeof(RipsHeader<T>) + (is_shared ? scratch : 0)};
  const Shape shape = resident(solve_clouds<T>, wanted, device);
  char* const pool = device.allocate<char>(is_shared ? 0 : shape.blocks * scratch);
  launch(solve_clouds<T>, shape, device, clouds, pool, deaths, killers);
}

template <class T>
void rips_backward(const Clouds<T>& clouds, const T* deaths, const int64_t* killers,
                   const T* by_deaths, T* by_points, T* by_weights, Device& device) {
  launch_stage<RipsGradient<T>>(
      RipsGradient<T>{clouds, deaths, killers, by_deaths, by_points, by_weights},
      divide_up(clouds.count * clouds.size, kMaxThreads), device);
}

template void rips(const Clouds<float>&, float*, int64_t*, Device&);
template void rips(const Clouds<double>&, double*, int64_t*, Device&);
template void rips_backward(const Clouds<float>&, const float*, const int64_t*, const float*,
                            float*, float*, Device&);
template void rips_backward(const Clouds<double>&, const double*, const int64_t*, const double*,
                            double*, double*, Device&);

}  // namespace toporeg::cuda
