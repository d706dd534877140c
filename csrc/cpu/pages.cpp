#include "cpu/pages.h"

#include <sys/mman.h>

#include <memory>

namespace toporeg::cpu {

void prefer_huge_pages(void* memory, size_t bytes) {
  if (std::align(kHugePage, kHugePage, memory, bytes) == nullptr) return;
  madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);  // Only a hint, which may fail.
}

}  // namespace toporeg::cpu
