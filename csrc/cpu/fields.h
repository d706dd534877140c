// The ops on values over a grid or a graph, on the CPU.
#pragma once

#include "cpu/kernels.h"

namespace toporeg::cpu {

template <class T>
class FieldOps {
 public:
  FieldOps(const Kernels<T>& kernels, Workers workers) : kernels_(kernels), workers_(workers) {}

  /// A field that holds NaN is flawed.
  void sublevel(const Fields<T>& fields, const FieldDiagram<T>& diagram) const;

  /// Writes for each vertex how many surplus pieces of the boundary it is critical for. A field
  /// that is not finite gets NaN at its first vertex, and zeros.
  void boundary(const Fields<T>& scores, T* pieces) const;

 private:
  const Kernels<T>& kernels_;
  Workers workers_;
};

}  // namespace toporeg::cpu
