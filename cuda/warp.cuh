// Reductions within a warp. All its lanes must call them together, and all get the result.
#pragma once

#include <cuda_runtime.h>

#include "math/edge.h"
#include "math/separation.h"

namespace toporeg::cuda {

inline constexpr int kWarp = 32;
inline constexpr unsigned kAllLanes = 0xffffffff;

__device__ __forceinline__ int thread_in_block() { return static_cast<int>(threadIdx.x); }
__device__ __forceinline__ int block_size() { return static_cast<int>(blockDim.x); }
__device__ __forceinline__ int lane() { return static_cast<int>(threadIdx.x % kWarp); }
__device__ __forceinline__ int warp_in_block() { return static_cast<int>(threadIdx.x / kWarp); }

/// Loops that unroll, so that the arrays which they index stay in registers.
template <int Count, class Visit>
__device__ __forceinline__ void unrolled(Visit visit) {
#pragma unroll
  for (int i = 0; i < Count; ++i) visit(i);
}

template <int Outer, int Inner, class Visit>
__device__ __forceinline__ void unrolled(Visit visit) {
  unrolled<Outer * Inner>([&](int i) { visit(i / Inner, i % Inner); });
}

/// Calls `visit(lane)` on the whole warp, in rising order, for each lane where it `holds`.
template <class Visit>
__device__ __forceinline__ void for_each_lane(bool holds, Visit visit) {
  for (unsigned lanes = __ballot_sync(kAllLanes, holds); lanes != 0; lanes &= lanes - 1) {
    visit(__ffs(static_cast<int>(lanes)) - 1);
  }
}

template <class T>
__device__ __forceinline__ T of_lane(int lane, T value) {
  return __shfl_sync(kAllLanes, value, lane);
}

template <class T, class Fold>
__device__ __forceinline__ T fold_warp(T value, Fold fold) {
  for (int step = kWarp / 2; step > 0; step /= 2) {
    value = fold(value, __shfl_xor_sync(kAllLanes, value, step));
  }
  return value;
}

template <class T>
__device__ __forceinline__ T warp_sum(T value) {
#if __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<T, int>) return __reduce_add_sync(kAllLanes, value);
#endif
  return fold_warp(value, [](T a, T b) { return a + b; });
}

template <class T>
__device__ __forceinline__ T warp_least(T value) {
#if __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<T, int>) return __reduce_min_sync(kAllLanes, value);
  if constexpr (std::is_same_v<T, int64_t>) {
    constexpr int kSign = ~math::kLargest<int>;
    const int high = __reduce_min_sync(kAllLanes, static_cast<int>(value >> 32));
    const int low = value >> 32 == high ? static_cast<int>(value) ^ kSign : math::kLargest<int>;
    return int64_t{high} << 32 | static_cast<unsigned>(__reduce_min_sync(kAllLanes, low) ^ kSign);
  }
#endif
  return fold_warp(value, [](T a, T b) { return math::lesser(a, b); });
}

template <class V>
__device__ __forceinline__ math::Terms<V> warp_sum(const math::Terms<V>& terms) {
  return {warp_sum(terms.birth), warp_sum(terms.margin), warp_sum(terms.length)};
}

/// Comes after every real edge.
template <class T>
__device__ __forceinline__ math::Edge<T> no_edge() {
  return {math::kInfinity<T>, math::kLargest<math::IntOf<T>>};
}

/// The first by (value, key). No value is NaN.
template <class T>
__device__ __forceinline__ math::Edge<T> warp_first(const math::Edge<T>& edge) {
  const auto own = math::ordinal(edge.value);
  const auto least = warp_least(own);
  return {math::from_ordinal<T>(least), warp_least(own == least ? edge.key : no_edge<T>().key)};
}

}  // namespace toporeg::cuda
