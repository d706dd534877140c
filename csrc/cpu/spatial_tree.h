// A k-d tree whose leaves are whole vectors of points.
#pragma once

#include "cpu/cuts.h"

namespace toporeg::cpu {

/// Scaled points in fewer channels. If two are a sum s apart here, they are truly at least
/// `factor` · s − `margin` apart.
template <class T>
struct Sketch {
  Rows<const T> rows;
  T factor;
  T margin;
};

/// Points sorted so that neighbours in space lie together, at *places*. A *slot* is one vector's
/// worth of places; a few slots end in padding. Given a sketch, the tree sorts and holds that.
template <class T>
class SpatialTree {
 public:
  static constexpr int kPadding = -1;

  /// An inner node's first child follows it.
  struct Node {
    int second;  // Zero for a leaf.
    int axis;    // The first child's points lie at or below `pivot` along it, as a rule.
    T pivot;
    int begin;  // A leaf's places, without padding.
    int end;
    int least_vertex;
    T least_birth;
  };

  /// `points` are finite, and at least one. `births` may be null.
  SpatialTree(Rows<const T> points, const Sketch<T>& sketch, const T* births,
              const math::Ruler<T>& ruler, int lanes, Workers workers);
  ~SpatialTree();

  [[gnu::always_inline]] Rows<const T> points() const { return points_; }
  [[gnu::always_inline]] const math::Ruler<T>& ruler() const { return ruler_; }
  [[gnu::always_inline]] const Sketch<T>& sketch() const { return sketch_; }
  [[gnu::always_inline]] bool is_sketched() const { return sketch_.rows.data != nullptr; }
  [[gnu::always_inline]] int channels() const { return static_cast<int>(held_.width); }
  [[gnu::always_inline]] int places() const { return places_; }
  [[gnu::always_inline]] int node_count() const { return node_count_; }
  [[gnu::always_inline]] const Node& node(int index) const { return nodes_[index]; }

  /// The row of `points` at each place, or `kPadding`.
  [[gnu::always_inline]] const int* vertices() const { return vertices_.data(); }
  [[gnu::always_inline]] const T* births() const { return births_.data(); }

  /// The scaled coordinates of the slot that starts at `place`: [channel, lane]. Padding repeats
  /// the first lane.
  [[gnu::always_inline]] const T* panel(int place) const { return &panels_[place * held_.width]; }

  /// A node's least scaled coordinates, and then its greatest.
  [[gnu::always_inline]] const T* box(int index) const { return &boxes_[2 * held_.width * index]; }

 private:
  SpatialTree(const Cuts<T>& cuts, Rows<const T> points, const Sketch<T>& sketch, const T* births,
              const math::Ruler<T>& ruler, Workers workers);
  void link(const Cuts<T>& cuts);
  void fill_leaf(int index, const T* births, int lanes);
  void join_children(int index);

  Rows<const T> points_;
  Sketch<T> sketch_;
  math::Ruler<T> ruler_;
  Rows<const T> held_;  // The points or their sketch,
  T scale_;             // and what they are multiplied by.
  int places_ = 0;
  int node_count_ = 0;
  Buffer<Node> nodes_;
  Buffer<int> vertices_;
  Buffer<T> births_;
  Buffer<T> panels_;
  Buffer<T> boxes_;
};

}  // namespace toporeg::cpu
