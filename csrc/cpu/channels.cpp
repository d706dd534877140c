#include "cpu/channels.h"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <limits>

#include "cpu/error.h"

namespace toporeg::cpu {
namespace {

constexpr int kWordBits = 64;

/// May reorder `values`.
double kth_highest(double* values, int count, int k) {
  // For a few values, counting in vectors is faster than the mispredicted branches of a partition.
  constexpr int kFew = 32;
  if (count > kFew) {
    std::nth_element(values, values + k - 1, values + count, std::greater<>());
    return values[k - 1];
  }
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  double higher[kFew] = {};
  for (int other = 0; other < count; ++other) {
    for (int i = 0; i < count; ++i) higher[i] += values[other] > values[i] ? 1 : 0;
  }
  double kth = kInfinity;
  for (int i = 0; i < count; ++i) {
    kth = std::min(kth, std::array{kInfinity, values[i]}[static_cast<size_t>(higher[i] < k)]);
  }
  return kth;
}

/// A score that at least k channels reach and, usually, few more do: the k-th highest of the
/// maxima of 2k interleaved buckets. It takes one vectorised pass.
double entry_bar(const double* scores, int channels, int k, double* maxima) {
  const int buckets = static_cast<int>(std::min<int64_t>(int64_t{2} * k, channels));
  std::copy_n(scores, buckets, maxima);
  for (int start = buckets; start < channels; start += buckets) {
    const int count = std::min(buckets, channels - start);
    for (int i = 0; i < count; ++i) maxima[i] = std::max(maxima[i], scores[start + i]);
  }
  return kth_highest(maxima, buckets, k);
}

}  // namespace

ChannelSets::ChannelSets(int groups, int64_t channels, int64_t most)
    : channels_(static_cast<int>(channels)),
      most_(static_cast<int>(std::min(most, channels))),
      words_((channels + kWordBits - 1) / kWordBits),
      sizes_(groups),
      members_(static_cast<size_t>(groups) * most_),
      bits_(groups * words_) {}

ChannelSets::~ChannelSets() = default;

void ChannelSets::take_from_table(const Groups& groups, const int64_t* table, int64_t classes,
                                  int64_t width) {
  for (int group = 0; group < groups.count(); ++group) {
    const int64_t label = groups.labels[group];
    require(0 <= label && label < classes, "labels must index the ", classes,
            " rows of class_channels, but got label ", label);
    for (const int64_t channel : std::span(table + label * width, width)) {
      require(0 <= channel && channel < channels_, "class_channels must index the ", channels_,
              " channels of features, but row ", label, " holds ", channel);
      if (!holds(group, static_cast<int>(channel))) insert(group, static_cast<int>(channel));
    }
  }
}

void ChannelSets::take_highest(int group, const double* scores, double* scratch, int* candidates) {
  const double bar = entry_bar(scores, channels_, most_, scratch);
  int count = 0;
  for (int channel = 0; channel < channels_; ++channel) {
    candidates[count] = channel;
    count += static_cast<int>(scores[channel] >= bar);
  }
  for (int i = 0; i < count; ++i) scratch[i] = scores[candidates[i]];
  const double last = kth_highest(scratch, count, most_);
  auto ties =
      most_ - std::count_if(scratch, scratch + count, [=](double score) { return score > last; });
  for (const int channel : std::span(candidates, count)) {
    if (scores[channel] > last || (scores[channel] == last && ties-- > 0)) insert(group, channel);
  }
}

int ChannelSets::widest_union() const {
  return static_cast<int>(std::min<int64_t>(int64_t{2} * most_, channels_));
}

void ChannelSets::number_columns() {
  std::vector<uint64_t> anywhere(words_);
  for (auto group = bits_.begin(); group != bits_.end(); group += words_) {
    std::transform(group, group + words_, anywhere.begin(), anywhere.begin(), std::bit_or<>());
  }
  std::vector<int> column_of(channels_);
  used_.reserve(std::min<size_t>(members_.size(), channels_));
  for (int word = 0; word < words_; ++word) {
    for (uint64_t rest = anywhere[word]; rest != 0; rest &= rest - 1) {
      const int channel = word * kWordBits + std::countr_zero(rest);
      column_of[channel] = static_cast<int>(used_.size());
      used_.push_back(channel);
    }
  }
  columns_.resize(members_.size());
  std::ranges::transform(members_, columns_.begin(), [&](int member) { return column_of[member]; });
}

std::span<const int> ChannelSets::used() const { return used_; }

int ChannelSets::unite(int first, int second, int* out) const {
  int count = sizes_[first];
  std::copy_n(&columns_[static_cast<size_t>(first) * most_], count, out);
  const size_t begin = static_cast<size_t>(second) * most_;
  for (size_t i = begin, end = begin + sizes_[second]; i < end; ++i) {
    out[count] = columns_[i];
    count += static_cast<int>(!holds(first, members_[i]));
  }
  return count;
}

bool ChannelSets::holds(int group, int channel) const {
  const auto bit = static_cast<unsigned>(channel);
  return (bits_[group * words_ + bit / kWordBits] >> (bit % kWordBits) & 1) != 0;
}

void ChannelSets::insert(int group, int channel) {
  bits_[group * words_ + channel / kWordBits] |= uint64_t{1} << (channel % kWordBits);
  members_[static_cast<size_t>(group) * most_ + sizes_[group]++] = channel;
}

}  // namespace toporeg::cpu
