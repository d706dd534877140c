// Scratch memory that each thread keeps between calls, up to a limit.
//
// malloc gives a freed workspace back to the system, and faulting it in again on the next call
// takes up to half as long as the arithmetic on it.
#pragma once

#include <cstddef>

namespace toporeg::cpu::workspace {

/// Uninitialised memory that starts on a cache line. The same thread must `release` it.
void* acquire(size_t bytes);
void release(void* memory) noexcept;

}  // namespace toporeg::cpu::workspace
