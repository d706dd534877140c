#pragma once

#include "cuda/kernels.h"

namespace toporeg::cuda {

/// `rips` for large clouds, which have no `starts` and are not precomputed. It uses the whole
/// device on each, and memory proportional to the points.
template <class T>
void boruvka_rips(const RipsProblem<T>& problem, const Pairing<T>& pairing, Device& device);

}  // namespace toporeg::cuda
