// What the kernels of the separation loss hand to each other.
#pragma once

#include "cuda/groups.cuh"
#include "cuda/points.cuh"
#include "math/scale.h"
#include "math/standard.h"

namespace toporeg::cuda::separation {

/// Groups are numbered as they first appear in the batch.
struct Group {
  int64_t label;
  int start;  // Its rows are at these places of `Work::rows`.
  int size;
  double share;  // 1 / size
};

/// Bad input that only the device can see. The greatest code is the one reported.
struct Fault {
  enum Kind : uint8_t { kNothing, kChannel, kLabel, kTooMuchWork, kMixedRun };
  static constexpr int kShift = 56;
  Counter code;

  __device__ void raise(Kind kind, int64_t where) {
    atomicMax(&code, Counter{kind} << kShift | where);
  }
  __device__ Kind kind() const { return static_cast<Kind>(code >> kShift); }
  __device__ int64_t where() const {
    return static_cast<int64_t>(code & ((Counter{1} << kShift) - 1));
  }
};

/// Sums whose terms come in any order. Integers add up to the same bits whatever that order is.
struct FixedPoint {
  double units;  // In one.

  /// No sum, and no part of one, may exceed `bound` in magnitude.
  __device__ static FixedPoint below(double bound) { return {math::unit_scale(bound) * 0x1p60}; }

  __device__ void add(Counter* sum, double term) const {
    if (term != 0) atomicAdd(sum, static_cast<Counter>(std::llrint(term * units)));
  }
  __device__ double unit() const { return 1 / units; }
  __device__ static double in_units(Counter sum) {
    return static_cast<double>(static_cast<int64_t>(sum));
  }
};

/// What the host cannot know without waiting.
template <class T>
struct Summary {
  int counted;  // Rows that are not ignored.
  int groups;
  int largest;  // The size of the largest group times `kMaxSeparationRows`, plus its number.
  int second_size;
  int flawed;      // Whether some counted row is not finite.
  int overflowed;  // Whether some sum of terms is not.
  Fault fault;

  // As in `cpu::Groups`, but for `twice_pairs`, which counts each pair from both sides.
  Counter twice_pairs;
  Counter pair_rows;
  Counter pair_work;

  math::SeparationNumbers numbers;
  math::SeparationFormula<T> formula;
  FixedPoint fixed_point;
  double weight;  // Of the whole loss.

  __device__ int largest_pair() const {
    return static_cast<int>(largest / math::kMaxSeparationRows) + second_size;
  }
};

template <class T>
struct Work {
  SeparationBatch<T> batch;
  const double* device_numbers;
  SeparationResults<T> results;
  int list_length;  // Of each group's channels; zero if all pairs use all channels.
  bool chooses;     // Whether the lists come from the groups' means.

  Summary<T>* summary;
  int* leaders;  // The first row of each row's group.
  int* places;   // Where each row is in `rows`.
  int* rows;     // The counted rows, group after group.
  Group* groups;
  /// Of each group's rows less the `origin`, and in the last row of all; only if it `chooses` or
  /// adapts.
  Rows<double> sums;
  Rows<int> lists;    // Without repeats: those are `kNone`.
  Rows<T> distances;  // Between the batch's rows; only with all channels.

  /// The gradient in fixed point, if it is wanted: by each feature, [channel, place], or, with all
  /// channels, by each of the `distances`.
  Rows<Counter> slopes;

  Rows<math::Terms<double>> terms;  // One for each block that solves pairs, in a single row.

  // Only if the loss adapts:
  Rows<double> squares;  // As `sums`.
  math::Spread* spreads;
  math::ChannelScale<T>* scales;
  Rows<T> standard;        // Only with all channels.
  Rows<double> leverages;  // Times the squared scales: each block of `Finish` has a part.

  __device__ int row_count() const { return static_cast<int>(batch.features.count); }

  /// What the loss sees of the features.
  __device__ T coordinate(int64_t row, int64_t channel) const {
    const T value = batch.features[row][channel];
    return scales == nullptr ? value : scales[channel].standard(value);
  }
  __device__ ScaledRows<T> coordinates() const {
    const Rows<const T>& given = batch.features;
    return {{standard.data == nullptr ? given.data : standard.data, given.count, given.width}, 1};
  }

  /// Squares about any row of the batch keep their digits.
  __device__ double origin(int64_t channel) const {
    return scales == nullptr || summary->counted == 0 ? 0 : batch.features[rows[0]][channel];
  }
};

}  // namespace toporeg::cuda::separation
