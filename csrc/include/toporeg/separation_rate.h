// How often samples of two classes are separated, which is what the separation paper's bounds need.
#pragma once

#include <ATen/core/Tensor.h>
#include <toporeg/export.h>

#include <cstdint>

namespace toporeg {

struct RateOptions {
  int64_t draws = 1000;  // The standard error is at most 0.5 / √draws.
  uint64_t seed = 0;
  int64_t ignore_index = -100;
};

/// The share of draws, of `b` rows from each of two classes with replacement, in which each class's
/// rows connect by edges shorter than `beta`, and no edge between the classes is `gamma` or
/// shorter. The result is float64 [classes, classes] in the order of the labels, with zeros on its
/// diagonal.
TOPOREG_API at::Tensor separation_rate(const at::Tensor& features, const at::Tensor& labels,
                                       double beta, double gamma, int64_t b,
                                       const RateOptions& options = {});

}  // namespace toporeg
