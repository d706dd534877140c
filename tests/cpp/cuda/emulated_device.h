#pragma once

#include <list>
#include <vector>

#include "cuda/kernels.h"

namespace toporeg::test {

/// So few multiprocessors by default that every block has to take several tasks, and the shared
/// memory of the smallest GPU.
class EmulatedDevice : public cuda::DeviceWithKernels {
 public:
  explicit EmulatedDevice(int multiprocessors = 2, int64_t band_entries = kBandEntries)
      : DeviceWithKernels(nullptr, multiprocessors, 64 << 10, band_entries) {}

  size_t workspace_bytes() const { return bytes_; }

 private:
  /// Filled with what reads as a huge number or index.
  void* allocate_bytes(size_t bytes) override {
    bytes_ += bytes;
    return arrays_.emplace_back(emulator::dry_run ? 1 : bytes, 0x7f).data();
  }

  std::list<std::vector<char>> arrays_;
  size_t bytes_ = 0;
};

}  // namespace toporeg::test
