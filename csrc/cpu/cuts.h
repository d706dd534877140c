// Sorts points into the leaves of a k-d tree.
#pragma once

#include <atomic>

#include "cpu/buffer.h"
#include "cpu/workers.h"
#include "views.h"

namespace toporeg::cpu {

/// A run of `order()` is cut in two, and each part again, until the parts fit in a leaf.
template <class T>
class Cuts {
 public:
  static constexpr int kLeaf = -1;
  static constexpr int kMaxDepth = 96;

  /// Cuts a run at `middle`. The points before it lie at or below `pivot` along `axis`, as a rule.
  struct Cut {
    int middle;
    int axis;
    T pivot;
    int parts[2];  // The cuts of the two parts, or `kLeaf`.
  };

  /// Most leaves get a multiple of `lanes` points.
  Cuts(Rows<const T> points, int lanes, Workers workers);

  Rows<const T> points() const { return points_; }
  int lanes() const { return lanes_; }
  const int* order() const { return order_.data(); }
  int root() const { return root_; }
  const Cut& operator[](int index) const { return cuts_[index]; }
  int count() const { return count_; }

  /// The points and the padding that fills each leaf's last vector.
  int places() const { return places_; }

 private:
  struct Run {
    int begin;
    int end;
    int depth;
    int* cut;  // Where its cut is to be named.
  };

  /// Returns how many `parts` it has written: none for a leaf, or two.
  int divide(const Run& run, Run* parts);
  void divide_fully(const Run& run);
  Cut widest_axis(const Run& run, int step) const;
  int split_at_pivot(const Run& run, const Cut& cut);
  void split_at_median(const Run& run, Cut& cut);
  void split_by_rank(const Run& run, Cut& cut);

  Rows<const T> points_;
  int lanes_;
  int leaf_size_;
  Buffer<int> order_;
  Buffer<int> spare_;
  Buffer<Cut> cuts_;
  int root_ = kLeaf;
  std::atomic<int> count_ = 0;
  std::atomic<int> places_;
};

}  // namespace toporeg::cpu
