// The threads of one kernel call.
#pragma once

#include <cstdint>

namespace toporeg::cpu {

class Workers {
 public:
  /// Below this much work, in rough nanoseconds, waking a thread costs more than it saves.
  static constexpr int64_t kWorthSharing = 150'000;

  explicit Workers(int count);

  [[gnu::always_inline]] int count() const { return count_; }

  /// These workers if a job of `nanoseconds` repays them, otherwise the calling thread alone.
  [[nodiscard]] Workers worth(int64_t nanoseconds) const;

  /// The same workers for tasks of equal cost. Each then takes one stretch of them, the same in
  /// every loop, so that what it wrote stays in its cache.
  [[nodiscard]] Workers evenly() const;

  /// Calls `body(task, worker)` for each task in [0, tasks). What it computes must not
  /// depend on `worker`, which only says whose scratch memory to use.
  template <class Body>
  [[gnu::always_inline]] void for_each(int64_t tasks, const Body& body) const {
    if (count_ == 1 || tasks == 1) {
      for (int64_t task = 0; task < tasks; ++task) body(task, 0);
    } else {
      share(tasks, &body, [](const void* erased, int64_t task, int worker) {
        (*static_cast<const Body*>(erased))(task, worker);
      });
    }
  }

 private:
  using Call = void (*)(const void* body, int64_t task, int worker);
  void share(int64_t tasks, const void* body, Call call) const;

  int count_;
  bool even_ = false;
};

}  // namespace toporeg::cpu
