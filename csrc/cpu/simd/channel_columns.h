// The chosen channels of a batch, transposed, so that a pair reads and adds whole vectors.
#pragma once

#include "cpu/buffer.h"
#include "cpu/kernels.h"
#include "cpu/simd/layout.h"

namespace toporeg::cpu::TOPOREG_ISA {

/// A column holds one channel of all counted rows, group by group, and so does its gradient.
///
/// Each group belongs to one of several owners, whose groups lie apart. So owners can add to the
/// gradient concurrently, even though their vectors overrun a group.
template <class T>
class ChannelColumns {
 public:
  ChannelColumns(const SeparationPairs<T>& batch, int owners, Workers workers)
      : batch_(batch),
        groups_(batch.groups),
        channels_(batch.channels->used()),
        owners_(owners),
        workers_(workers.worth(groups_.counted() * std::ssize(channels_) / 2)),
        offsets_(groups_.count()),
        stride_(lay_out()),
        values_(stride_ * std::ssize(channels_)),
        gradient_(batch.gradient.data == nullptr ? 0 : stride_ * std::ssize(channels_)) {
    for_each_block([&](int64_t begin, int64_t end) {
      for (T* const memory : {values_.data(), gradient_.data()}) {
        if (memory != nullptr) {
          std::memset(memory + begin * stride_, 0, (end - begin) * stride_ * sizeof(T));
        }
      }
      const auto copy = [&](auto seen) {
        for_each_row([&](int row, int place) {
          const T* const from = batch_.features[row];
#pragma GCC unroll 4
          for (int64_t i = begin; i < end; ++i) {
            values_[i * stride_ + place] = seen(from[channels_[i]], channels_[i]);
          }
        });
      };
      if (const math::ChannelScale<T>* const scales = batch_.scales) {
        copy([scales](T value, int channel) { return scales[channel].standard(value); });
      } else {
        copy([](T value, int /*channel*/) { return value; });
      }
    });
  }

  int owners() const { return owners_; }
  int owner(int group) const { return owners_ == 1 ? 0 : group % owners_; }

  /// Entry [column][i] is of the group's i-th row. A vector's worth on either side may be touched.
  Matrix<const T> values(int group) const { return {&values_[offsets_[group]], stride_}; }
  Matrix<T> gradient(int group) const { return {&gradient_[offsets_[group]], stride_}; }

  /// Copies the gradient to the batch's.
  void write_gradient() const {
    for_each_block([&](int64_t begin, int64_t end) {
      for_each_row([&](int row, int place) {
        T* const to = batch_.gradient[row];
#pragma GCC unroll 4
        for (int64_t i = begin; i < end; ++i) to[channels_[i]] = gradient_[i * stride_ + place];
      });
    });
  }

 private:
  static constexpr int kLine = 64 / sizeof(T);
  static constexpr int kBlock = 32;

  /// Fills in `offsets_` and returns the length of a column: an odd number of cache lines.
  int64_t lay_out() {
    int next = 0;
    for (int owner = 0; owner < owners_; ++owner) {
      next += kLine;
      for (int group = owner; group < groups_.count(); group += owners_) {
        offsets_[group] = next;
        next += groups_.size(group);
      }
      next = round_up(next, kLine) + kLine;
    }
    return next | kLine;
  }

  template <class Body>
  void for_each_block(Body body) const {
    workers_.for_each(divide_up(std::ssize(channels_), kBlock), [&](int64_t block, int) {
      body(block * kBlock, lesser((block + 1) * kBlock, std::ssize(channels_)));
    });
  }

  /// Calls `visit(row in the batch, place in a column)`.
  template <class Visit>
  TOPOREG_INLINE void for_each_row(Visit visit) const {
    for (int group = 0; group < groups_.count(); ++group) {
      for (int i = 0; i < groups_.size(group); ++i) {
        visit(groups_.rows[groups_.starts[group] + i], offsets_[group] + i);
      }
    }
  }

  const SeparationPairs<T>& batch_;
  const Groups& groups_;
  std::span<const int> channels_;
  int owners_;
  Workers workers_;
  Buffer<int> offsets_;
  int64_t stride_;
  Buffer<T> values_;
  Buffer<T> gradient_;
};

}  // namespace toporeg::cpu::TOPOREG_ISA
