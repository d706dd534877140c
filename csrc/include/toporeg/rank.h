#pragma once

#include <cstdint>

namespace toporeg {

/// One of the processes of data-parallel training.
struct Rank {
  int64_t index = 0;
  int64_t world_size = 1;
};

}  // namespace toporeg
