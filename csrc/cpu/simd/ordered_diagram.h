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
      : prim_(capacity), stack_(capacity), fields_(kFields * Layout::slots(capacity)) {}

  /// Fill in `births()` and `birth_slopes()` next.
  void start(const Tile& tile, bool first_is_near, Matrix<V> distances) {
    order_ = {tile.split, tile.size, first_is_near};
    pairs_ = tile.pairs;
    slots_ = Layout::slots(tile.size);
    distances_ = distances;
    prim_.start(tile.size);
  }

  V* births() const { return field(kBirths); }
  V* birth_slopes() const { return field(kBirthSlopes); }

  TOPOREG_INLINE void grow_tree(int place) {
    const auto newest = prim_.newest();
    const V* const birth = births();
    const V newest_birth = splat<V>(Layout::pick(birth, slots_, newest));
    prim_.grow(place, [=, distances = distances_, slots = slots_](int slot) {
      const V length = Layout::pick_row(distances, slots, newest, slot);
      return math::edge_value(newest_birth, birth[slot], length);
    });
  }

  /// Once the tree is whole: finds each vertex's death.
  void pair_up() {
    for (int pair = 0; pair < pairs_; ++pair) {
      const auto kill = [deaths = field(kDeaths), keys = killers(), pair](int vertex,
                                                                          math::Edge<T> edge) {
        at<Layout>(deaths, vertex, pair) = edge.value;
        at<Layout>(keys, vertex, pair) = edge.key;
      };
      const int survivor = math::apply_elder_rule(
          order_.size, stack_.data(), [&](int place) { return prim_.step(place, pair); },
          [birth = births(), pair](int vertex) { return at<Layout>(birth, vertex, pair); },
          [&](int vertex) { return order_.rank(vertex); }, kill);
      kill(survivor, {});
    }
  }

  /// Adds each vertex's terms to its lane of `sums`, and finds their derivatives.
  void score(const math::SeparationFormula<T>& formula, math::Terms<V>& sums) {
    const Eldest first = eldest_between(0, order_.split);
    const Eldest second = eldest_between(order_.split, order_.size);
    const Eldest& far = order_.first_is_near ? second : first;
    eldest_[0] = first.vertex;
    eldest_[1] = second.vertex;

    const int near_begin = order_.first_is_near ? 0 : order_.split;
    const int near_end = order_.first_is_near ? order_.split : order_.size;
    V by_far_birth{};
    for (int slot = 0; slot < slots_; ++slot) {
      const Int vertex = Layout::vertices(slot);
      const auto real = (vertex < order_.size) & (Layout::clouds() < pairs_);
      const auto near = (vertex >= near_begin) & (vertex < near_end);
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
  TOPOREG_INLINE void pass_to_edges(T min_distance, Pull& pull) {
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
            math::edge_slopes(at<Layout>(birth, u, pair), at<Layout>(birth, v, pair), edge.value);
        const T by_death = at<Layout>(field(kByDeath), vertex, pair);
        at<Layout>(by_birth, u, pair) += by_death * slopes.by_birth_u;
        at<Layout>(by_birth, v, pair) += by_death * slopes.by_birth_v;
        const T length = at<Layout>(distances_[u], v, pair);
        pull(pair, u, v, length > min_distance ? by_death * slopes.by_length / length : 0);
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

  Eldest eldest_between(int begin, int end) const {
    const auto birth_within = [&](int slot) {
      const Int vertex = Layout::vertices(slot);
      return (vertex >= begin) & (vertex < end) ? births()[slot] : splat<V>(math::kNaN<V>);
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

  Prim<Layout> prim_;
  Buffer<math::Component<T>> stack_;
  Buffer<V> fields_;
  IntOf<Each> eldest_[2] = {};
  Matrix<V> distances_{};
  math::PairOrder order_{};
  int pairs_ = 0;
  int slots_ = 0;
};

}  // namespace toporeg::cpu::TOPOREG_ISA
