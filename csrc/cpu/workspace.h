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

/// For any large array that is about to be written for the first time: it then faults far less.
void prefer_huge_pages(void* memory, size_t bytes);

}  // namespace toporeg::cpu::workspace
