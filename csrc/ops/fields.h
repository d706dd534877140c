// Checks and conversions of values over a grid or a graph.
#pragma once

#include "ops/backend.h"

namespace toporeg::ops {

/// A checked batch of fields in its working type.
struct FieldBatch {
  Tensor values;
  OptionalTensor edges;  // None for a grid.
  int64_t ndim;          // The axes of `values` that are no batch.

  static FieldBatch of(const Tensor& values, const OptionalTensor& edges, int64_t ndim);
};

}  // namespace toporeg::ops
