// Distances to measure on the CPU.
#pragma once

#include "cpu/kernels.h"

namespace toporeg::cpu {

/// Writes one value per query. There is at least one sample. If any input is not finite, all
/// values are NaN.
template <class T>
void dtm(Rows<const T> queries, Rows<const T> samples, double mass, T* values,
         const Kernels<T>& kernels, Workers workers);

/// Adds the gradient of the values to `by_queries` and `by_samples`.
template <class T>
void dtm_backward(Rows<const T> queries, Rows<const T> samples, double mass, const T* by_values,
                  T* by_queries, T* by_samples, const Kernels<T>& kernels, Workers workers);

}  // namespace toporeg::cpu
