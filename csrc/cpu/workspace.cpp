#include "cpu/workspace.h"

#include <sys/mman.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <new>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace toporeg::cpu::workspace {
namespace {

constexpr size_t kLine = 64;
constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kMaxKept = size_t{32} << 20;

#ifdef __SANITIZE_ADDRESS__
void forbid(char* memory, size_t bytes) { ASAN_POISON_MEMORY_REGION(memory, bytes); }

/// Fills it with NaN too, so that the tests see any result that depends on old contents.
void permit(char* memory, size_t bytes) {
  ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
  std::fill_n(memory, bytes, '\xff');
}
#else
void forbid(char* /*memory*/, size_t /*bytes*/) {}
void permit(char* /*memory*/, size_t /*bytes*/) {}
#endif

struct Free {
  void operator()(void* memory) const { ::operator delete(memory, std::align_val_t{kLine}); }
};

char* allocate(size_t bytes) {
  void* const memory = ::operator new(bytes, std::align_val_t{kLine});
  prefer_huge_pages(memory, bytes);
  return static_cast<char*>(memory);
}

/// Hands out one block piece by piece, and starts over once all pieces are back. What does not fit
/// comes from the heap, and makes the block grow for next time.
class Arena {
 public:
  void* acquire(size_t bytes) {
    if (pieces_ == 0) start_over();
    const size_t span = (bytes / kLine + 1) * kLine;  // With a gap, for ASan to watch.
    const bool fits = span <= capacity_ - used_;
    char* const piece = fits ? block_.get() + used_ : allocate(bytes);
    permit(piece, bytes);
    used_ += fits ? span : 0;
    wanted_ += span;
    ++pieces_;
    return piece;
  }

  void release(void* piece) noexcept {
    const std::less<> before;
    if (before(piece, block_.get()) || !before(piece, block_.get() + capacity_)) Free{}(piece);
    --pieces_;
  }

 private:
  void start_over() {
    if (wanted_ > capacity_ && capacity_ < kMaxKept) {
      const size_t capacity = std::min(wanted_ + wanted_ / 4, kMaxKept);
      block_.reset(allocate(capacity));
      capacity_ = capacity;
    }
    forbid(block_.get(), capacity_);
    used_ = wanted_ = 0;
  }

  std::unique_ptr<char, Free> block_;
  size_t capacity_ = 0;
  size_t used_ = 0;
  size_t wanted_ = 0;
  int pieces_ = 0;
};

thread_local Arena arena;

}  // namespace

void* acquire(size_t bytes) { return arena.acquire(bytes); }
void release(void* memory) noexcept { arena.release(memory); }

void prefer_huge_pages(void* memory, size_t bytes) {
  if (std::align(kHugePage, kHugePage, memory, bytes) != nullptr) {
    madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);  // Only a hint, which may fail.
  }
}

}  // namespace toporeg::cpu::workspace
