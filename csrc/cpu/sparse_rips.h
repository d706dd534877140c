// The diagram of a large cloud: a spatial tree, its spanning tree, and the elder rule on that.
#pragma once

#include "cpu/cloud_kernels.h"

namespace toporeg::cpu {

/// The same bits as `CloudKernels::dense_rips`, for any number of points but not precomputed.
template <class T>
void sparse_rips(const RipsCloud<T>& cloud, const CloudKernels<T>& kernels, Workers workers);

}  // namespace toporeg::cpu
