// The topology of the separation loss: from the DTMs and distances of a tile to its diagrams and
// terms, and back.
#pragma once

#include "cpu/simd/ordered_diagram.h"
#include "cpu/workers.h"
#include "math/softplus.h"

namespace toporeg::cpu::TOPOREG_ISA {

template <class Layout>
class PairTopology {
 public:
  using T = typename Layout::T;
  using V = typename Layout::V;

  PairTopology(int capacity, const math::SeparationFormula<T>& formula, int orders)
      : formula_(formula),
        orders_(orders),
        gaps_(Layout::slots(capacity)),
        diagrams_{OrderedDiagram<Layout>(capacity), OrderedDiagram<Layout>(capacity)} {}

  /// The input of `solve`: each vertex's DTM to the first group minus that to the second.
  V* gaps() const { return gaps_.data(); }

  /// The terms of a tile, summed over its pairs and their orders.
  math::Terms<double> solve(const Tile& tile, Matrix<V> distances, Workers workers) {
    for (int order = 0; order < 2; ++order) diagrams_[order].start(tile, order == 0, distances);
    for (int slot = 0; slot < Layout::slots(tile.size); ++slot) {
      const math::Softplus<V> births = math::softplus(gaps_[slot] * formula_.coldness);
      for (int order = 0; order < 2; ++order) {
        diagrams_[order].births()[slot] = births.value[order];
        diagrams_[order].birth_slopes()[slot] = births.slope[order];
      }
    }
    if (tile.size > 2) find_deaths(workers);  // Otherwise no vertex is inner.

    math::Terms<V> sums{};
    for (int order = 0; order < orders_; ++order) diagrams_[order].score(formula_, sums);
    return {total<Spread<T>>(sums.birth), total<Spread<T>>(sums.margin),
            total<Spread<T>>(sums.length)};
  }

  /// After `solve`: replaces `gaps()` with the derivatives by them, and reports the derivatives by
  /// the lengths of tree edges through `pull(pair, u, v, strength)`, once per inner vertex.
  template <class Pull>
  void differentiate(const Tile& tile, Pull pull) {
    for (int order = 0; order < orders_; ++order) {
      diagrams_[order].pass_to_edges(formula_, pull);
    }
    for (int slot = 0; slot < Layout::slots(tile.size); ++slot) {
      const V reversed = orders_ == 2 ? diagrams_[1].by_argument(slot) : V{};
      gaps_[slot] = (diagrams_[0].by_argument(slot) - reversed) * formula_.coldness;
    }
  }

 private:
  void find_deaths(Workers workers) {
    if (orders_ == 2 && workers.count() == 1) {
      OrderedDiagram<Layout>::template find_deaths<2>(diagrams_);
    } else {
      workers.for_each(orders_, [&](int64_t order, int) {
        OrderedDiagram<Layout>::template find_deaths<1>(diagrams_ + order);
      });
    }
  }

  math::SeparationFormula<T> formula_;
  int orders_;
  Buffer<V> gaps_;
  OrderedDiagram<Layout> diagrams_[2];
};

}  // namespace toporeg::cpu::TOPOREG_ISA
