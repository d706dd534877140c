// The CPU kernels, on raw pointers to contiguous memory. They know nothing of PyTorch.
#pragma once

#include <cstdint>
#include <span>

#include "cpu/channels.h"
#include "cpu/cloud_kernels.h"
#include "cpu/groups.h"
#include "cpu/stencil.h"
#include "cpu/workers.h"
#include "math/standard.h"
#include "views.h"

namespace toporeg::cpu {

/// The pairs of a batch that has at least one, all of whose counted rows are finite.
template <class T>
struct SeparationPairs {
  Rows<const T> features;
  const Groups& groups;
  const ChannelSets* channels;  // Null for all channels.
  const math::ChannelScale<T>*
      scales;  // If it adapts. With all channels, they are applied already.
  math::SeparationFormula<T> formula;
  math::Share share;
  int orders;        // Of each pair: 1 or 2.
  Rows<T> gradient;  // Zeroed by the caller; `data` is null if no gradient is wanted.
};

/// Room for what is known of a batch's channels. All but the `sums` is null unless the loss adapts.
template <class T>
struct Statistics {
  /// Of each group's rows, and in the last row of all. If it adapts, they are less the first row.
  Rows<double> sums;
  math::Spread* spreads;
  math::ChannelScale<T>* scales;
  Rows<T> standard;  // Only with all channels. Ignored rows are left alone.
};

/// The vectorised kernels of one instruction set.
template <class T>
struct Kernels {
  bool (*rows_are_finite)(Rows<const T> features, const Groups& groups, Workers workers);

  /// Writes the sums and the spreads, which the next two read.
  void (*sum_groups)(Rows<const T> features, const Groups& groups, const Statistics<T>& statistics,
                     Workers workers);

  /// Returns the loss's weight, or NaN if the rows or their squares are not finite.
  double (*standardise)(Rows<const T> features, const Groups& groups,
                        const Statistics<T>& statistics, Workers workers);

  /// Gives each group the channels in which its mean most exceeds the mean of all groups' rows.
  /// It overwrites the sums.
  void (*choose_channels)(const Statistics<T>& statistics, const Groups& groups, ChannelSets& sets,
                          Workers workers);

  /// Takes the pairs' gradient by the standardised rows to `weight` times that by the features.
  void (*unstandardise)(Rows<const T> features, const SeparationPairs<T>& pairs, double weight,
                        Workers workers);

  /// Returns the terms summed over all pairs.
  math::Terms<double> (*separate)(const SeparationPairs<T>& pairs, Workers workers);

  // These three work on the vertices from `begin` to `end`. For the last two those are multiples of
  // `kPlaneStep`, and `descend` needs all comparisons.

  /// Writes each birth, and a death at once. Returns whether no value is NaN.
  bool (*write_instant_deaths)(const T* values, const FieldDiagram<T>& diagram, int begin, int end);
  void (*compare)(const Stencil& stencil, const T* values, Rows<Word> falls, int begin, int end);
  void (*descend)(const Stencil& stencil, const Descent& descent, int begin, int end);

  const CloudKernels<T>& clouds;
};

struct InstructionSet {
  const char* name;
  Kernels<float> float32;
  Kernels<double> float64;

  template <class T>
  const Kernels<T>& kernels() const {
    if constexpr (sizeof(T) == sizeof(float)) {
      return float32;
    } else {
      return float64;
    }
  }
};

/// The builds that this processor can run, fastest first.
std::span<const InstructionSet* const> instruction_sets();

/// The fastest of them, or the one that the environment variable TOPOREG_ISA names.
const InstructionSet& active_instruction_set();

}  // namespace toporeg::cpu
