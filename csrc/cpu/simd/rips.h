// The 0-dimensional diagram of one cloud, in memory proportional to the cloud.
#pragma once

#include "cpu/simd/points.h"
#include "cpu/simd/prim.h"

namespace toporeg::cpu::TOPOREG_ISA {

/// The distances from `vertex` to the slots from `slot` on, `Count` at a time to fill the
/// pipelines.
template <int Count = 8, class V>
TOPOREG_INLINE void measure_row(const Points<V>& points, unsigned vertex, int slot, V* lengths) {
  using Layout = Spread<ScalarOf<V>>;
  const V* const pivots = points.panels[vertex / kLanes<V>];
  for (; slot + Count <= Layout::slots(points.count); slot += Count) {
    V squares[Count] = {};
    for (int channel = 0; channel < points.channels; ++channel) {
      const auto pivot = Layout::member(pivots[channel], vertex % kLanes<V>);
#pragma GCC unroll 8
      for (int i = 0; i < Count; ++i) {
        const V difference = points.panels[slot + i][channel] - pivot;
        squares[i] += difference * difference;
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < Count; ++i) lengths[slot + i] = math::root(squares[i]);
  }
  if constexpr (Count > 1) measure_row<Count / 2>(points, vertex, slot, lengths);
}

template <class T>
void rips(const RipsCloud<T>& cloud) {
  using V = Vec<T>;
  const auto count = static_cast<int>(cloud.points.count);
  const int slots = Spread<T>::slots(count);
  const ScaledPoints<T> points(cloud.points, cloud.scale);
  const T unscale = 1 / cloud.scale;
  const Buffer<V> births(slots);
  for (int slot = 0; slot < slots; ++slot) {
    const int first = slot * kLanes<T>;
    births[slot] =
        cloud.weights == nullptr ? V{} : load_up_to(cloud.weights + first, count - first);
  }
  const auto birth = [&](int64_t vertex) { return scalars(births.data())[vertex]; };

  const Buffer<V> lengths(slots);
  const Buffer<math::Edge<V>> frontier(slots);
  const ElderMemory<T> elder_memory(count);
  const math::ElderRule<T> rule = elder_memory.rule(count, 0);
  Prim<Spread<T>> prim(count, slots, frontier.data());
  rule.enter(0, 0, birth(0), {});
  for (int place = 1; place < count; ++place) {
    const auto newest = static_cast<unsigned>(prim.newest());
    const V newest_birth = splat<V>(birth(newest));
    measure_row(*points, newest, 0, lengths.data());
    prim.offer([&](int slot) {
      const V length = lengths[slot] * unscale;
      return cloud.weights == nullptr ? length
                                      : math::edge_value(newest_birth, births[slot], length);
    });
    const math::Edge<T> edge = prim.join();
    rule.enter(place, static_cast<int>(prim.newest()), birth(prim.newest()), edge);
  }

  math::ElderRule<T>::template apply<1>(&rule);
  for (int64_t vertex = 0; vertex < count; ++vertex) {
    rule.killer(static_cast<int>(vertex)).write(cloud.deaths + vertex, cloud.killers + 2 * vertex);
  }
}

}  // namespace toporeg::cpu::TOPOREG_ISA
