#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>

/// Reads an IDX file of unsigned bytes with `rank` axes from `path` or, failing that, `path`.gz.
/// Throws std::runtime_error, with the file's name, if it is missing or damaged.
at::Tensor read_idx(std::filesystem::path path, uint8_t rank);
