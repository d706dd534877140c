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

  Prim<Spread<T>> prim(count);
  prim.start(count);
  for (int place = 1; place < count; ++place) {
    const auto newest = static_cast<unsigned>(prim.newest());
    const V* const pivots = points->panels[newest / kLanes<T>];
    const V newest_birth = splat<V>(birth(newest));
    prim.grow(place, [&](int slot) {
      V length;
      block_distances<Spread<T>, 1>(points->panels[slot], pivots, newest % kLanes<T>,
                                    points->channels, &length);
      length *= unscale;
      return cloud.weights == nullptr ? length
                                      : math::edge_value(newest_birth, births[slot], length);
    });
  }

  const auto kill = [&](int64_t vertex, T death, int64_t u, int64_t v) {
    cloud.deaths[vertex] = death;
    cloud.killers[2 * vertex] = u;
    cloud.killers[2 * vertex + 1] = v;
  };
  const Buffer<math::Component<T>> stack(count);
  const int survivor = math::apply_elder_rule(
      count, stack.data(), [&](int place) { return prim.step(place, 0); }, birth,
      [](int vertex) { return vertex; },
      [&](int vertex, math::Edge<T> edge) {
        kill(vertex, edge.value, edge.lower_end(), edge.higher_end());
      });
  kill(survivor, kInfinity<T>, -1, -1);
}

}  // namespace toporeg::cpu::TOPOREG_ISA
