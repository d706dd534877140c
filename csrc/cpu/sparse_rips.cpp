#include "cpu/sparse_rips.h"

#include <numeric>

#include "cpu/boruvka.h"
#include "cpu/sketch.h"
#include "math/edge.h"

namespace toporeg::cpu {
namespace {

/// Sorts `count` edges into `sorted`: by the top 32 bits of their values in three counting passes,
/// and by comparison where those are equal. `edges` is overwritten.
template <class T>
void sort_edges(TreeEdge<T>* edges, int count, const int* vertices, TreeEdge<T>* sorted) {
  constexpr int kDigitBits = 11;
  constexpr int kDigits = 1 << kDigitBits;
  const auto key = [](const TreeEdge<T>& edge) {
    return static_cast<uint32_t>(math::ordinal(edge.value) >> (8 * sizeof(T) - 32)) ^ 0x80000000;
  };
  int starts[3][kDigits] = {};
  for (int i = 0; i < count; ++i) {
    for (int pass = 0; pass < 3; ++pass) {
      ++starts[pass][(key(edges[i]) >> pass * kDigitBits) % kDigits];
    }
  }
  for (int pass = 0; pass < 3; ++pass) {
    int* const next = starts[pass];
    std::exclusive_scan(next, next + kDigits, next, 0);
    const TreeEdge<T>* const from = pass == 1 ? sorted : edges;
    TreeEdge<T>* const to = pass == 1 ? edges : sorted;
    for (int i = 0; i < count; ++i) {
      to[next[(key(from[i]) >> pass * kDigitBits) % kDigits]++] = from[i];
    }
  }
  for (int begin = 0, end = 1; end <= count; ++end) {
    if (end < count && key(sorted[end]) == key(sorted[begin])) continue;
    if (end - begin > 1) {
      std::sort(sorted + begin, sorted + end,
                [&](const auto& a, const auto& b) { return a.before(b, vertices); });
    }
    begin = end;
  }
}

/// Merges components along `edges`, in their order. The root of each is its eldest.
template <class T>
void apply_elder_rule(const SpatialTree<T>& tree, std::span<const TreeEdge<T>> edges,
                      const RipsCloud<T>& cloud) {
  const int* const vertices = tree.vertices();
  const Buffer<int> parents(tree.places());
  std::iota(parents.data(), parents.data() + tree.places(), 0);
  const auto write = [&](int place, T value, int u, int v) {
    const Pairing<T> slot = cloud.pairing.from(vertices[place]);
    math::write_killer(value, u, v, slot.deaths, slot.killers);
  };
  for (const TreeEdge<T>& edge : edges) {
    const int a = find_root(parents.data(), edge.from);
    const int b = find_root(parents.data(), edge.to);
    bool a_is_elder = vertices[a] < vertices[b];
    if (cloud.weights != nullptr && tree.births()[a] != tree.births()[b]) {
      a_is_elder = tree.births()[a] < tree.births()[b];
    }
    const int dying = a_is_elder ? b : a;
    parents[dying] = a + b - dying;
    write(dying, edge.value, vertices[edge.from], vertices[edge.to]);
  }
  write(find_root(parents.data(), 0), math::kInfinity<T>, 0, 0);
}

}  // namespace

template <class T>
void sparse_rips(const RipsCloud<T>& cloud, const CloudKernels<T>& kernels, Workers workers) {
  const Sketcher<T> sketcher(cloud.points, cloud.points, 1, cloud.ruler, kernels, workers);
  const SpatialTree<T> tree(cloud.points, sketcher.of_samples(), cloud.weights, cloud.ruler,
                            kernels.lanes, workers);
  const auto count = static_cast<int>(cloud.points.count - 1);
  const Buffer<TreeEdge<T>> edges(count);
  spanning_tree(tree, cloud.filtration, edges.data(), kernels, workers);
  const Buffer<TreeEdge<T>> sorted(count);
  sort_edges(edges.data(), count, tree.vertices(), sorted.data());
  apply_elder_rule<T>(tree, {sorted.data(), static_cast<size_t>(count)}, cloud);
}

template void sparse_rips(const RipsCloud<float>&, const CloudKernels<float>&, Workers);
template void sparse_rips(const RipsCloud<double>&, const CloudKernels<double>&, Workers);

}  // namespace toporeg::cpu
