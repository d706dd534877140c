// A stand-in for the part of CUDA that the kernels use, so that their source runs on the CPU.
//
// Each thread of a block is a fiber. ThreadSanitizer is told of exactly the orderings that CUDA
// promises (launches, __syncthreads and __syncwarp, but not shuffles), so it finds races within and
// between blocks whatever the schedule. Shared memory is a heap block of the launch's size.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <functional>
#include <map>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming,
// bugprone-macro-parentheses)
#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __grid_constant__
#define __shared__
#define __align__(bytes)
// Turns the kernels' declaration of an array into that of a pointer to the block's own.
#define toporeg_shared_memory (*emulated_shared_memory)

struct dim3 {
  unsigned x = 1;
  dim3() = default;
  explicit dim3(unsigned size) : x(size) {}
};

extern dim3 threadIdx, blockIdx, blockDim, gridDim;
extern char toporeg_shared_memory[];

using cudaStream_t = void*;
enum cudaError_t : uint8_t { cudaSuccess, cudaErrorInvalidConfiguration };
enum cudaFuncAttribute : uint8_t { cudaFuncAttributeMaxDynamicSharedMemorySize };

struct cudaLaunchConfig_t {
  dim3 gridDim;
  dim3 blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
};

namespace emulator {

extern int launches;
extern bool dry_run;  // Launches are checked and counted, but not run.

extern std::map<void*, size_t> granted_shared_bytes;  // By kernel.

cudaError_t launch(const cudaLaunchConfig_t& config, const std::function<void()>& kernel);

/// Both wait for the whole warp, which `mask` must name.
uint64_t shuffle(unsigned mask, uint64_t value, unsigned from_lane);
int reduce(unsigned mask, int value, int (*fold)(int, int));

}  // namespace emulator

void __syncthreads();
void __syncwarp();

template <class T>
T __shfl_sync(unsigned mask, T value, int lane) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof(value));
  bits = emulator::shuffle(mask, bits, lane);
  std::memcpy(&value, &bits, sizeof(value));
  return value;
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int step) {
  return __shfl_sync(mask, value, static_cast<int>(threadIdx.x % 32) ^ step);
}

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }

inline int __reduce_add_sync(unsigned mask, int value) {
  return emulator::reduce(mask, value, [](int a, int b) { return a + b; });
}

inline int __reduce_min_sync(unsigned mask, int value) {
  return emulator::reduce(mask, value, [](int a, int b) { return a < b ? a : b; });
}

inline unsigned __ballot_sync(unsigned mask, bool holds) {
  const auto own = static_cast<int>(static_cast<unsigned>(holds) << threadIdx.x % 32);
  return emulator::reduce(mask, own, [](int a, int b) { return a | b; });
}

/// A load from the cache that all blocks share.
template <class T>
T __ldcg(const T* value) {
  return __atomic_load_n(value, __ATOMIC_RELAXED);
}

template <class T>
void __stcg(T* place, std::type_identity_t<T> value) {
  __atomic_store_n(place, value, __ATOMIC_RELAXED);
}

template <class T>
T atomicCAS(T* value, std::type_identity_t<T> expected, std::type_identity_t<T> desired) {
  __atomic_compare_exchange_n(value, &expected, desired, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
}

template <class T>
T atomicAdd(T* sum, std::type_identity_t<T> term) {
  return std::atomic_ref(*sum).fetch_add(term, std::memory_order_relaxed);
}

/// Fibers switch only at barriers, so nothing comes between the load and the store.
template <class T>
T atomicMax(T* most, std::type_identity_t<T> value) {
  return __atomic_exchange_n(most, std::max(value, __atomic_load_n(most, __ATOMIC_RELAXED)),
                             __ATOMIC_RELAXED);
}

template <class T>
T atomicMin(T* least, std::type_identity_t<T> value) {
  return __atomic_exchange_n(least, std::min(value, __atomic_load_n(least, __ATOMIC_RELAXED)),
                             __ATOMIC_RELAXED);
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               const Arguments&... arguments) {
  const size_t granted = emulator::granted_shared_bytes[reinterpret_cast<void*>(kernel)];
  if (config->dynamicSmemBytes > std::max<size_t>(granted, 48 << 10)) {
    return cudaErrorInvalidConfiguration;
  }
  return emulator::launch(*config, [&] { kernel(arguments...); });
}

template <class Kernel>
cudaError_t cudaFuncSetAttribute(Kernel kernel, cudaFuncAttribute /*attribute*/, int bytes) {
  emulator::granted_shared_bytes[reinterpret_cast<void*>(kernel)] = bytes;
  return cudaSuccess;
}

template <class Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel /*kernel*/,
                                                          int threads, size_t /*shared_bytes*/) {
  *blocks = threads > 64 ? 1 : 2;
  return cudaSuccess;
}

inline cudaError_t cudaMemsetAsync(void* memory, int byte, size_t bytes, cudaStream_t /*stream*/) {
  if (!emulator::dry_run) std::memset(memory, byte, bytes);
  return cudaSuccess;
}

inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline const char* cudaGetErrorString(cudaError_t /*status*/) { return "invalid configuration"; }
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming,
// bugprone-macro-parentheses)
