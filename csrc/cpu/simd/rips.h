// The 0-dimensional diagram of one cloud, in memory proportional to the cloud.
#pragma once

#include "cpu/simd/points.h"
#include "cpu/simd/prim.h"

namespace toporeg::cpu::TOPOREG_ISA {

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

  const Buffer<math::Edge<V>> frontier(slots);
  const ElderMemory<T> elder_memory(count);
  const math::ElderRule<T> rule = elder_memory.rule(count, 0);
  Prim<Spread<T>> prim(count, slots, frontier.data());
  rule.enter(0, 0, birth(0), {});
  for (int place = 1; place < count; ++place) {
    const auto newest = static_cast<unsigned>(prim.newest());
    const V* const pivots = points->panels[newest / kLanes<T>];
    const V newest_birth = splat<V>(birth(newest));
    prim.offer([&](int slot) {
      V length;
      block_distances<Spread<T>, 1>(points->panels[slot], pivots, newest % kLanes<T>,
                                    points->channels, &length);
      length *= unscale;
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
