// The separation loss as functions. docs/mathematics.md defines every option.
#pragma once

#include <ATen/core/Tensor.h>
#include <toporeg/export.h>
#include <toporeg/rank.h>
#include <toporeg/reduction.h>

#include <array>
#include <cstdint>
#include <optional>

namespace toporeg {

/// The paper's temperature. The loss that adapts has it too, on its standardised channels.
inline constexpr double kPaperTemperature = 1 / 0.15;

struct SeparationOptions {
  double mass = 0.2;
  /// Without one, the loss adapts to each batch. With one, it takes the features as they are.
  std::optional<double> temperature = std::nullopt;
  std::array<double, 2> birth_targets = {0.1, 2.5};
  double margin = 1.8;
  double length = 0.3;
  std::array<double, 3> term_weights = {1, 1, 1};
  bool balance = true;
  double min_distance = 1e-3;
  std::optional<int64_t> channels = 10;  // std::nullopt for all.
  bool both_orders = true;
  Reduction reduction = Reduction::kMean;
  int64_t ignore_index = -100;

  /// As the paper trains, where the loss has a weight of 0.001.
  static SeparationOptions paper() {
    return {.temperature = kPaperTemperature, .both_orders = false, .reduction = Reduction::kSum};
  }
};

/// What may come with each batch.
struct BatchOptions {
  /// Makes a group of each run of this many rows, instead of each label.
  std::optional<int64_t> sub_batch_size = std::nullopt;
  /// An integer table [classes, k], indexed by label, that overrides `channels`.
  std::optional<at::Tensor> class_channels = std::nullopt;
  /// Solves only that process's share of the pairs. Over all ranks, the losses and terms of one
  /// batch add up to the whole.
  Rank rank = {};
};

/// The loss and, detached, its unweighted terms and the number of ordered pairs. All are scalars.
struct SeparationTerms {
  at::Tensor loss;
  at::Tensor birth;
  at::Tensor margin;
  at::Tensor length;
  at::Tensor pairs;
};

/// The loss of floating `features` [N, d] with integer `labels` [N].
TOPOREG_API at::Tensor separation_loss(const at::Tensor& features, const at::Tensor& labels,
                                       const SeparationOptions& options = {},
                                       const BatchOptions& batch = {});

TOPOREG_API SeparationTerms separation_terms(const at::Tensor& features, const at::Tensor& labels,
                                             const SeparationOptions& options = {},
                                             const BatchOptions& batch = {});

/// softplus((dtm(x, near) − dtm(x, far)) / temperature) for each row x of `queries` [q, d], among
/// the rows of `near` [m, d] and `far` [n, d].
TOPOREG_API at::Tensor separation_weights(const at::Tensor& queries, const at::Tensor& near,
                                          const at::Tensor& far, double mass, double temperature);

}  // namespace toporeg
