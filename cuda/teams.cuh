// A warp, or a stage's block, as the team of the functions in math/dtm.h. All its threads must call
// `least` and `total` together, and all get the result.
#pragma once

#include "cuda/launch.cuh"

namespace toporeg::cuda {

struct WholeWarp {
  static constexpr int kSize = kWarp;

  __device__ static int rank() { return lane(); }

  template <class Body>
  __device__ __forceinline__ static void share(Crew crew, int64_t tasks, Body body) {
    crew.by_warp(tasks, body);
  }

  template <class T>
  __device__ __forceinline__ static T least(T value) {
    return warp_least(value);
  }
  template <class T>
  __device__ __forceinline__ static T total(T value) {
    return warp_sum(value);
  }
};

struct WholeBlock {
  static constexpr int kSize = kMaxThreads;
  static constexpr size_t kSharedBytes = kMaxWarps * sizeof(double);

  __device__ static int rank() { return thread_in_block(); }

  template <class Body>
  __device__ __forceinline__ static void share(Crew crew, int64_t tasks, Body body) {
    crew.by_block(tasks, body);
  }

  template <class T>
  __device__ __forceinline__ static T least(T value) {
    return across_warps(warp_least(value), [](T a, T b) { return math::lesser(a, b); });
  }
  template <class T>
  __device__ __forceinline__ static T total(T value) {
    return across_warps(warp_sum(value), [](T a, T b) { return a + b; });
  }

 private:
  template <class T, class Fold>
  __device__ __forceinline__ static T across_warps(T value, Fold fold) {
    T* const of_warps = shared_memory<T>();
    if (lane() == 0) of_warps[warp_in_block()] = value;
    __syncthreads();
    value = of_warps[0];
    for (int warp = 1; warp < kMaxWarps; ++warp) value = fold(value, of_warps[warp]);
    __syncthreads();
    return value;
  }
};

}  // namespace toporeg::cuda
