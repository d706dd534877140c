#include "cpu/sparse_rips.h"

#include <numeric>

#include "cpu/boruvka.h"
#include "cpu/disjoint_sets.h"
#include "cpu/radix_sort.h"
#include "cpu/sketch.h"
#include "math/edge.h"

namespace toporeg::cpu {
namespace {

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
  radix_sort(edges.data(), count, sorted.data(),
             [&](const auto& a, const auto& b) { return a.before(b, tree.vertices()); });
  apply_elder_rule<T>(tree, {sorted.data(), static_cast<size_t>(count)}, cloud);
}

template void sparse_rips(const RipsCloud<float>&, const CloudKernels<float>&, Workers);
template void sparse_rips(const RipsCloud<double>&, const CloudKernels<double>&, Workers);

}  // namespace toporeg::cpu
