// The ops on batches of point clouds, on the CPU.
#pragma once

#include "cpu/cloud_kernels.h"

namespace toporeg::cpu {

template <class T>
class CloudOps {
 public:
  CloudOps(const CloudKernels<T>& kernels, Workers workers)
      : kernels_(kernels), workers_(workers) {}

  /// Writes a row for each point, as in math/direction.h.
  void directions(Rows<const T> points, T* directions) const;
  void directions_backward(Rows<const T> points, const T* by_directions, T* by_points) const;

  /// Writes a matrix [queries, samples] for each pair of clouds, which have no padding.
  void distances(const CloudPairs<T>& pairs, T* distances) const;
  void distances_backward(const CloudPairs<T>& pairs, Side side, const T* distances,
                          const T* by_distances, T* by_points) const;

  /// Writes one value per query: zero for padding, and NaN if its clouds are not finite or it has
  /// no sample. Here and in `rips_backward`, the gradients must start as zeros.
  void dtm(const DtmProblem<T>& problem, T* values) const;
  void dtm_backward(const DtmProblem<T>& problem, const T* by_values, T* by_queries,
                    T* by_samples) const;

  /// Fills each row of `found` with the nearest of some finite `points` to one of them, itself
  /// included. Only the CPU has it.
  void nearest(Rows<const T> points, Rows<int64_t> found) const;

  void rips(const RipsProblem<T>& problem, const Pairing<T>& pairing) const;
  void rips_backward(const RipsProblem<T>& problem, const Pairing<const T>& pairing,
                     const T* by_deaths, T* by_points, T* by_weights) const;

  /// Writes the loss and, unless it is null, the gradient.
  void density_loss(const DensityBatch<T>& batch, T* loss, T* gradient) const;

 private:
  /// In rough nanoseconds, for one point against `size` others.
  static int64_t scan_cost(int64_t size, int64_t channels) { return size * (channels + 8) / 48; }
  static int64_t search_cost(int64_t size, int64_t channels) {
    return 300 +
           scan_cost(channels < 20 ? math::lesser(size, int64_t{16} << channels) : size, channels);
  }

  static int64_t dtm_cost(const DtmProblem<T>& problem);

  const CloudKernels<T>& kernels_;
  Workers workers_;
};

}  // namespace toporeg::cpu
