// Registers the CUDA kernels, on PyTorch's current stream and its allocator.
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>

#include "cuda/kernels.h"
#include "ops/register.h"

namespace toporeg::ops {
namespace {

int attribute_of(at::Device device, cudaDeviceAttr attribute) {
  int value = 0;
  C10_CUDA_CHECK(cudaDeviceGetAttribute(&value, attribute, device.index()));
  return value;
}

template <class T>
class CudaKernels : public cuda::DeviceWithKernels {
 public:
  explicit CudaKernels(at::Device device)
      : DeviceWithKernels(c10::cuda::getCurrentCUDAStream(device.index()),
                          attribute_of(device, cudaDevAttrMultiProcessorCount),
                          attribute_of(device, cudaDevAttrMaxSharedMemoryPerBlockOptin)),
        guard_(device) {}

  void separation_loss(const SeparationBatch<T>& batch, const double* device_numbers,
                       const SeparationResults<T>& results) {
    cuda::separation_loss(batch, device_numbers, results, *this);
  }

 private:
  // The allocator hands freed memory only to later work on the same stream.
  void* allocate_bytes(size_t bytes) override {
    return workspace_.emplace_back(c10::cuda::CUDACachingAllocator::get()->allocate(bytes)).get();
  }

  c10::cuda::CUDAGuard guard_;
  std::vector<c10::DataPtr> workspace_;
};

}  // namespace

TORCH_LIBRARY_IMPL(toporeg, CUDA, library) { Backend<CudaKernels>::add_to(library); }

}  // namespace toporeg::ops
