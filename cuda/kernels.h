// The CUDA kernels, on raw pointers to device memory. They know nothing of PyTorch.
//
// Each has the contract of its namesake in csrc/cpu. It only enqueues work on the device's stream,
// in launches whose shapes do not depend on the data, and gives the same bits on every run.
// What makes the CPU kernel throw fails a device-side assertion.
#pragma once

#include <cuda_runtime.h>

#include "views.h"

namespace toporeg::cuda {

/// Where one call runs, and its workspace.
class Device {
 public:
  static constexpr int64_t kBandEntries = 1 << 25;

  Device(cudaStream_t stream, int multiprocessors, size_t shared_bytes,
         int64_t band_entries = kBandEntries)
      : stream_(stream),
        multiprocessors_(multiprocessors),
        shared_bytes_(shared_bytes),
        band_entries_(band_entries) {}
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  cudaStream_t stream() const { return stream_; }
  int multiprocessors() const { return multiprocessors_; }

  /// The most that a block may ask for.
  size_t shared_bytes() const { return shared_bytes_; }

  /// About how many distances the workspace may hold at a time: at least those of a small cloud.
  int64_t band_entries() const { return band_entries_; }

  /// Uninitialised memory, which stays valid for all work enqueued during the call.
  template <class T>
  T* allocate(int64_t count) {
    return count == 0 ? nullptr : static_cast<T*>(allocate_bytes(count * sizeof(T)));
  }

 private:
  virtual void* allocate_bytes(size_t bytes) = 0;

  cudaStream_t stream_;
  int multiprocessors_;
  size_t shared_bytes_;
  int64_t band_entries_;
};

/// If `device_numbers` is not null, the kernels read their `math::SeparationNumbers` there when
/// they run.
template <class T>
void separation_loss(const SeparationBatch<T>& batch, const double* device_numbers,
                     const SeparationResults<T>& results, Device& device);

template <class T>
void density_loss(const DensityBatch<T>& batch, T* loss, T* gradient, Device& device);

template <class T>
void directions(Rows<const T> points, T* directions, Device& device);

template <class T>
void directions_backward(Rows<const T> points, const T* by_directions, T* by_points,
                         Device& device);

template <class T>
void distances(const CloudPairs<T>& pairs, T* distances, Device& device);

template <class T>
void distances_backward(const CloudPairs<T>& pairs, Side side, const T* distances,
                        const T* by_distances, T* by_points, Device& device);

template <class T>
void dtm(const DtmProblem<T>& problem, T* values, Device& device);

template <class T>
void dtm_backward(const DtmProblem<T>& problem, const T* by_values, T* by_queries, T* by_samples,
                  Device& device);

/// If the clouds have `starts`, they have at most `count` rows in all.
template <class T>
void rips(const RipsProblem<T>& problem, const Pairing<T>& pairing, Device& device);

template <class T>
void rips_backward(const RipsProblem<T>& problem, const Pairing<const T>& pairing,
                   const T* by_deaths, T* by_points, T* by_weights, Device& device);

template <class T>
void sublevel(const Fields<T>& fields, const FieldDiagram<T>& diagram, Device& device);

template <class T>
void boundary(const Fields<T>& scores, T* pieces, Device& device);

/// The kernels as methods, the form in which `ops::Backend` and the tests call them.
class DeviceWithKernels : public Device {
 public:
  using Device::Device;

  void density_loss(auto... arguments) { cuda::density_loss(arguments..., *this); }
  void directions(auto... arguments) { cuda::directions(arguments..., *this); }
  void directions_backward(auto... arguments) { cuda::directions_backward(arguments..., *this); }
  void distances(auto... arguments) { cuda::distances(arguments..., *this); }
  void distances_backward(auto... arguments) { cuda::distances_backward(arguments..., *this); }
  void rips(auto... arguments) { cuda::rips(arguments..., *this); }
  void rips_backward(auto... arguments) { cuda::rips_backward(arguments..., *this); }
  void dtm(auto... arguments) { cuda::dtm(arguments..., *this); }
  void dtm_backward(auto... arguments) { cuda::dtm_backward(arguments..., *this); }
  void sublevel(auto... arguments) { cuda::sublevel(arguments..., *this); }
  void boundary(auto... arguments) { cuda::boundary(arguments..., *this); }
};

}  // namespace toporeg::cuda
