// A stack to switch to and from, with the sanitiser in use told of each switch.
#pragma once

#include <ucontext.h>

#include <span>

#ifdef EMULATE_UNDER_TSAN
#include <sanitizer/tsan_interface.h>
#else
#include <sanitizer/common_interface_defs.h>
#endif

namespace emulator {

class Fiber {
 public:
  /// The calling thread itself.
  Fiber() = default;
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber() = default;

  /// Starts this fiber afresh. `entry` must begin with `arrive`, and must not return.
  void start(std::span<char> stack, void (*entry)()) {
    getcontext(&context_);
    context_.uc_stack = {.ss_sp = stack.data(), .ss_flags = 0, .ss_size = stack.size()};
    makecontext(&context_, entry, 0);
    context_.uc_stack = {};  // Or ASan would forget the stack's red zones at each switch.
    adopt(stack);
  }

  void switch_to(Fiber& next) {
    leave(next);
    swapcontext(&context_, &next.context_);
    arrive(next);
  }

#ifdef EMULATE_UNDER_TSAN
  static void arrive(Fiber& /*from*/) {}

  /// What a fiber did before `release` happens before what another does after `acquire`.
  static void release(void* address) { __tsan_release(address); }
  static void acquire(void* address) { __tsan_acquire(address); }

 private:
  void adopt(std::span<char> /*stack*/) {
    if (handle_ == __tsan_get_current_fiber()) handle_ = __tsan_create_fiber(0);
  }
  [[gnu::always_inline]] static void leave(Fiber& next) {
    __tsan_switch_to_fiber(next.handle_, __tsan_switch_to_fiber_no_sync);
  }

  void* handle_ = __tsan_get_current_fiber();
#else
  static void arrive(Fiber& from) {
    __sanitizer_finish_switch_fiber(nullptr, &from.bottom_, &from.size_);
  }
  static void release(void* /*address*/) {}
  static void acquire(void* /*address*/) {}

 private:
  void adopt(std::span<char> stack) {
    bottom_ = stack.data();
    size_ = stack.size();
  }
  static void leave(Fiber& next) {
    void* fake_stack = nullptr;
    __sanitizer_start_switch_fiber(&fake_stack, next.bottom_, next.size_);
  }

  const void* bottom_ = nullptr;
  size_t size_ = 0;
#endif
  ucontext_t context_{};
};

}  // namespace emulator
