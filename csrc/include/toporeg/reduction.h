#pragma once

#include <cstdint>

namespace toporeg {

enum class Reduction : uint8_t { kMean, kSum };

}  // namespace toporeg
