// Real features vary mostly along a few directions. Their projections onto those bound distances
// from below at a fraction of the cost, so a search can skip most points and still be exact.
#pragma once

#include <optional>

#include "cpu/cloud_kernels.h"

namespace toporeg::cpu {

template <class T>
class Sketcher {
 public:
  /// For finite queries that each look for `neighbours` samples. They may be the same rows.
  Sketcher(Rows<const T> queries, Rows<const T> samples, int64_t neighbours,
           const math::Ruler<T>& ruler, const CloudKernels<T>& kernels, Workers workers);

  /// Both are empty unless a sketch pays.
  Sketch<T> of_queries() const { return of_queries_; }
  Sketch<T> of_samples() const { return of_samples_; }

 private:
  std::optional<Buffer<T>> memory_;
  Sketch<T> of_queries_{};
  Sketch<T> of_samples_{};
};

}  // namespace toporeg::cpu
