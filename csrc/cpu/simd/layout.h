// The two ways to fill vectors with point clouds. Every algorithm here is written once, for both.
//
// Per-vertex data is an array of vectors, called slots. `Each` is a type with one value per cloud.
#pragma once

#include "cpu/simd/vector.h"

namespace toporeg::cpu::TOPOREG_ISA {

/// Rows of slots: entry (u, v) belongs to vertex v of row u.
template <class V>
struct Matrix {
  V* data;
  int64_t stride;

  /// Odd, so that walking down a column does not keep to a few cache sets.
  static constexpr int64_t stride_for(int slots) { return slots <= 2 ? slots : slots | 1; }

  V* operator[](int64_t row) const { return data + row * stride; }
};

/// One cloud, with consecutive vertices along the lanes.
template <class Real>
struct Spread {
  using T = Real;
  using V = Vec<T>;
  using Int = IntOf<V>;
  using Each = T;
  static constexpr int kSlotVertices = kLanes<T>;
  static constexpr int kClouds = 1;

  static constexpr int slots(int vertices) { return divide_up(vertices, kSlotVertices); }
  static constexpr int64_t place(int64_t vertex, int /*cloud*/) { return vertex; }

  TOPOREG_INLINE static Int vertices(int slot) {
    return lane_numbers<Int>() + slot * kSlotVertices;
  }
  TOPOREG_INLINE static Int clouds() { return Int{}; }

  /// The value of the `member`-th vertex of a slot.
  TOPOREG_INLINE static Each member(const V& slot, int member) { return scalars(&slot)[member]; }

  /// Folds the vertices of a slot.
  template <class U, class Fold>
  TOPOREG_INLINE static auto fold(U slot, Fold fold) {
    return fold_lanes(slot, fold);
  }

  /// The value of one `vertex` in an array of `slots`.
  TOPOREG_INLINE static Each pick(const V* values, int /*slots*/, IntOf<Each> vertex) {
    return scalars(values)[vertex];
  }

  /// One slot of the row of `vertex` in a symmetric matrix.
  TOPOREG_INLINE static V pick_row(Matrix<V> matrix, int /*slots*/, IntOf<Each> vertex, int slot) {
    return matrix[vertex][slot];
  }
};

/// Small clouds of one size, one in each lane.
template <class Real>
struct Stacked {
  using T = Real;
  using V = Vec<T>;
  using Int = IntOf<V>;
  using Each = V;
  static constexpr int kSlotVertices = 1;
  static constexpr int kClouds = kLanes<T>;

  static constexpr int slots(int vertices) { return vertices; }
  static constexpr int64_t place(int64_t vertex, int cloud) { return vertex * kClouds + cloud; }

  TOPOREG_INLINE static Int vertices(int slot) { return splat<Int>(slot); }
  TOPOREG_INLINE static Int clouds() { return lane_numbers<Int>(); }

  TOPOREG_INLINE static Each member(const V& slot, int /*member*/) { return slot; }

  template <class U, class Fold>
  TOPOREG_INLINE static U fold(U slot, Fold /*fold*/) {
    return slot;
  }

  // For so few vertices, blending them all beats a gather instruction.
  TOPOREG_INLINE static Each pick(const V* values, int slots, Int vertex) {
    V picked = values[0];
    for (int slot = 1; slot < slots; ++slot) picked = vertex == slot ? values[slot] : picked;
    return picked;
  }

  TOPOREG_INLINE static V pick_row(Matrix<V> matrix, int slots, Int vertex, int slot) {
    return pick(matrix[slot], slots, vertex);
  }
};

/// The least value among each cloud's vertices in `slot`.
template <class Layout, class U>
TOPOREG_INLINE auto least(U slot) {
  return Layout::fold(slot, [](U a, U b) { return lesser(a, b); });
}

template <class Layout, class U>
TOPOREG_INLINE auto total(U slot) {
  return Layout::fold(slot, [](U a, U b) { return a + b; });
}

/// The scalar of one vertex of one cloud in an array of slots.
template <class Layout, class U>
TOPOREG_INLINE auto& at(U* slots, int64_t vertex, int cloud) {
  return scalars(slots)[Layout::place(vertex, cloud)];
}

}  // namespace toporeg::cpu::TOPOREG_ISA
