#pragma once

#include <cstdint>
#include <span>

enum class Task : uint8_t { kMnist, kCifar10 };

/// Trains on a few images with the separation loss, in sub-batches, and prints the test error.
/// Takes the program's arguments, and returns its exit status.
int run(Task task, std::span<char*> arguments);
