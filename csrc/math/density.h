// The density loss of one death.
#pragma once

#include "math/lanes.h"

namespace toporeg::math {

template <class T>
struct DensityTerm {
  T value;
  T slope;

  /// Of a vertex that dies, in a loss with `deaths` such vertices.
  TOPOREG_INLINE static DensityTerm of(T death, T length, bool mean, int64_t deaths) {
    const T weight = mean ? 1 / static_cast<T>(greater<int64_t>(deaths, 1)) : 1;
    return {weight * magnitude(death - length), with_sign_of(death - length, weight)};
  }
};

}  // namespace toporeg::math
