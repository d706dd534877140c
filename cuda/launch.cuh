// Checked launches, and stages: loops that can run on any number of blocks.
#pragma once

#include <stdexcept>
#include <string>

#include "cuda/kernels.h"
#include "cuda/warp.cuh"

extern __shared__ __align__(16) char toporeg_shared_memory[];

namespace toporeg::cuda {

using math::divide_up;

/// The integer as wide as T in the spelling that CUDA's atomics know.
template <class T>
using AtomicInt = std::conditional_t<sizeof(T) == 4, int, long long>;
using Counter = unsigned long long;

/// An index that names nothing.
inline constexpr int kNone = -1;

/// What a block may use on every architecture without asking.
inline constexpr size_t kUsualSharedBytes = 48 << 10;

/// The largest block, and that of every stage.
inline constexpr int kMaxThreads = 512;
inline constexpr int kMaxWarps = kMaxThreads / kWarp;

template <class T>
__device__ __forceinline__ T* shared_memory() {
  return reinterpret_cast<T*>(toporeg_shared_memory);
}

/// Returns `count` values at `memory`, and moves `memory` past them.
template <class T>
__device__ __forceinline__ T* carve(char*& memory, int64_t count) {
  T* const values = reinterpret_cast<T*>(memory);
  memory += count * sizeof(T);
  return values;
}

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the next caller of CUDA would be blamed.
  throw std::runtime_error(std::string("toporeg: CUDA error: ") + cudaGetErrorString(status));
}

struct Shape {
  int64_t blocks;
  int threads;
  size_t shared_bytes;
};

/// `wanted`, with no more blocks of `kernel` than the device can run at once, and at least one.
/// It also asks for the shared memory.
template <class Kernel>
Shape resident(Kernel kernel, Shape wanted, const Device& device) {
  if (wanted.shared_bytes > kUsualSharedBytes) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               static_cast<int>(device.shared_bytes())));
  }
  int each = 1;
  if (wanted.blocks > device.multiprocessors()) {
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, wanted.threads,
                                                        wanted.shared_bytes));
  }
  const int64_t most = int64_t{each} * device.multiprocessors();
  wanted.blocks = math::greater<int64_t>(math::lesser(wanted.blocks, most), 1);
  return wanted;
}

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), const Shape& shape, const Device& device,
            const Arguments&... arguments) {
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(shape.blocks));
  config.blockDim = dim3(shape.threads);
  config.dynamicSmemBytes = shape.shared_bytes;
  config.stream = device.stream();
  check(cudaLaunchKernelEx(&config, kernel, arguments...));
}

/// The blocks that share a stage, and this one's place among them.
struct Crew {
  int64_t block;
  int64_t blocks;

  __device__ static Crew whole_grid() { return {blockIdx.x, gridDim.x}; }

  __device__ bool leads() const { return block == 0 && thread_in_block() == 0; }

  /// Calls `body(task)` for each task in [0, tasks) on one thread, one warp or one block.
  template <class Body>
  __device__ __forceinline__ void by_thread(int64_t tasks, Body body) const {
    deal(block * kMaxThreads + thread_in_block(), blocks * kMaxThreads, tasks, body);
  }
  template <class Body>
  __device__ __forceinline__ void by_warp(int64_t tasks, Body body) const {
    // Neighbouring tasks go to different blocks, so that a few of them use many multiprocessors.
    deal(warp_in_block() * blocks + block, blocks * kMaxWarps, tasks, body);
  }
  template <class Body>
  __device__ __forceinline__ void by_block(int64_t tasks, Body body) const {
    deal(block, blocks, tasks, body);
  }

  /// Calls `body(job, crew)` for each job in [0, jobs) on a crew of its own, of `size` blocks.
  template <class Body>
  __device__ __forceinline__ void by_crew(int64_t jobs, int64_t size, Body body) const {
    by_block(jobs * size, [&](int64_t task) { body(task / size, Crew{task % size, size}); });
  }

 private:
  template <class Body>
  __device__ __forceinline__ static void deal(int64_t first, int64_t step, int64_t tasks,
                                              Body body) {
    for (int64_t task = first; task < tasks; task += step) body(task);
  }
};

/// A `Stage` has `static __device__ void run(const Work&, Crew)`.
template <class Stage, class Work>
__global__ void __launch_bounds__(kMaxThreads, 1) run_stage(const __grid_constant__ Work work) {
  Stage::run(work, Crew::whole_grid());
}

/// Runs `Stage` on up to `blocks` blocks.
template <class Stage, class Work>
void launch_stage(const Work& work, int64_t blocks, const Device& device, size_t shared_bytes = 0) {
  const auto kernel = run_stage<Stage, Work>;
  launch(kernel, resident(kernel, {blocks, kMaxThreads, shared_bytes}, device), device, work);
}

/// Calls `body(task)` for each task in [0, tasks) on some thread of the block, and waits for all.
template <class Body>
__device__ __forceinline__ void in_parallel(int tasks, Body body) {
  for (int task = thread_in_block(); task < tasks; task += block_size()) body(task);
  __syncthreads();
}

}  // namespace toporeg::cuda
