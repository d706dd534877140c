#include "cpu/tiles.h"

#include <algorithm>
#include <numeric>

namespace toporeg::cpu {

TileQueue::TileQueue(const Groups& groups, math::Share share, int lanes)
    : groups_(groups), share_(share), lanes_(lanes), by_size_(groups.count()) {
  std::iota(by_size_.begin(), by_size_.end(), 0);
  std::ranges::sort(by_size_, {}, [&](int group) { return std::pair(-groups.size(group), group); });
  for (int i = 0; i < groups.count(); ++i) {
    if (i == 0 || groups.size(by_size_[i]) != groups.size(by_size_[i - 1])) {
      size_starts_.push_back(i);
    }
  }
  size_starts_.push_back(groups.count());
}

TileQueue::~TileQueue() = default;

int TileQueue::largest_size() const {
  return groups_.size(by_size_[0]) + groups_.size(by_size_[1]);
}

int TileQueue::largest_stacked_size() const {
  const bool some_are_small = 2 * groups_.size(by_size_.back()) <= Tile::kMaxStackedSize;
  return some_are_small ? std::min(largest_size(), Tile::kMaxStackedSize) : 0;
}

bool TileQueue::next(Tile& tile) {
  const int64_t sizes = std::ssize(size_starts_) - 1;
  tile.pairs = 0;
  while (tile.pairs == 0) {
    if (first_ == first_end_) {
      if (block_ == sizes * sizes) return false;
      enter_block();
    }
    fill(tile, stacked_ ? lanes_ : 1);
  }
  tile.stacked = stacked_;
  tile.split = split_;
  tile.size = size_;
  return true;
}

void TileQueue::enter_block() {
  const int64_t sizes = std::ssize(size_starts_) - 1;
  first_ = size_starts_[block_ / sizes];
  first_end_ = size_starts_[block_ / sizes + 1];
  second_ = second_begin_ = size_starts_[block_ % sizes];
  second_end_ = size_starts_[block_ % sizes + 1];
  ++block_;
  split_ = groups_.size(by_size_[first_]);
  size_ = split_ + groups_.size(by_size_[second_]);
  // Stacking repays itself once the pairs hold about two vectors' worth of vertices.
  const int64_t pairs = int64_t{first_end_ - first_} * (second_end_ - second_) / 2;
  stacked_ = size_ <= Tile::kMaxStackedSize && 2 * pairs >= size_;
}

void TileQueue::fill(Tile& tile, int capacity) {
  for (; first_ < first_end_; ++first_, second_ = second_begin_) {
    const int first = by_size_[first_];
    for (; second_ < second_end_; ++second_) {
      const int second = by_size_[second_];
      if (second <= first) {
        second_begin_ = second_ + 1;  // Later first groups have higher numbers still.
      } else if (groups_.labels[first] != groups_.labels[second] && share_.takes(first, second)) {
        if (tile.pairs == capacity) return;
        tile.first[tile.pairs] = static_cast<uint16_t>(first);
        tile.second[tile.pairs++] = static_cast<uint16_t>(second);
      }
    }
  }
}

}  // namespace toporeg::cpu
