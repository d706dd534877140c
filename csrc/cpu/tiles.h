// Deals the pairs of groups into tiles, the units of work of the separation kernel.
#pragma once

#include <cstdint>
#include <vector>

#include "cpu/groups.h"
#include "math/separation.h"

namespace toporeg::cpu {

/// Pairs with the same two sizes. A `stacked` tile gives each of its pairs a vector lane; any other
/// holds one pair, whose vertices lie along the lanes.
struct Tile {
  static constexpr int kMaxPairs = 16;

  /// Small pairs would leave most lanes idle, while the cost of stacking grows with the cube of
  /// the size. The two meet about here.
  static constexpr int kMaxStackedSize = 16;

  bool stacked;
  int pairs;
  int split;  // The size of each first group.
  int size;   // The size of each pair.
  uint16_t first[kMaxPairs];
  uint16_t second[kMaxPairs];  // Appears in the batch after `first`.
};

/// Yields each of a share's pairs of groups with different labels once, large pairs first, in an
/// order that depends only on its arguments. It stores no list of pairs.
class TileQueue {
 public:
  TileQueue(const Groups& groups, math::Share share, int lanes);
  TileQueue(const TileQueue&) = delete;
  TileQueue& operator=(const TileQueue&) = delete;
  ~TileQueue();

  /// No pair has more vertices than this.
  int largest_size() const;

  /// No stacked pair has more vertices than this.
  int largest_stacked_size() const;

  /// Fills `tile` and returns true, or returns false once all pairs have been dealt.
  bool next(Tile& tile);

 private:
  void enter_block();
  void fill(Tile& tile, int capacity);

  const Groups& groups_;
  math::Share share_;
  int lanes_;
  std::vector<int> by_size_;      // Groups by falling size, then by number.
  std::vector<int> size_starts_;  // Where each distinct size starts in `by_size_`.

  // A block is all pairs of one first size and one second size.
  int64_t block_ = 0;
  int first_ = 0;
  int first_end_ = 0;
  int second_ = 0;
  int second_begin_ = 0;
  int second_end_ = 0;
  int split_ = 0;
  int size_ = 0;
  bool stacked_ = false;
};

}  // namespace toporeg::cpu
