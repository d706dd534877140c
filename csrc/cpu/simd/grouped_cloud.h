// The geometry of the separation loss: from points to distances and DTMs, and back.
#pragma once

#include "cpu/buffer.h"
#include "cpu/simd/points.h"
#include "math/dtm.h"

namespace toporeg::cpu::TOPOREG_ISA {

/// Adds `strength` · (zᵤ − zᵥ) to the gradient of zᵤ and the opposite to that of zᵥ.
template <class T>
struct Pull {
  uint32_t entry;  // Where (u, v) lies among the scalars of the distance matrix.
  T strength;
};

/// Points in consecutive groups: one tile of pairs or, if all pairs use all channels, a batch.
template <class Layout>
class GroupedCloud {
 public:
  using T = typename Layout::T;
  using V = typename Layout::V;

  /// The DTMs from the vertices of one slot to one group.
  struct Reach {
    math::Ball<V> ball;
    V slope;  // The derivative of the loss by `ball.dtm`, which the caller fills in.
  };

  struct Shape {
    int vertices;
    int channels;
    int groups;
  };

  GroupedCloud(const Shape& capacity, const math::SeparationFormula<T>& formula)
      : mass_(formula.mass),
        floor_(formula.min_distance),
        panels_(int64_t{Layout::slots(capacity.vertices)} * capacity.channels),
        matrix_(matrix_size(capacity.vertices)),
        reaches_(int64_t{Layout::slots(capacity.vertices)} * capacity.groups) {}

  /// The vectors in a distance matrix, and a spare one for unaligned reads at its end.
  static constexpr int64_t matrix_size(int vertices) {
    const int slots = Layout::slots(vertices);
    return slots == 0 ? 0 : Matrix<V>::stride_for(slots) * slots * Layout::kSlotVertices + 1;
  }

  /// Group g is the vertices from starts[g] up to starts[g + 1]. Fill in `points()` next.
  void reshape(const Shape& shape, const int* starts) {
    shape_ = shape;
    starts_ = starts;
    slots_ = Layout::slots(shape.vertices);
  }

  int slots() const { return slots_; }
  Points<V> points() const {
    return {{panels_.data(), shape_.channels}, shape_.vertices, shape_.channels};
  }
  Matrix<V> distances() const { return {matrix_.data(), Matrix<V>::stride_for(slots_)}; }
  Reach& reach(int slot, int group) const {
    return reaches_[int64_t{slot} * shape_.groups + group];
  }

  /// Computes `distances()` and every `reach()`, with slopes of zero.
  void measure(Workers workers) {
    workers.for_each(slots_, [&](int64_t task, int) { measure_distances(longest_first(task)); });
    workers.evenly().for_each(slots_,
                              [&](int64_t slot, int) { measure_reaches(static_cast<int>(slot)); });
  }

  /// Overwrites the distances with the strength by which each two points pull on each other: that
  /// of the DTMs' slopes plus that of `pulls`.
  void gather_pulls(const Pull<T>* pulls, int64_t count, Workers workers) {
    workers.evenly().for_each(slots_,
                              [&](int64_t slot, int) { pull_reaches(static_cast<int>(slot)); });
    T* const entries = scalars(matrix_.data());
    for (int64_t i = 0; i < count; ++i) entries[pulls[i].entry] += pulls[i].strength;
    workers.for_each(slots_, [&](int64_t task, int) { add_transpose(longest_first(task)); });
  }

  /// After `gather_pulls`: the gradient of one slot, for channels `begin` up to `end`.
  void gradient(int slot, int begin, int end, V* out) const {
    const Matrix<const V> column{distances()[0] + slot, distances().stride};
    pull_panel<Layout>(points().panels[slot], points(), column, begin, end, out);
  }

 private:
  static constexpr int kSide = Layout::kSlotVertices;

  /// Slot s has s + 1 blocks in a triangle of the matrix.
  int longest_first(int64_t task) const { return slots_ - 1 - static_cast<int>(task); }

  math::Neighbours<T> neighbours(int group) const {
    return math::Neighbours<T>::of(mass_, starts_[group + 1] - starts_[group]);
  }

  void measure_distances(int slot) const {
    const Matrix<V> panels = points().panels;
    const V floor = splat<V>(floor_);
    for (int other = 0; other <= slot; ++other) {
      V block[kSide];
      block_sums<Layout>(panels[slot], panels[other], shape_.channels, block);
#pragma GCC unroll 16
      for (int j = 0; j < kSide; ++j) {
        block[j] = Layout::vertices(slot) == other * kSide + j
                       ? V{}
                       : greater(math::root(block[j]), floor);
      }
      store_symmetric<Layout>(distances(), slot, other, block);
    }
  }

  void measure_reaches(int slot) const {
    for (int group = 0; group < shape_.groups; ++group) {
      const Matrix<V> column{distances()[starts_[group]] + slot, distances().stride};
      const auto distance = [column](int sample) { return *column[sample]; };
      reach(slot, group) = {math::enclose<V>(neighbours(group), distance), V{}};
    }
  }

  void pull_reaches(int slot) const {
    for (int group = 0; group < shape_.groups; ++group) {
      const Matrix<V> column{distances()[starts_[group]] + slot, distances().stride};
      const math::Neighbours<T> k = neighbours(group);
      math::BallGradient<V> gradient(reach(slot, group).ball, k, reach(slot, group).slope, floor_);
      for (int sample = 0; sample < k.samples; ++sample) {
        *column[sample] = gradient.pull(*column[sample]);
      }
    }
  }

  void add_transpose(int slot) const {
    const Matrix<V> matrix = distances();
    for (int other = 0; other <= slot; ++other) {
      V block[kSide];
#pragma GCC unroll 16
      for (int j = 0; j < kSide; ++j) block[j] = matrix[slot * kSide + j][other];
      transpose<kSide>(block);
#pragma GCC unroll 16
      for (int j = 0; j < kSide; ++j) block[j] += matrix[other * kSide + j][slot];
      store_symmetric<Layout>(distances(), slot, other, block);
    }
  }

  double mass_;
  T floor_;
  Buffer<V> panels_;
  Buffer<V> matrix_;
  Buffer<Reach> reaches_;
  Shape shape_{};
  const int* starts_ = nullptr;
  int slots_ = 0;
};

}  // namespace toporeg::cpu::TOPOREG_ISA
