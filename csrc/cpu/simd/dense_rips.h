// The diagram of a small cloud: a matrix of all edges, and Prim's algorithm on it.
#pragma once

#include "cpu/simd/distances.h"
#include "cpu/simd/prim.h"

namespace toporeg::cpu::TOPOREG_ISA {

/// As `measure_blocks` on one cloud, with lengths from a precomputed matrix.
template <class T, class Store>
TOPOREG_INLINE void read_blocks(Rows<const T> distances, Workers workers, Store store) {
  const int slots = Spread<T>::slots(static_cast<int>(distances.count));
  workers.for_each(slots, [&](int64_t task, int) {
    const int other = slots - 1 - static_cast<int>(task);
    for (int slot = 0; slot <= other; ++slot) {
      Vec<T> block[kLanes<T>];
      Vec<T> mirrored[kLanes<T>];
      load_block(distances, other * kLanes<T>, slot * kLanes<T>, distances.count, block);
      load_block(distances, slot * kLanes<T>, other * kLanes<T>, distances.count, mirrored);
      transpose<kLanes<T>>(mirrored);
      for (int j = 0; j < kLanes<T>; ++j) {
        block[j] = math::precomputed_length(block[j], mirrored[j]);
      }
      store(slot, other, block);
    }
  });
}

template <class T>
void fill_edges(const RipsCloud<T>& cloud, const Vec<T>* births, Matrix<Vec<T>> edges,
                Workers workers) {
  using V = Vec<T>;
  const auto store = [&](int slot, int other, V* block) __attribute__((always_inline)) {
    if (cloud.weights != nullptr) {
      for (int j = 0; j < kLanes<T>; ++j) {
        const V birth = splat<V>(Spread<T>::member(births[other], j));
        block[j] = math::edge_value(cloud.filtration, births[slot], birth, block[j]);
      }
    }
    store_symmetric<Spread<T>>(edges, slot, other, block);
  };
  if (cloud.ruler.metric == Metric::kPrecomputed) {
    read_blocks(cloud.points, workers, store);
  } else {
    const ScaledPoints<T> points(cloud.points, cloud.ruler.scale);
    measure_blocks(*points, *points, cloud.ruler, workers, [&](int slot, int other, V* block) {
      sums_to_lengths(cloud.ruler, block);
      store(slot, other, block);
    });
  }
}

template <class T>
void dense_rips(const RipsCloud<T>& cloud, Workers workers) {
  using V = Vec<T>;
  const auto count = static_cast<int>(cloud.points.count);
  const int slots = Spread<T>::slots(count);
  const Buffer<V> births(slots);
  for (int slot = 0; slot < slots; ++slot) {
    const int first = slot * kLanes<T>;
    births[slot] =
        cloud.weights == nullptr ? V{} : load_up_to(cloud.weights + first, count - first);
  }
  const auto birth = [&](int64_t vertex) { return scalars(births.data())[vertex]; };
  const int64_t stride = Matrix<V>::stride_for(slots);
  const Buffer<V> memory(stride * slots * kLanes<T>);
  const Matrix<V> edges{memory.data(), stride};
  fill_edges(cloud, births.data(), edges, workers);

  const Buffer<math::Edge<V>> frontier(slots);
  const ElderMemory<T> elder_memory(count);
  const math::ElderRule<T> rule = elder_memory.rule(count, 0);
  Prim<Spread<T>> prim(count, slots, frontier.data());
  rule.enter(0, 0, birth(0), {});
  for (int place = 1; place < count; ++place) {
    prim.offer([row = edges[prim.newest()]](int slot) { return row[slot]; });
    const math::Edge<T> edge = prim.join();
    rule.enter(place, static_cast<int>(prim.newest()), birth(prim.newest()), edge);
  }

  math::ElderRule<T>::template apply<1>(&rule);
  for (int vertex = 0; vertex < count; ++vertex) {
    const Pairing<T> slot = cloud.pairing.from(vertex);
    rule.killer(vertex).write(slot.deaths, slot.killers);
  }
}

}  // namespace toporeg::cpu::TOPOREG_ISA
