#pragma once

#include <cstdint>
#include <new>
#include <type_traits>

#include "cpu/workspace.h"

namespace toporeg::cpu {

/// A fixed array that starts on a cache line. Plain data is left uninitialised.
///
/// Forced inlining leaves no copy for the linker to share between instruction sets.
template <class T>
class Buffer {
 public:
  /// Each element is constructed from `arguments`.
  template <class... Arguments>
  [[gnu::always_inline]] explicit Buffer(int64_t count, const Arguments&... arguments)
      : Buffer(Reserve{}, count) {
    if constexpr (!std::is_trivial_v<T>) {
      for (; built_ < count; ++built_) new (data_ + built_) T(arguments...);
    }
  }

  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  [[gnu::always_inline]] ~Buffer() {
    while (built_ > 0) data_[--built_].~T();
    if (data_ != nullptr) workspace::release(data_);
  }

  [[gnu::always_inline]] T* data() const { return data_; }
  [[gnu::always_inline]] T& operator[](int64_t index) const { return data_[index]; }

 private:
  struct Reserve {};

  // Once this has run, the destructor cleans up after an element whose constructor throws.
  [[gnu::always_inline]] Buffer(Reserve /*tag*/, int64_t count) {
    if (count > 0) data_ = static_cast<T*>(workspace::acquire(count * sizeof(T)));
  }

  T* data_ = nullptr;
  int64_t built_ = 0;
};

}  // namespace toporeg::cpu
