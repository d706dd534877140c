// The 0-dimensional Rips and weighted Rips diagrams of a batch of clouds, on the CPU.
#pragma once

#include "cpu/kernels.h"

namespace toporeg::cpu {

/// Writes each vertex's death, and the two ends of the edge that kills it or −1 twice. In a cloud
/// that is not finite, every vertex is killed by itself, at NaN.
template <class T>
void rips(const Clouds<T>& clouds, T* deaths, int64_t* killers, const Kernels<T>& kernels,
          Workers workers);

/// Adds the gradient of the deaths to `by_points` and, if there are weights, to `by_weights`.
template <class T>
void rips_backward(const Clouds<T>& clouds, const T* deaths, const int64_t* killers,
                   const T* by_deaths, T* by_points, T* by_weights, Workers workers);

}  // namespace toporeg::cpu
