#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <deque>
#include <vector>

#include "cuda_runtime.h"
#include "fiber.h"

dim3 threadIdx, blockIdx, blockDim, gridDim;
char toporeg_shared_memory[] = nullptr;

namespace emulator {

int launches = 0;
bool dry_run = false;
std::map<void*, size_t> granted_shared_bytes;

namespace {

constexpr unsigned kWarp = 32;
constexpr size_t kStackBytes = 256 << 10;

[[noreturn]] void fail(const char* reason) {
  std::fprintf(stderr, "emulator: %s\n", reason);
  std::abort();
}

/// No thread can be two rounds ahead of another, so rounds take turns with two of everything.
struct Barrier {
  unsigned arrived = 0;
  unsigned round = 0;
  uint64_t orderings[2] = {};
  uint64_t values[2][kWarp] = {};
};

struct Thread {
  Fiber* fiber = nullptr;
  const Barrier* awaited = nullptr;
  unsigned round = 0;
  bool done = false;

  bool can_run() const { return !done && (awaited == nullptr || awaited->round != round); }
};

struct Block {
  std::vector<Thread> threads;
  std::vector<Barrier> warps;
  Barrier all;
  std::vector<char> shared;  // Filled with what reads as a huge number or index.

  explicit Block(const cudaLaunchConfig_t& config)
      : threads(config.blockDim.x),
        warps(config.blockDim.x / kWarp),
        shared(config.dynamicSmemBytes, 0x7f) {}
};

struct Launch {
  const std::function<void()>& kernel;
  Fiber scheduler;
  std::deque<Block> blocks;  // Kept to the end, so that no two share an address.
  uint64_t begin = 0;        // Addresses to order the launch by.
  uint64_t end = 0;
};

Launch* current = nullptr;

/// ThreadSanitizer is slow to make a fiber, so launches, which are ordered anyway, share them.
Fiber& fiber(size_t number) {
  static std::deque<Fiber> fibers;
  while (fibers.size() <= number) fibers.emplace_back();
  return fibers[number];
}

Block& this_block() { return current->blocks.back(); }
Thread& this_thread() { return this_block().threads[threadIdx.x]; }
Barrier& this_warp() { return this_block().warps[threadIdx.x / kWarp]; }

void wait_for(Barrier& barrier, unsigned members) {
  if (++barrier.arrived == members) {
    barrier.arrived = 0;
    ++barrier.round;
    return;
  }
  Thread& thread = this_thread();
  thread.awaited = &barrier;
  thread.round = barrier.round;
  thread.fiber->switch_to(current->scheduler);
}

void synchronise(Barrier& barrier, unsigned members) {
  void* const ordering = &barrier.orderings[barrier.round % 2];
  Fiber::release(ordering);
  wait_for(barrier, members);
  Fiber::acquire(ordering);
}

/// Returns each lane's `value`.
std::span<const uint64_t> meet_warp(unsigned mask, uint64_t value) {
  if (mask != UINT32_MAX) fail("only whole warps are emulated");
  Barrier& warp = this_warp();
  uint64_t* const values = warp.values[warp.round % 2];
  values[threadIdx.x % kWarp] = value;
  wait_for(warp, kWarp);
  return {values, kWarp};
}

void thread_main() {
  Fiber::arrive(current->scheduler);
  Fiber::acquire(&current->begin);
  current->kernel();
  Fiber::release(&current->end);
  this_thread().done = true;
  this_thread().fiber->switch_to(current->scheduler);
}

/// Runs a warp as far as it can go, and says whether it moved.
bool run_warp(Block& block, unsigned warp) {
  bool moved = false;
  for (unsigned lane = 0, idle = 0; idle < kWarp; lane = (lane + 1) % kWarp, ++idle) {
    Thread& thread = block.threads[warp * kWarp + lane];
    if (!thread.can_run()) continue;
    threadIdx.x = warp * kWarp + lane;
    current->scheduler.switch_to(*thread.fiber);
    moved = true;
    idle = 0;
  }
  return moved;
}

void run_block(Block& block) {
  // Fresh stacks, so that ThreadSanitizer does not take them for the last block's.
  const size_t bytes = block.threads.size() * kStackBytes;
  auto* const stacks = static_cast<char*>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  if (stacks == MAP_FAILED) fail("out of memory");
  for (size_t i = 0; i < block.threads.size(); ++i) {
    block.threads[i].fiber = &fiber(blockIdx.x * block.threads.size() + i);
    block.threads[i].fiber->start({stacks + i * kStackBytes, kStackBytes}, thread_main);
  }
  emulated_shared_memory = reinterpret_cast<char (*)[]>(block.shared.data());

  Fiber::release(&current->begin);

  for (bool moved = true; moved;) {
    moved = false;
    for (unsigned warp = 0; warp < block.warps.size(); ++warp) moved |= run_warp(block, warp);
  }
  for (const Thread& thread : block.threads) {
    if (!thread.done) fail("some threads wait at a barrier that others never reach");
  }
  munmap(stacks, bytes);
}

}  // namespace

cudaError_t launch(const cudaLaunchConfig_t& config, const std::function<void()>& kernel) {
  const unsigned threads = config.blockDim.x;
  if (config.gridDim.x == 0 || config.gridDim.x > INT32_MAX || threads == 0 || threads > 1024 ||
      threads % kWarp != 0) {
    return cudaErrorInvalidConfiguration;
  }
  ++launches;
  if (dry_run) return cudaSuccess;
  Launch launch{kernel, {}, {}};
  current = &launch;
  gridDim = config.gridDim;
  blockDim = config.blockDim;
  for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x) {
    run_block(launch.blocks.emplace_back(config));
  }
  Fiber::acquire(&launch.end);
  current = nullptr;
  return cudaSuccess;
}

uint64_t shuffle(unsigned mask, uint64_t value, unsigned from_lane) {
  return meet_warp(mask, value)[from_lane];
}

int reduce(unsigned mask, int value, int (*fold)(int, int)) {
  const std::span<const uint64_t> values = meet_warp(mask, value);
  auto result = static_cast<int>(values[0]);
  for (const uint64_t next : values.subspan(1)) result = fold(result, static_cast<int>(next));
  return result;
}

}  // namespace emulator

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
void __syncthreads() { emulator::synchronise(emulator::this_block().all, blockDim.x); }
void __syncwarp() { emulator::synchronise(emulator::this_warp(), emulator::kWarp); }
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
