#include "cpu/workers.h"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>

namespace toporeg::cpu {
namespace {

std::atomic<InterruptCheck> interrupt_check = nullptr;

void check_for_interrupt(std::chrono::nanoseconds interval) {
  thread_local std::chrono::steady_clock::time_point last;
  const auto now = std::chrono::steady_clock::now();
  const InterruptCheck check = interrupt_check;
  if (check == nullptr || now - last < interval) return;
  last = now;
  check();
}

}  // namespace

void set_interrupt_check(InterruptCheck check) { interrupt_check = check; }

Workers::Workers(int count) : count_(std::max(count, 1)) {}

Workers Workers::worth(int64_t nanoseconds) const {
  // All or one: OpenMP tears threads down whenever the size of its team shrinks.
  Workers result(nanoseconds < kWorthSharing ? 1 : count_);
  result.interruptible_ = nanoseconds >= kPatience;
  return result;
}

Workers Workers::evenly() const {
  Workers result = *this;
  result.even_ = true;
  return result;
}

void Workers::share(int64_t tasks, const void* body, Call call) const {
  const auto run_task = [&](int64_t task, int worker) {
    if (interruptible_ && worker == 0) check_for_interrupt(std::chrono::nanoseconds(kPatience));
    call(body, task, worker);
  };
  if (count_ == 1 || tasks == 1) {
    for (int64_t task = 0; task < tasks; ++task) run_task(task, 0);
    return;
  }
  // Neighbouring tasks write neighbouring memory, so each thread takes runs of them.
  const int64_t run = std::clamp<int64_t>(tasks / (int64_t{16} * count_), 1, 64);
  std::exception_ptr failure;
  std::atomic<bool> failed = false;
  const auto attempt = [&](int64_t task) {
    try {
      if (!failed.load(std::memory_order_relaxed)) run_task(task, omp_get_thread_num());
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  };
  if (even_) {
#pragma omp parallel for num_threads(count_) schedule(static)
    for (int64_t task = 0; task < tasks; ++task) attempt(task);
  } else {
#pragma omp parallel for num_threads(count_) schedule(dynamic, run)
    for (int64_t task = 0; task < tasks; ++task) attempt(task);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace toporeg::cpu
