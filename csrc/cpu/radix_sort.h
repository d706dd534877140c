#pragma once

#include <algorithm>
#include <numeric>

#include "math/lanes.h"

namespace toporeg::cpu {

/// Sorts `count` items into `sorted` by `before`, which orders them by their `value` first: by its
/// top 32 bits in three counting passes, and by comparison where those are equal. `items` is
/// overwritten.
template <class Item, class Before>
void radix_sort(Item* items, int count, Item* sorted, const Before& before) {
  constexpr int kDigitBits = 11;
  constexpr int kDigits = 1 << kDigitBits;
  constexpr int kWorthCounting = 160;
  if (count < kWorthCounting) {
    std::sort(sorted, std::copy_n(items, count, sorted), before);
    return;
  }
  const auto key = [](const Item& item) {
    constexpr int kLowBits = 8 * sizeof(item.value) - 32;
    return static_cast<uint32_t>(math::ordinal(item.value) >> kLowBits) ^ 0x80000000;
  };
  int starts[3][kDigits] = {};
  for (int i = 0; i < count; ++i) {
    for (int pass = 0; pass < 3; ++pass) {
      ++starts[pass][(key(items[i]) >> pass * kDigitBits) % kDigits];
    }
  }
  for (int pass = 0; pass < 3; ++pass) {
    int* const next = starts[pass];
    std::exclusive_scan(next, next + kDigits, next, 0);
    const Item* const from = pass == 1 ? sorted : items;
    Item* const to = pass == 1 ? items : sorted;
    for (int i = 0; i < count; ++i) {
      to[next[(key(from[i]) >> pass * kDigitBits) % kDigits]++] = from[i];
    }
  }
  for (int begin = 0, end = 1; end <= count; ++end) {
    if (end < count && key(sorted[end]) == key(sorted[begin])) continue;
    if (!std::is_sorted(sorted + begin, sorted + end, before)) {
      std::sort(sorted + begin, sorted + end, before);
    }
    begin = end;
  }
}

}  // namespace toporeg::cpu
