// Registers the CPU kernels, on PyTorch's threads.
#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <toporeg/interrupt.h>

#include "cpu/clouds.h"
#include "cpu/fields.h"
#include "cpu/separation.h"
#include "ops/neighbours.h"
#include "ops/register.h"

namespace toporeg::ops {
namespace {

cpu::Workers pytorch_threads() {
  return cpu::Workers(at::in_parallel_region() ? 1 : at::get_num_threads());
}

template <class T>
const cpu::Kernels<T>& active_kernels() {
  return cpu::active_instruction_set().kernels<T>();
}

template <class T>  // NOLINTNEXTLINE(misc-multiple-inheritance): two unrelated sets of ops.
class CpuKernels : public cpu::CloudOps<T>, public cpu::FieldOps<T> {
 public:
  explicit CpuKernels(at::Device /*device*/)
      : cpu::CloudOps<T>(active_kernels<T>().clouds, pytorch_threads()),
        cpu::FieldOps<T>(active_kernels<T>(), pytorch_threads()) {}

  void separation_loss(const SeparationBatch<T>& batch, const double* /*device_numbers*/,
                       const SeparationResults<T>& results) const {
    results.write(
        cpu::separation_loss(batch, results.gradient, active_kernels<T>(), pytorch_threads()));
    if (*results.pairs == 0) {
      TORCH_WARN_ONCE(
          "toporeg: this batch has no two groups with different labels, so its separation loss is "
          "zero. If the data is sorted by class, shuffle it or use SubBatchSampler.");
    }
  }
};

}  // namespace

Tensor nearest_rows(const Tensor& rows, int64_t count) {
  Tensor found = at::empty({rows.size(0), count}, at::kLong);
  const auto search = [&]<class T>(const CpuKernels<T>& kernels) {
    kernels.nearest(Dense<T>(rows).rows(), {found.data_ptr<int64_t>(), rows.size(0), count});
  };
  if (rows.scalar_type() == at::kDouble) {
    search(CpuKernels<double>(at::kCPU));
  } else {
    search(CpuKernels<float>(at::kCPU));
  }
  return found;
}

TORCH_LIBRARY_IMPL(toporeg, CPU, library) { Backend<CpuKernels>::add_to(library); }

}  // namespace toporeg::ops

void toporeg::set_interrupt_check(void (*check)()) { cpu::set_interrupt_check(check); }
