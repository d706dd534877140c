#pragma once

#include "cpu/simd/vector.h"
#include "views.h"

namespace toporeg::cpu::TOPOREG_ISA {

template <class T>
bool write_instant_deaths(const T* values, const FieldDiagram<T>& diagram, int begin, int end) {
  const FieldDiagram<T> own = diagram;  // Which no store below can change.
  int nans = 0;
#pragma GCC ivdep  // NOLINT(clang-diagnostic-unknown-pragmas)
  for (int vertex = begin; vertex < end; ++vertex) {
    const T value = values[vertex];
    own.births[vertex] = value;
    own.write(vertex, vertex, value);
    nans |= __builtin_isnan(value);
  }
  return nans == 0;
}

}  // namespace toporeg::cpu::TOPOREG_ISA
