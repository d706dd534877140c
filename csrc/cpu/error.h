#pragma once

#include <sstream>
#include <stdexcept>

#include "views.h"

namespace toporeg::cpu {

/// Throws std::invalid_argument with `parts` as its message.
template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (condition) return;
  std::ostringstream message;
  (message << ... << parts);
  throw std::invalid_argument(message.str());
}

template <class T>
void require_lengths(const char* name, const Clouds<T>& clouds) {
  for (int64_t cloud = 0; clouds.lengths != nullptr && cloud < clouds.count; ++cloud) {
    require(clouds.lengths[cloud] == clouds.length(cloud), name, " must be between 0 and the ",
            clouds.size, " points of a padded cloud, but got ", clouds.lengths[cloud]);
  }
}

}  // namespace toporeg::cpu
