#include "cpu/workers.h"

#include <omp.h>

#include <algorithm>
#include <exception>

namespace toporeg::cpu {

Workers::Workers(int count) : count_(std::max(count, 1)) {}

Workers Workers::worth(int64_t nanoseconds) const {
  // All or one: OpenMP tears threads down whenever the size of its team shrinks.
  return Workers(nanoseconds < kWorthSharing ? 1 : count_);
}

Workers Workers::evenly() const {
  Workers result = *this;
  result.even_ = true;
  return result;
}

void Workers::share(int64_t tasks, const void* body, Call call) const {
  // Neighbouring tasks write neighbouring memory, so each thread takes runs of them.
  const int64_t run = std::max<int64_t>(tasks / (int64_t{16} * count_), 1);
  std::exception_ptr failure;
  const auto attempt = [&](int64_t task) {
    try {
      call(body, task, omp_get_thread_num());
    } catch (...) {
#pragma omp critical
      failure = std::current_exception();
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
