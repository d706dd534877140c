// A warp, or a stage's block, as a team in the sense of math/team.h. All its threads must call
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
    return warp_least(of_warps(warp_least(value), math::kLargest<T>));
  }
  template <class T>
  __device__ __forceinline__ static T total(T value) {
    return warp_sum(of_warps(warp_sum(value), T{0}));
  }

 private:
  /// Gives the lanes each warp's `value`, and those that are left over the `neutral` one.
  template <class T>
  __device__ __forceinline__ static T of_warps(T value, T neutral) {
    T* const values = shared_memory<T>();
    if (lane() == 0) values[warp_in_block()] = value;
    __syncthreads();
    value = lane() < kMaxWarps ? values[lane()] : neutral;
    __syncthreads();
    return value;
  }
};

}  // namespace toporeg::cuda
