// The channels that each group brings to its pairs.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "cpu/groups.h"

namespace toporeg::cpu {

class ChannelSets {
 public:
  /// Empty sets for `groups` groups, each of at most `most` out of `channels` channels.
  ChannelSets(int groups, int64_t channels, int64_t most);
  ChannelSets(const ChannelSets&) = delete;
  ChannelSets& operator=(const ChannelSets&) = delete;
  ~ChannelSets();

  /// Gives each group the row of its label in `table`, [classes, width], whose entries may repeat.
  /// Throws std::invalid_argument if a label or an entry is out of range.
  void take_from_table(const Groups& groups, const int64_t* table, int64_t classes, int64_t width);

  /// Gives `group` its channels of highest score; ties go to the lower index. `scratch` and
  /// `candidates` are as long as `scores`. Different groups may be given theirs concurrently.
  void take_highest(int group, const double* scores, double* scratch, int* candidates);

  /// The largest size of a union.
  int widest_union() const;

  /// Once all groups have their channels: gives each channel that some group has a column.
  void number_columns();

  /// The channel of each column, in rising order.
  std::span<const int> used() const;

  /// Writes the columns of the union of two groups' channels to `out`, which has room for
  /// `widest_union() + 1`, and returns their number.
  int unite(int first, int second, int* out) const;

 private:
  bool holds(int group, int channel) const;
  void insert(int group, int channel);

  int channels_;
  int most_;
  int64_t words_;
  std::vector<int> used_;
  std::vector<int> sizes_;
  std::vector<int> members_;
  std::vector<int> columns_;  // Of `members_`.
  std::vector<uint64_t> bits_;
};

}  // namespace toporeg::cpu
