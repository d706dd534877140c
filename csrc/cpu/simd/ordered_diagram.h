#pragma once

#include "cpu/simd/prim.h"
#include "cpu/tiles.h"
#include "math/separation.h"

namespace toporeg::cpu::TOPOREG_ISA {

/// The diagrams of the pairs of a tile, in one of their two orders.
template <class Layout>
class OrderedDiagram {
 public:
  using T = typename Layout::T;
  using V = typename Layout::V;
  using Int = typename Layout::Int;
  using Each = typename Layout::Each;

  explicit OrderedDiagram(int capacity)
      : frontier_(Layout::slots(capacity)),
        steps_(capacity),
        elder_memory_(capacity),
        fields_(kFields * Layout::slots(capacity)) {}

  /// Fill in `births()` and `birth_slopes()` next.
  void start(const Tile& tile, bool first_is_near, Matrix<V> distances) {
    order_ = {tile.split, tile.size, first_is_near};
    pairs_ = tile.pairs;
    slots_ = Layout::slots(tile.size);
    distances_ = distances;
  }

  V* births() const { return field(kBirths); }
  V* birth_slopes() const { return field(kBirthSlopes); }

  /// Finds each vertex's death in `Count` diagrams of one tile, taking turns between them.
  template <int Count>
  static void find_deaths(OrderedDiagram* diagrams) {
    // Groups of 16 are the usual batch, and a constant trip count unrolls their loops.
    constexpr int kUsualSlots = Spread<T>::slots(32);
    if (Layout::kClouds == 1 && diagrams->slots_ == kUsualSlots) {
      grow_trees<Count>(diagrams, kUsualSlots);
    } else {
      grow_trees<Count>(diagrams, diagrams->slots_);
    }
    for (int pair = 0; pair < diagrams->pairs_; ++pair) {
      math::ElderRule<T> rules[Count];
      for (int i = 0; i < Count; ++i) rules[i] = diagrams[i].enter_tree(pair);
      math::ElderRule<T>::template apply<Count>(rules);
      for (int i = 0; i < Count; ++i) diagrams[i].record_deaths(pair, rules[i]);
    }
  }

  /// Adds each vertex's terms to its lane of `sums`, and finds their derivatives.
  void score(const math::SeparationFormula<T>& formula, math::Terms<V>& sums) {
    const Eldest first = eldest_between(0, order_.split);
    const Eldest second = eldest_between(order_.split, order_.size);
    const Eldest& far = order_.first_is_near ? second : first;
    eldest_[0] = first.vertex;
    eldest_[1] = second.vertex;

    V by_far_birth{};
    for (int slot = 0; slot < slots_; ++slot) {
      const Int vertex = Layout::vertices(slot);
      const auto real = (vertex < order_.size) & (Layout::clouds() < pairs_);
      const auto near = (vertex >= order_.near_begin()) & (vertex < order_.near_end());
      const auto inner = real & (vertex != first.vertex) & (vertex != second.vertex);
      const math::VertexLoss<V> loss =
          formula.at_vertex(births()[slot], field(kDeaths)[slot], splat<V>(far.birth), near, inner);
      sums += {real ? loss.terms.birth : V{}, loss.terms.margin, loss.terms.length};
      field(kByBirth)[slot] = real ? loss.by_birth : V{};
      field(kByDeath)[slot] = loss.by_death;
      by_far_birth += loss.by_far_birth;
    }
    const V by_eldest = splat<V>(total<Layout>(by_far_birth));
    for (int slot = 0; slot < slots_; ++slot) {
      field(kByBirth)[slot] += Layout::vertices(slot) == far.vertex ? by_eldest : V{};
    }
  }

  /// Passes the derivative by each inner vertex's death on to the ends of the edge that killed it
  /// and, through `pull(pair, u, v, strength)`, to the edge's length.
  template <class Pull>
  TOPOREG_INLINE void pass_to_edges(const math::SeparationFormula<T> formula, Pull& pull) {
    const V* const birth = births();
    V* const by_birth = field(kByBirth);
    for (int pair = 0; pair < pairs_; ++pair) {
      for (int inner = 0; inner < order_.size - 2; ++inner) {
        int vertex = inner + static_cast<int>(inner >= lane(eldest_[0], pair));
        vertex += static_cast<int>(vertex >= lane(eldest_[1], pair));
        const math::Edge<T> edge{at<Layout>(field(kDeaths), vertex, pair),
                                 at<Layout>(killers(), vertex, pair)};
        const auto u = static_cast<int>(edge.lower_end());
        const auto v = static_cast<int>(edge.higher_end());
        const math::EdgeSlopes<T> slopes =
            math::edge_slopes(math::Filtration::kP1, at<Layout>(birth, u, pair),
                              at<Layout>(birth, v, pair), edge.value);
        const T by_death = at<Layout>(field(kByDeath), vertex, pair);
        at<Layout>(by_birth, u, pair) += by_death * slopes.by_birth_u;
        at<Layout>(by_birth, v, pair) += by_death * slopes.by_birth_v;
        const T length = at<Layout>(distances_[u], v, pair);
        pull(pair, u, v, formula.pull(by_death * slopes.by_length, length));
      }
    }
  }

  /// After `pass_to_edges`: the derivative by the argument of the births' softplus.
  V by_argument(int slot) const { return field(kByBirth)[slot] * birth_slopes()[slot]; }

 private:
  enum Field : uint8_t { kBirths, kBirthSlopes, kDeaths, kKillers, kByBirth, kByDeath, kFields };

  struct Eldest {
    Each birth;
    IntOf<Each> vertex;
  };

  V* field(Field which) const { return fields_.data() + int64_t{which} * slots_; }
  Int* killers() const { return reinterpret_cast<Int*>(field(kKillers)); }

  template <int Count>
  TOPOREG_INLINE static void grow_trees(OrderedDiagram* diagrams, int slots) {
    const int size = diagrams->order_.size;
    const Matrix<V> distances = diagrams->distances_;
    Prim<Layout> trees[Count];
    for (int i = 0; i < Count; ++i) trees[i] = {size, slots, diagrams[i].frontier_.data()};
    for (int place = 1; place < size; ++place) {
#pragma GCC unroll 2
      for (int i = 0; i < Count; ++i) {
        const V* const birth = diagrams[i].births();
        const auto newest = trees[i].newest();
        const V newest_birth = splat<V>(Layout::pick(birth, slots, newest));
        trees[i].offer([&](int slot) {
          const V length = Layout::pick_row(distances, slots, newest, slot);
          return math::edge_value(math::Filtration::kP1, newest_birth, birth[slot], length);
        });
      }
#pragma GCC unroll 2
      for (int i = 0; i < Count; ++i) diagrams[i].steps_[place] = trees[i].join();
    }
  }

  TOPOREG_INLINE math::ElderRule<T> enter_tree(int pair) const {
    const math::ElderRule<T> rule = elder_memory_.rule(order_.size, order_.near_begin());
    const V* const birth = births();
    const math::Edge<Each>* const steps = steps_.data();
    rule.enter(0, 0, at<Layout>(birth, 0, pair), {});
    for (int place = 1, size = order_.size; place < size; ++place) {
      const math::Edge<T> edge{lane(steps[place].value, pair), lane(steps[place].key, pair)};
      const auto vertex = static_cast<int>(edge.joining_end());
      rule.enter(place, vertex, at<Layout>(birth, vertex, pair), edge);
    }
    return rule;
  }

  TOPOREG_INLINE void record_deaths(int pair, const math::ElderRule<T> rule) const {
    V* const deaths = field(kDeaths);
    Int* const keys = killers();
    for (int vertex = 0, size = order_.size; vertex < size; ++vertex) {
      const math::Edge<T> edge = rule.killer(vertex);
      at<Layout>(deaths, vertex, pair) = edge.value;
      at<Layout>(keys, vertex, pair) = edge.key;
    }
  }

  Eldest eldest_between(int begin, int end) const {
    const auto birth_within = [&](int slot) {
      const Int vertex = Layout::vertices(slot);
      return ((vertex >= begin) & (vertex < end)) ? births()[slot] : splat<V>(math::kNaN<V>);
    };
    const int first_slot = begin / Layout::kSlotVertices;
    V earliest = splat<V>(kInfinity<V>);
    for (int slot = first_slot; slot < Layout::slots(end); ++slot) {
      earliest = lesser(earliest, birth_within(slot));
    }
    const Each birth = least<Layout>(earliest);
    Int vertex = splat<Int>(end - 1);
    for (int slot = first_slot; slot < Layout::slots(end); ++slot) {
      vertex = birth_within(slot) == birth ? lesser(vertex, Layout::vertices(slot)) : vertex;
    }
    return {birth, least<Layout>(vertex)};
  }

  Buffer<math::Edge<V>> frontier_;
  Buffer<math::Edge<Each>> steps_;
  ElderMemory<T> elder_memory_;
  Buffer<V> fields_;
  IntOf<Each> eldest_[2] = {};
  Matrix<V> distances_{};
  math::PairOrder order_{};
  int pairs_ = 0;
  int slots_ = 0;
};

}  // namespace toporeg::cpu::TOPOREG_ISA
