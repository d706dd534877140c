// The true sums to the points that a sketch could not rule out.
#pragma once

#include "cpu/simd/points.h"

namespace toporeg::cpu::TOPOREG_ISA {

/// Collects such points for each slot of a `Packet`, and measures a full block of them at a time.
template <class T>
class Refiner {
 public:
  using V = Vec<T>;
  static constexpr int kMaxSlots = 8;

  explicit Refiner(const SpatialTree<T>& tree)
      : tree_(tree),
        channels_(static_cast<int>(tree.points().width)),
        memory_(tree.is_sketched() ? int64_t{kMaxSlots + 1} * (channels_ | 1) : 0),
        panels_{memory_.data(), channels_ | 1} {}

  /// As `Packet::load`, for whole slots.
  template <class Place>
  void load(const SpatialTree<T>& queries, int slots, Place place) {
    for (int slot = 0; slot < slots; ++slot) {
      pack(queries, [&](int lane) { return place(slot * kLanes<T> + lane); }, panels_[slot]);
      counts_[slot] = 0;
    }
  }

  template <class Visitor>
  TOPOREG_INLINE void add(int slot, int place, bool is_wanted, Visitor& visitor) {
    places_[slot][counts_[slot]] = place;
    counts_[slot] += static_cast<int>(is_wanted);
    if (counts_[slot] == kLanes<T>) flush(slot, visitor);
  }

  template <class Visitor>
  [[gnu::noinline]] void flush(int slot, Visitor& visitor) {
    const int count = counts_[slot];
    if (count == 0) return;
    counts_[slot] = 0;
    const auto place = [&](int j) { return places_[slot][lesser(j, count - 1)]; };
    pack(tree_, place, panels_[kMaxSlots]);
    V block[kLanes<T>];
    block_sums<Spread<T>>(panels_[slot], panels_[kMaxSlots], channels_, block);
    visitor.take(place, count, block);
  }

 private:
  template <class Place>
  TOPOREG_INLINE void pack(const SpatialTree<T>& tree, Place place, V* panel) const {
    const auto row = [&](int lane) {
      return tree.points()[greater(tree.vertices()[place(lane)], 0)];
    };
    pack_scaled(kLanes<T>, channels_, row, tree.ruler().scale, panel);
  }

  const SpatialTree<T>& tree_;
  int channels_;
  Buffer<V> memory_;
  Matrix<V> panels_;  // The queries', and then one for the points.
  int places_[kMaxSlots][kLanes<T>] = {};
  int counts_[kMaxSlots] = {};
};

}  // namespace toporeg::cpu::TOPOREG_ISA
