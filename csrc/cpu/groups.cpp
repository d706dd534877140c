#include "cpu/groups.h"

#include <numeric>
#include <unordered_map>

#include "cpu/error.h"

namespace toporeg::cpu {
namespace {

constexpr int kIgnored = -1;

/// Sums over a set of groups, from which follow the sums over its pairs.
struct Moments {
  int64_t groups = 0;
  int64_t rows = 0;
  int64_t squares = 0;

  void add(int64_t size) {
    groups += 1;
    rows += size;
    squares += size * size;
  }
};

void count_pairs(Groups& groups, const std::vector<int>& class_of_group, size_t classes) {
  Moments earlier;
  std::vector<Moments> earlier_in_class(classes);
  for (int group = 0; group < groups.count(); ++group) {
    const int64_t size = groups.size(group);
    Moments& same = earlier_in_class[class_of_group[group]];
    const int64_t partners = earlier.groups - same.groups;
    const int64_t rows = earlier.rows - same.rows;
    groups.pairs += partners;
    groups.pair_rows += partners * size + rows;
    groups.pair_work += partners * size * size + 2 * size * rows + earlier.squares - same.squares;
    earlier.add(size);
    same.add(size);
  }
}

void sort_rows(Groups& groups, const std::vector<int>& group_of_row) {
  groups.starts.assign(groups.count() + 1, 0);
  for (const int group : group_of_row) {
    if (group != kIgnored) ++groups.starts[group + 1];
  }
  std::partial_sum(groups.starts.begin(), groups.starts.end(), groups.starts.begin());
  groups.rows.resize(groups.starts.back());
  std::vector<int> next = groups.starts;
  for (int row = 0; row < std::ssize(group_of_row); ++row) {
    if (group_of_row[row] != kIgnored) groups.rows[next[group_of_row[row]]++] = row;
  }
}

}  // namespace

Groups group_rows(std::span<const int64_t> labels, int64_t ignore_index, int64_t sub_batch_size) {
  Groups groups;
  std::unordered_map<int64_t, int> classes;
  std::vector<int> class_of_group;
  std::vector<int> group_of_row(labels.size(), kIgnored);
  int64_t run_end = 0;
  for (int64_t row = 0; row < std::ssize(labels); ++row) {
    const int64_t label = labels[row];
    if (label == ignore_index) continue;
    if (row < run_end) {
      require(label == groups.labels.back(), "labels must be the same within each run of ",
              "sub_batch_size=", sub_batch_size, " rows, but row ", row, " has label ", label,
              " in a run of label ", groups.labels.back(),
              "; use SubBatchSampler, or leave sub_batch_size out to group by label");
      group_of_row[row] = groups.count() - 1;
      continue;
    }
    const auto [entry, is_new] = classes.try_emplace(label, static_cast<int>(classes.size()));
    if (is_new || sub_batch_size > 0) {
      groups.labels.push_back(label);
      class_of_group.push_back(entry->second);
    }
    group_of_row[row] = sub_batch_size > 0 ? groups.count() - 1 : entry->second;
    if (sub_batch_size > 0) run_end = row - row % sub_batch_size + sub_batch_size;
  }
  sort_rows(groups, group_of_row);
  count_pairs(groups, class_of_group, classes.size());
  return groups;
}

}  // namespace toporeg::cpu
