// Bad input that only the device can see is printed, and fails an assertion.
#pragma once

#undef NDEBUG  // These assertions are error messages, not a debugging aid.
#include <cassert>
#include <cinttypes>
#include <cstdio>

#include "cuda/kernels.h"

namespace toporeg::cuda {

template <class T>
__device__ void require_length(const Clouds<T>& clouds, int64_t cloud) {
  assert((clouds.lengths == nullptr || clouds.lengths[cloud] == clouds.length(cloud)) &&
         "toporeg: lengths must be between 0 and the size of a padded cloud");
}

template <class T>
__device__ void require_weight(math::Filtration filtration, T weight) {
  assert(!(filtration == math::Filtration::kP2 && weight < 0) &&
         "toporeg: weights must not be negative for p=2");
}

__device__ __forceinline__ int require_vertex(int64_t end, int vertices) {
  assert(end >= 0 && end < vertices && "toporeg: edges must hold indices of the vertices");
  return static_cast<int>(end);
}

}  // namespace toporeg::cuda
