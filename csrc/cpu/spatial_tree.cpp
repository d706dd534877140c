#include "cpu/spatial_tree.h"

#include <algorithm>

namespace toporeg::cpu {

template <class T>
SpatialTree<T>::SpatialTree(Rows<const T> points, const Sketch<T>& sketch, const T* births,
                            const math::Ruler<T>& ruler, int lanes, Workers workers)
    : SpatialTree(Cuts<T>(sketch.rows.data == nullptr ? points : sketch.rows, lanes, workers),
                  points, sketch, births, ruler, workers) {}

template <class T>
SpatialTree<T>::~SpatialTree() = default;

template <class T>
SpatialTree<T>::SpatialTree(const Cuts<T>& cuts, Rows<const T> points, const Sketch<T>& sketch,
                            const T* births, const math::Ruler<T>& ruler, Workers workers)
    : points_(points),
      sketch_(sketch),
      ruler_(ruler),
      held_(cuts.points()),
      scale_(is_sketched() ? 1 : ruler.scale),
      nodes_(2 * cuts.count() + 1),
      vertices_(cuts.places()),
      births_(cuts.places()),
      panels_(cuts.places() * held_.width),
      boxes_((2 * cuts.count() + 1) * 2 * held_.width) {
  link(cuts);
  constexpr int kRun = 32;
  workers.for_each(math::divide_up(node_count_, kRun), [&](int64_t task, int) {
    const auto first = static_cast<int>(task * kRun);
    for (int index = first; index < std::min(first + kRun, node_count_); ++index) {
      if (nodes_[index].second == 0) fill_leaf(index, births, cuts.lanes());
    }
  });
  for (int index = node_count_ - 1; index >= 0; --index) {
    if (nodes_[index].second != 0) join_children(index);
  }
}

/// Numbers the nodes depth first, and gives the leaves their places.
template <class T>
void SpatialTree<T>::link(const Cuts<T>& cuts) {
  struct Part {
    int begin;
    int end;
    int cut;
    int* index;
  };
  int unused = 0;
  Part stack[Cuts<T>::kMaxDepth + 2];
  stack[0] = {0, static_cast<int>(points_.count), cuts.root(), &unused};
  for (int height = 1; height > 0;) {
    const Part part = stack[--height];
    *part.index = node_count_;
    Node& node = nodes_[node_count_++] = {};
    if (part.cut == Cuts<T>::kLeaf) {
      node.begin = places_;
      node.end = places_ + part.end - part.begin;
      places_ = math::divide_up(node.end, cuts.lanes()) * cuts.lanes();
      std::copy(cuts.order() + part.begin, cuts.order() + part.end, &vertices_[node.begin]);
      std::fill(vertices_.data() + node.end, vertices_.data() + places_, kPadding);
      continue;
    }
    const auto& cut = cuts[part.cut];
    node.axis = cut.axis;
    node.pivot = cut.pivot * scale_;
    stack[height++] = {cut.middle, part.end, cut.parts[1], &node.second};
    stack[height++] = {part.begin, cut.middle, cut.parts[0], &unused};
  }
}

template <class T>
void SpatialTree<T>::fill_leaf(int index, const T* births, int lanes) {
  Node& leaf = nodes_[index];
  const int64_t channels = held_.width;
  const T scale = scale_;
  T* const low = &boxes_[2 * channels * index];
  T* const high = low + channels;
  std::fill_n(low, channels, math::kInfinity<T>);
  std::fill_n(high, channels, -math::kInfinity<T>);
  leaf.least_vertex = math::kLargest<int>;
  leaf.least_birth = math::kInfinity<T>;
  for (int first = leaf.begin; first < leaf.end; first += lanes) {
    for (int lane = 0; lane < lanes; ++lane) {
      const int vertex = vertices_[first + lane < leaf.end ? first + lane : first];
      const T birth = births_[first + lane] = births == nullptr ? 0 : births[vertex];
      leaf.least_vertex = std::min(leaf.least_vertex, vertex);
      leaf.least_birth = std::min(leaf.least_birth, birth);
      const T* const point = held_[vertex];
      T* const column = &panels_[first * channels + lane];
#pragma GCC unroll 1
      for (int64_t c = 0; c < channels; ++c) {
        const T value = column[c * lanes] = point[c] * scale;
        low[c] = math::lesser(low[c], value);
        high[c] = math::greater(high[c], value);
      }
    }
  }
}

template <class T>
void SpatialTree<T>::join_children(int index) {
  Node& node = nodes_[index];
  const Node& first = nodes_[index + 1];
  const Node& second = nodes_[node.second];
  node.least_vertex = std::min(first.least_vertex, second.least_vertex);
  node.least_birth = std::min(first.least_birth, second.least_birth);
  const int64_t channels = held_.width;
  T* const own = &boxes_[2 * channels * index];
  const T* const a = box(index + 1);
  const T* const b = box(node.second);
  for (int64_t c = 0; c < channels; ++c) {
    own[c] = math::lesser(a[c], b[c]);
    own[channels + c] = math::greater(a[channels + c], b[channels + c]);
  }
}

template class SpatialTree<float>;
template class SpatialTree<double>;

}  // namespace toporeg::cpu
