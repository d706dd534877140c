#pragma once

#include "math/lanes.h"

namespace toporeg::math {

/// A team of one, which sees everything. In a larger one, the member of each `rank` sees a part,
/// and `least` and `total` fold their findings.
struct Alone {
  static constexpr int kSize = 1;

  TOPOREG_INLINE static constexpr int rank() { return 0; }

  template <class U>
  TOPOREG_INLINE static U least(U value) {
    return value;
  }
  template <class U>
  TOPOREG_INLINE static U total(U value) {
    return value;
  }
};

}  // namespace toporeg::math
