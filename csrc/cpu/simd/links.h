// Each point's earliest edges to other components, which Borůvka's algorithm asks for.
#pragma once

#include "cpu/simd/packet.h"

namespace toporeg::cpu::TOPOREG_ISA {

/// The sorted lists of one slot of queries. Among one vertex's edges, the order of `math::Edge` is
/// that of (value, other end).
template <class T>
class LinkLists {
 public:
  using V = Vec<T>;
  using Int = IntOf<V>;

  /// Takes the entries of `search.places` from `first` on. A lane without a query wants nothing.
  void reset(const LinkSearch<T>& search, int64_t first) {
    search_ = &search;
    tree_ = &search.tree;
    ruler_ = search.tree.ruler();
    filtration_ = search.filtration;
    last_ = search.count - 1;
    Int limits = math::ordinal(splat<V>(-kInfinity<T>));
    births_ = V{};
    components_ = Int{};
    for (int lane = 0; lane < kLanes<T>; ++lane) {
      const int place = places_[lane] = place_at(search, first + lane);
      if (place < 0) continue;
      births_[lane] = tree_->births()[place];
      components_[lane] = search.components[place];
      limits[lane] =
          math::ordinal(search.limits == nullptr ? kInfinity<T> : search.limits[first + lane]);
    }
    for (int rank = 0; rank <= last_; ++rank) list_[rank] = {limits, splat<Int>(kNone)};
    set_bars();
  }

  /// Negative for padding, and past the end.
  static int place_at(const LinkSearch<T>& search, size_t index) {
    if (index >= search.places.size()) return -1;
    const int place = search.places[index];
    return search.tree.vertices()[place] == SpatialTree<T>::kPadding ? -1 : place;
  }

  TOPOREG_INLINE unsigned wants(int index, V sums) const {
    const Int is_foreign = components_ != search_->node_components[index];
    if (lane_bits((sums <= high_bar_) & is_foreign) == 0) return 0;
    if (const unsigned sure = lane_bits((sums < low_bar_) & is_foreign)) return sure;
    return lane_bits(earliest(index, sums).before(list_[last_]) & is_foreign);
  }

  /// Weighted edges often tie at a birth, and then the lowest vertex wins however far it is.
  TOPOREG_INLINE bool prefers(int lane, int far, V far_sums, int near, V near_sums) const {
    if (filtration_ == math::Filtration::kPlain) return false;
    return (lane_bits(earliest(far, far_sums).before(earliest(near, near_sums))) >> lane & 1) != 0;
  }

  template <class Place>
  TOPOREG_INLINE void take(Place place, int count, const V* block) {
    const int* const components = search_->components;
    const Int worst = list_[last_].ordinal;
    Int ordinals[kLanes<T>];
    unsigned rows = 0;
#pragma GCC unroll 16
    for (int j = 0; j < kLanes<T>; ++j) {
      const V value = math::edge_value(filtration_, births_, splat<V>(tree_->births()[place(j)]),
                                       ruler_.length(block[j]));
      ordinals[j] = components_ == components[place(j)] ? splat<Int>(math::kLargest<Int>)
                                                        : math::ordinal(value);
      rows |= static_cast<unsigned>(lane_bits(ordinals[j] > worst) != (1U << kLanes<T>)-1) << j;
    }
    for_each_bit(rows & ((1U << count) - 1), [&](int j) __attribute__((always_inline)) {
      insert({ordinals[j], splat<Int>(tree_->vertices()[place(j)])});
    });
    set_bars();
  }

  void write() const {
    for (int lane = 0; lane < kLanes<T>; ++lane) {
      const int place = places_[lane];
      if (place < 0) continue;
      Link<T>* const links = search_->links[place];
      for (int rank = 0; rank <= last_; ++rank) {
        const auto vertex = list_[rank].vertex[lane];
        links[rank] = {math::from_ordinal<T>(list_[rank].ordinal[lane]),
                       vertex == kNone ? place : search_->place_of[vertex]};
      }
    }
  }

 private:
  static constexpr int kNone = math::kLargest<int>;

  struct Entry {
    Int ordinal;  // Of the edge's value.
    Int vertex;

    /// A comparison is −1 where it holds, so a lower vertex turns < into ≤.
    TOPOREG_INLINE Int before(const Entry& other) const {
      return ordinal + (vertex < other.vertex) < other.ordinal;
    }
  };

  /// No edge into a node comes before this.
  TOPOREG_INLINE Entry earliest(int index, V sums) const {
    const auto& node = tree_->node(index);
    const V floor =
        math::edge_floor(filtration_, births_, splat<V>(node.least_birth), ruler_.length(sums));
    return {math::ordinal(floor), splat<Int>(node.least_vertex)};
  }

  /// Most nodes are settled by their sums alone, which spares the wait for a square root. Only
  /// near ties, and weighted edges, need the exact test.
  TOPOREG_INLINE void set_bars() {
    constexpr T kSlack = 16 * std::numeric_limits<T>::epsilon();
    constexpr T kTiny = std::numeric_limits<T>::min();
    const V worst = math::from_ordinal<V>(list_[last_].ordinal);
    const bool is_plain = filtration_ == math::Filtration::kPlain;
    const V bar = ruler_.sum(worst + kTiny);
    high_bar_ = worst == -kInfinity<T>
                    ? worst
                    : (is_plain ? bar * (1 + kSlack) + kTiny : splat<V>(kInfinity<T>));
    low_bar_ = is_plain ? (worst > 0 ? bar * (1 - kSlack) : V{}) : V{};
  }

  TOPOREG_INLINE void insert(Entry next) {
    for (Entry *entry = list_, *last = list_ + last_; entry <= last; ++entry) {
      const Entry held = *entry;
      const Int swap = (next.vertex ^ held.vertex) & next.before(held);
      *entry = {lesser(held.ordinal, next.ordinal), held.vertex ^ swap};
      next = {greater(held.ordinal, next.ordinal), next.vertex ^ swap};
    }
  }

  Entry list_[LinkSearch<T>::kMaxLinks];
  V low_bar_;
  V high_bar_;
  V births_;
  Int components_;
  const LinkSearch<T>* search_;
  const SpatialTree<T>* tree_;
  math::Ruler<T> ruler_;
  math::Filtration filtration_;
  int last_;
  int places_[kLanes<T>];
};

template <class T>
void find_links(const LinkSearch<T>& search, Workers workers) {
  const SpatialTree<T>& tree = search.tree;
  const int capacity = Packet<T>::capacity(tree);
  const auto queries = static_cast<int64_t>(search.places.size());
  const Buffer<Packet<T>> packets(workers.count(), tree);
  workers.for_each(divide_up(queries, capacity), [&](int64_t task, int worker) {
    const int64_t first = task * capacity;
    Packet<T>& packet = packets[worker];
    packet.load(tree, static_cast<int>(lesser<int64_t>(capacity, queries - first)),
                [&](int i) { return search.places[first + i]; });
    LinkLists<T> lists[Packet<T>::kMaxSlots];
    for (int slot = 0; slot < packet.slots(); ++slot) {
      lists[slot].reset(search, first + slot * kLanes<T>);
    }
    packet.search(lists);
    for (int slot = 0; slot < packet.slots(); ++slot) lists[slot].write();
  });
}

}  // namespace toporeg::cpu::TOPOREG_ISA
