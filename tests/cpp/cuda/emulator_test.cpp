// Faults planted in small kernels, to show that the emulator and its sanitiser catch them.
#include <gtest/gtest.h>

#include "cuda/emulated_device.h"
#include "cuda/launch.cuh"

namespace toporeg::cuda {
namespace {

enum class Plant : uint8_t {
  kNothing,
  kMissingBarrier,
  kShuffleForBarrier,
  kDivergentBarrier,
  kBlocksCollide,
  kPastShared,
  kPastGlobal
};

constexpr int kThreads = 64;

/// Each block swaps neighbouring values through shared memory.
__global__ void swap_neighbours(int* values, Plant plant) {
  int* const shared = shared_memory<int>();
  const int thread = thread_in_block();
  if (plant != Plant::kBlocksCollide) values += size_t{blockIdx.x} * kThreads;
  shared[plant == Plant::kPastShared ? thread + 1 : thread] = values[thread];
  if (plant == Plant::kShuffleForBarrier) {
    warp_sum(thread);
  } else if (plant != Plant::kMissingBarrier && (plant != Plant::kDivergentBarrier || thread > 0)) {
    __syncthreads();
  }
  values[plant == Plant::kPastGlobal ? thread + 1 : thread] = shared[thread ^ 1];
}

std::vector<int> run(Plant plant, size_t shared_bytes = kThreads * sizeof(int)) {
  std::vector<int> values(size_t{2} * kThreads);
  values[kThreads] = 7;
  launch(swap_neighbours, {2, kThreads, shared_bytes}, test::EmulatedDevice(), values.data(),
         plant);
  return values;
}

TEST(Emulator, RunsASoundKernel) { EXPECT_EQ(run(Plant::kNothing)[kThreads + 1], 7); }

TEST(Emulator, RefusesALaunchThatAGpuWould) {
  EXPECT_THROW(run(Plant::kNothing, kUsualSharedBytes + 1), std::runtime_error);
}

TEST(EmulatorDeathTest, CatchesADivergentBarrier) {
  EXPECT_DEATH(run(Plant::kDivergentBarrier), "others never reach|data race");
}

#ifdef EMULATE_UNDER_TSAN
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] const char* __tsan_default_options() {
  return "halt_on_error=1";
}

TEST(EmulatorDeathTest, CatchesRaces) {
  EXPECT_DEATH(run(Plant::kMissingBarrier), "data race");
  EXPECT_DEATH(run(Plant::kShuffleForBarrier), "data race");
  EXPECT_DEATH(run(Plant::kBlocksCollide), "data race");
}
#else
TEST(EmulatorDeathTest, CatchesWritesOutOfBounds) {
  EXPECT_DEATH(run(Plant::kPastShared), "heap-buffer-overflow");
  EXPECT_DEATH(run(Plant::kPastGlobal), "heap-buffer-overflow");
}
#endif

}  // namespace
}  // namespace toporeg::cuda
