// The CUDA kernels, on raw pointers to device memory. They know nothing of PyTorch.
//
// Each has the contract of its namesake in csrc/cpu. It only enqueues work on the device's stream,
// in launches whose shapes do not depend on the data, and gives the same bits on every run.
#pragma once

#include <cuda_runtime.h>

#include "views.h"

namespace toporeg::cuda {

/// Where one call runs, and its workspace.
class Device {
 public:
  Device(cudaStream_t stream, int multiprocessors)
      : stream_(stream), multiprocessors_(multiprocessors) {}
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  cudaStream_t stream() const { return stream_; }
  int multiprocessors() const { return multiprocessors_; }

  /// Uninitialised memory, which stays valid for all work enqueued during the call.
  template <class T>
  T* allocate(int64_t count) {
    return count == 0 ? nullptr : static_cast<T*>(allocate_bytes(count * sizeof(T)));
  }

 private:
  virtual void* allocate_bytes(size_t bytes) = 0;

  cudaStream_t stream_;
  int multiprocessors_;
};

/// If `device_numbers` is not null, the kernels read their `math::SeparationNumbers` there when
/// they run. What makes the CPU kernel throw fails a device-side assertion.
template <class T>
void separation_loss(const SeparationBatch<T>& batch, const double* device_numbers,
                     const SeparationResults<T>& results, Device& device);

template <class T>
void rips(const Clouds<T>& clouds, T* deaths, int64_t* killers, Device& device);

template <class T>
void rips_backward(const Clouds<T>& clouds, const T* deaths, const int64_t* killers,
                   const T* by_deaths, T* by_points, T* by_weights, Device& device);

template <class T>
void dtm(Rows<const T> queries, Rows<const T> samples, double mass, T* values, Device& device);

template <class T>
void dtm_backward(Rows<const T> queries, Rows<const T> samples, double mass, const T* by_values,
                  T* by_queries, T* by_samples, Device& device);

/// The diagram kernels as methods, the form in which `ops::Backend` and the tests call them.
class DeviceWithKernels : public Device {
 public:
  using Device::Device;

  void rips(auto... arguments) { cuda::rips(arguments..., *this); }
  void rips_backward(auto... arguments) { cuda::rips_backward(arguments..., *this); }
  void dtm(auto... arguments) { cuda::dtm(arguments..., *this); }
  void dtm_backward(auto... arguments) { cuda::dtm_backward(arguments..., *this); }
};

}  // namespace toporeg::cuda
