// Readers of data sets. Each throws, with the file's name, if a file is missing or damaged.
#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>

inline constexpr int64_t kClasses = 10;

struct Examples {
  at::Tensor images;  // [count, channels, height, width]
  at::Tensor labels;  // [count], int64, below kClasses.

  Examples take(const at::Tensor& indices) const {
    return {images.index_select(0, indices), labels.index_select(0, indices)};
  }
};

struct Dataset {
  Examples pool;
  Examples test;
};

/// The four IDX files, gzipped or not.
Dataset read_mnist(const std::filesystem::path& folder);

/// The binary version: data_batch_1.bin to data_batch_5.bin, and test_batch.bin.
Dataset read_cifar10(const std::filesystem::path& folder);
