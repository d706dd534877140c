#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <type_traits>

#include "cpu/pages.h"

namespace toporeg::cpu::TOPOREG_ISA {

/// A fixed array that starts on a cache line. Plain data is left uninitialised.
template <class T>
class Buffer {
 public:
  /// Each element is constructed from `arguments`.
  template <class... Arguments>
  explicit Buffer(int64_t count, const Arguments&... arguments) : Buffer(Reserve{}, count) {
    if constexpr (!std::is_trivial_v<T>) {
      for (; built_ < count; ++built_) new (data_ + built_) T(arguments...);
    }
  }

  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  ~Buffer() {
    while (built_ > 0) data_[--built_].~T();
    ::operator delete(memory_);
  }

  T* data() const { return data_; }
  T& operator[](int64_t index) const { return data_[index]; }

 private:
  static constexpr uintptr_t kLine = 64;
  struct Reserve {};

  // Aligned by hand, because the aligned allocator bypasses malloc's fast per-thread cache.
  Buffer(Reserve /*tag*/, int64_t count) {
    if (count == 0) return;
    memory_ = ::operator new(count * sizeof(T) + kLine - alignof(std::max_align_t));
    const uintptr_t padding = -reinterpret_cast<uintptr_t>(memory_) % kLine;
    data_ = reinterpret_cast<T*>(static_cast<char*>(memory_) + padding);
    if (count * sizeof(T) >= kHugePage) prefer_huge_pages(data_, count * sizeof(T));
  }

  void* memory_ = nullptr;
  T* data_ = nullptr;
  int64_t built_ = 0;
};

}  // namespace toporeg::cpu::TOPOREG_ISA
