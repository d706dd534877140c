#pragma once

#include <sstream>
#include <stdexcept>

namespace toporeg::cpu {

/// Throws std::invalid_argument with `parts` as its message.
template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (condition) return;
  std::ostringstream message;
  (message << ... << parts);
  throw std::invalid_argument(message.str());
}

}  // namespace toporeg::cpu
