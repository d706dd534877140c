// Registers the CPU kernels, on PyTorch's threads.
#include <ATen/Parallel.h>

#include "cpu/dtm.h"
#include "cpu/rips.h"
#include "cpu/separation.h"
#include "ops/register.h"

namespace toporeg::ops {
namespace {

template <class T>
class CpuKernels {
 public:
  explicit CpuKernels(at::Device /*device*/) {}

  void separation_loss(const SeparationBatch<T>& batch, const double* /*device_numbers*/,
                       const SeparationResults<T>& results) const {
    results.write(cpu::separation_loss(batch, results.gradient, kernels_, workers_));
    if (*results.pairs == 0) {
      TORCH_WARN_ONCE(
          "toporeg: this batch has no two groups with different labels, so its separation loss is "
          "zero. If the data is sorted by class, shuffle it or use SubBatchSampler.");
    }
  }

  void rips(auto... arguments) const { cpu::rips(arguments..., kernels_, workers_); }
  void rips_backward(auto... arguments) const { cpu::rips_backward(arguments..., workers_); }
  void dtm(auto... arguments) const { cpu::dtm(arguments..., kernels_, workers_); }
  void dtm_backward(auto... arguments) const {
    cpu::dtm_backward(arguments..., kernels_, workers_);
  }

 private:
  const cpu::Kernels<T>& kernels_ = cpu::active_instruction_set().kernels<T>();
  cpu::Workers workers_{at::in_parallel_region() ? 1 : at::get_num_threads()};
};

}  // namespace

TORCH_LIBRARY_IMPL(toporeg, CPU, library) { Backend<CpuKernels>::add_to(library); }

}  // namespace toporeg::ops
