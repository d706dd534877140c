#pragma once

#include <cstddef>

namespace toporeg::cpu {

inline constexpr size_t kHugePage = size_t{2} << 20;

/// Asks for huge pages where they fit into the given memory. A large workspace is fresh on every
/// call, and faulting it in by small pages takes as long as the arithmetic on it.
void prefer_huge_pages(void* memory, size_t bytes);

}  // namespace toporeg::cpu
