#pragma once

#include <cstdint>

namespace toporeg {

/// Which vertices of a grid are neighbours. The counts are those in two and in three dimensions.
enum class Connectivity : uint8_t {
  kAxis,         // One step along one axis: 4 or 6.
  kFreudenthal,  // One step along several axes, all forwards or all backwards: 6 or 14.
  kFull,         // One step along several axes: 8 or 26.
};

}  // namespace toporeg
