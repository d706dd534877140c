// Checks and conversions of batches of point clouds.
#pragma once

#include <toporeg/metric.h>

#include "ops/backend.h"

namespace toporeg::ops {

Metric metric_named(std::string_view name);

/// For an op that is no diagram.
void refuse_precomputed(Metric metric);

/// The shape of `points` [..., n, d] without its last `axes`.
c10::SymIntArrayRef leading_shape(const Tensor& points, int64_t axes);

/// `points` as the kernels take them for the cosine.
Tensor directions(const Tensor& points);

/// A checked batch of clouds in its working type.
struct CloudBatch {
  Tensor points;
  OptionalTensor lengths;

  /// Takes `points` [..., n, d], or [..., n, n] if the `metric` is precomputed.
  static CloudBatch of(const char* name, const Tensor& points, Metric metric,
                       const char* lengths_name = "lengths", const OptionalTensor& lengths = {});

  /// `values`, one per vertex, with zeros at the padding.
  Tensor without_padding(const Tensor& values) const;

  /// In `type`, and as the kernels take them for `metric`: for the cosine, as unit vectors.
  CloudBatch prepared(at::ScalarType type, Metric metric) const;
};

/// Two batches, `prepared`, with one type and the same leading axes. If they are one object, the
/// results are one tensor.
std::pair<CloudBatch, CloudBatch> prepare_pair(const char* first_name, const CloudBatch& first,
                                               const char* second_name, const CloudBatch& second,
                                               Metric metric);

}  // namespace toporeg::ops
