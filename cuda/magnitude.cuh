#pragma once

#include "cuda/warp.cuh"
#include "math/scale.h"

namespace toporeg::cuda {

/// The largest magnitude that many threads have seen, as a bit pattern. Those order as magnitudes
/// do, with infinity and then NaN on top. It starts as zero.
template <class T>
struct Magnitude {
  using Bits = std::conditional_t<sizeof(T) == 4, int, long long>;
  Bits bits;

  /// Takes in every `step`-th of `count` values from `first` on. Whole warps call it.
  __device__ void include(const T* values, int64_t count, int64_t first, int64_t step) {
    Bits own = 0;
    for (int64_t i = first; i < count; i += step) {
      own = math::greater<Bits>(own, __builtin_bit_cast(Bits, values[i]) & math::kLargest<Bits>);
    }
    own = -warp_least<Bits>(-own);
    if (lane() == 0) atomicMax(&bits, own);
  }

  __device__ bool is_finite() const { return __builtin_bit_cast(T, bits) < math::kInfinity<T>; }
  __device__ T unit_scale() const {
    return is_finite() ? math::unit_scale(__builtin_bit_cast(T, bits)) : 1;
  }
};

}  // namespace toporeg::cuda
