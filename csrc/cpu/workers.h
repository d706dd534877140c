// The threads of one kernel call.
#pragma once

#include <cstdint>

namespace toporeg::cpu {

/// As in toporeg/interrupt.h.
using InterruptCheck = void (*)();
void set_interrupt_check(InterruptCheck check);

class Workers {
 public:
  /// Below this much work, in rough nanoseconds, waking a thread costs more than it saves.
  static constexpr int64_t kWorthSharing = 150'000;

  explicit Workers(int count);

  [[gnu::always_inline]] int count() const { return count_; }

  /// These workers if a job of `nanoseconds` repays them, otherwise the calling thread alone.
  /// A long job can be interrupted between its tasks.
  [[nodiscard]] Workers worth(int64_t nanoseconds) const;

  /// The same workers for tasks of equal cost. Each then takes one stretch of them, the same in
  /// every loop, so that what it wrote stays in its cache.
  [[nodiscard]] Workers evenly() const;

  /// Calls `body(task, worker)` for each task in [0, tasks). What it computes must not
  /// depend on `worker`, which only says whose scratch memory to use.
  template <class Body>
  [[gnu::always_inline]] void for_each(int64_t tasks, const Body& body) const {
    if ((count_ == 1 || tasks == 1) && !interruptible_) {
      for (int64_t task = 0; task < tasks; ++task) body(task, 0);
    } else {
      share(tasks, &body, [](const void* erased, int64_t task, int worker) {
        (*static_cast<const Body*>(erased))(task, worker);
      });
    }
  }

  /// Calls `body(job, workers)` for `jobs` jobs that take about `nanoseconds` each and can share
  /// their own work. If there are enough of them, and each is short, each gets one worker.
  template <class Body>
  void for_each_job(int64_t jobs, int64_t nanoseconds, const Body& body) const {
    const Workers all = worth(jobs * nanoseconds);
    // Within a job, threads meet many times and pass memory between their caches.
    if (nanoseconds < 4 * kWorthSharing || (jobs >= count_ && nanoseconds < kPatience)) {
      all.for_each(jobs, [&](int64_t job, int) { body(job, Workers(1)); });
    } else {
      for (int64_t job = 0; job < jobs; ++job) body(job, all);
    }
  }

 private:
  /// How long a job may run between two checks for an interrupt, in nanoseconds.
  static constexpr int64_t kPatience = 50'000'000;

  using Call = void (*)(const void* body, int64_t task, int worker);
  void share(int64_t tasks, const void* body, Call call) const;

  int count_;
  bool even_ = false;
  bool interruptible_ = false;
};

}  // namespace toporeg::cpu
