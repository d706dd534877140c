#include "cpu/cuts.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace toporeg::cpu {
namespace {

/// A run up to this long is cut at a multiple of the lanes, so that only its last leaf is padded.
constexpr int kMaxRanked = 96;

/// An axis is chosen from about this many points of a run.
constexpr int kSample = 24;

/// The more channels, the less a box rules out, and the more its test costs.
int leaf_size_for(int64_t channels, int lanes) {
  return static_cast<int>(std::clamp<int64_t>(4 * channels, 32, 256) / lanes * lanes);
}

}  // namespace

template <class T>
Cuts<T>::Cuts(Rows<const T> points, int lanes, Workers workers)
    : points_(points),
      lanes_(lanes),
      leaf_size_(leaf_size_for(points.width, lanes)),
      order_(points.count),
      spare_(points.count),
      cuts_(points.count),
      places_(static_cast<int>(points.count)) {
  std::iota(order_.data(), order_.data() + points.count, 0);
  std::vector<Run> runs{{0, static_cast<int>(points.count), 0, &root_}};
  while (workers.count() > 1 && !runs.empty() && std::ssize(runs) < 8 * workers.count()) {
    std::vector<Run> parts(2 * runs.size());
    workers.for_each(std::ssize(runs), [&](int64_t i, int) { divide(runs[i], &parts[2 * i]); });
    std::erase_if(parts, [](const Run& part) { return part.cut == nullptr; });
    runs = std::move(parts);
  }
  workers.for_each(std::ssize(runs), [&](int64_t i, int) { divide_fully(runs[i]); });
}

template <class T>
void Cuts<T>::divide_fully(const Run& run) {
  Run stack[kMaxDepth + 2];
  stack[0] = run;
  for (int height = 1; height > 0;) {
    const Run top = stack[--height];
    height += divide(top, stack + height);
  }
}

template <class T>
int Cuts<T>::divide(const Run& run, Run* parts) {
  const int size = run.end - run.begin;
  *run.cut = kLeaf;
  if (size <= leaf_size_) {
    if (size % lanes_ != 0) places_ += lanes_ - size % lanes_;
    return 0;
  }
  Cut cut = widest_axis(run, std::max(size / kSample, 1));
  if (size <= kMaxRanked) {
    split_by_rank(run, cut);
  } else {
    if (cut.axis < 0) cut = widest_axis(run, 1);
    cut.middle = cut.axis >= 0 && run.depth < kMaxDepth - 32 ? split_at_pivot(run, cut) : run.end;
    if (cut.middle == run.begin || cut.middle == run.end) split_at_median(run, cut);
  }
  *run.cut = count_++;
  Cut& kept = cuts_[*run.cut] = cut;
  parts[0] = {cut.middle, run.end, run.depth + 1, &kept.parts[1]};
  parts[1] = {run.begin, cut.middle, run.depth + 1, &kept.parts[0]};
  return 2;
}

/// The axis along which every `step`-th point spreads most, or −1 if they are alike. The pivot is
/// the middle of their range, which tends to lie between clusters.
template <class T>
auto Cuts<T>::widest_axis(const Run& run, int step) const -> Cut {
  Cut best{0, -1, 0, {}};
  T widest = 0;
  for (int axis = 0; axis < points_.width; ++axis) {
    T low = math::kInfinity<T>;
    T high = -math::kInfinity<T>;
    for (int i = run.begin; i < run.end; i += step) {
      low = std::min(low, points_[order_[i]][axis]);
      high = std::max(high, points_[order_[i]][axis]);
    }
    if (high - low > widest) {
      widest = high - low;
      best = {0, axis, low / 2 + high / 2, {}};
    }
  }
  return best;
}

/// Keeps the order within both parts, so that equal points stay sorted by index.
template <class T>
int Cuts<T>::split_at_pivot(const Run& run, const Cut& cut) {
  const Rows<const T> column{points_.data + cut.axis, points_.count, points_.width};
  const T pivot = cut.pivot;
  int* low = &order_[run.begin];
  int* high = &spare_[run.begin];
  for (const int *next = low, *end = &order_[run.end]; next != end; ++next) {
    const int vertex = *low = *high = *next;
    const int64_t is_low = *column[vertex] <= pivot;
    low += is_low;
    high += 1 - is_low;
  }
  std::copy(&spare_[run.begin], high, low);
  return static_cast<int>(low - order_.data());
}

/// Slower, but it bounds the depth and divides equal points.
template <class T>
void Cuts<T>::split_at_median(const Run& run, Cut& cut) {
  cut.axis = std::max(cut.axis, 0);
  cut.middle = run.begin + (run.end - run.begin) / 2 / lanes_ * lanes_;
  std::ranges::nth_element(
      &order_[run.begin], &order_[cut.middle], order_.data() + run.end, {},
      [&](int vertex) { return std::pair(points_[vertex][cut.axis], vertex); });
  cut.pivot = points_[order_[cut.middle]][cut.axis];
}

/// Sorts by counting the smaller keys, which has no branch and vectorises.
template <class T>
void Cuts<T>::split_by_rank(const Run& run, Cut& cut) {
  const int size = run.end - run.begin;
  int* const order = &order_[run.begin];
  cut.axis = std::max(cut.axis, 0);
  T values[kMaxRanked];
  int vertices[kMaxRanked];
  T low = math::kInfinity<T>;
  T high = -math::kInfinity<T>;
  for (int i = 0; i < size; ++i) {
    vertices[i] = order[i];
    values[i] = points_[order[i]][cut.axis] / 2;
    low = std::min(low, values[i]);
    high = std::max(high, values[i]);
  }
  // Eight bits of position are enough for a good tree, and seven more make the keys distinct.
  alignas(16) int16_t keys[kMaxRanked];
  std::fill_n(keys, kMaxRanked, math::kLargest<int16_t>);
  const T range = std::max(high - low, std::numeric_limits<T>::min());
  for (int i = 0; i < size; ++i) {
    keys[i] = static_cast<int16_t>(static_cast<int>((values[i] - low) / range * 255) << 7 | i);
  }
  const int padded = (size + 7) & ~7;
  alignas(16) int16_t ranks[kMaxRanked] = {};
  for (int first = 0; first < padded; first += 8) {
    using Eight [[gnu::vector_size(16)]] = int16_t;
    const Eight own = *reinterpret_cast<const Eight*>(keys + first);
    Eight below{};
    for (int j = 0; j < size; ++j) below -= keys[j] < own;
    *reinterpret_cast<Eight*>(ranks + first) = below;
  }
  for (int i = 0; i < size; ++i) order[ranks[i]] = vertices[i];
  const int leaves = math::divide_up(size, leaf_size_);
  cut.middle = run.begin + math::divide_up(size * (leaves / 2) / leaves, lanes_) * lanes_;
  cut.pivot = points_[order_[cut.middle - 1]][cut.axis];
}

template class Cuts<float>;
template class Cuts<double>;

}  // namespace toporeg::cpu
