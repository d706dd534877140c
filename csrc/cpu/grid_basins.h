#pragma once

#include <bit>
#include <utility>

#include "cpu/basins.h"
#include "cpu/kernels.h"

namespace toporeg::cpu {

/// Calls `body(begin, end)` for parts of [0, size) that fit in the cache.
template <class Body>
void for_each_part(int size, Workers workers, const Body& body) {
  constexpr int kPart = 16 * kPlaneStep;
  workers.worth(size).evenly().for_each(math::divide_up(size, kPart), [&](int64_t part, int) {
    const auto begin = static_cast<int>(part * kPart);
    body(begin, std::min(begin + kPart, size));
  });
}

/// The basins of one field on a grid, found only where a saddle asks for them. No value is NaN.
template <class T>
class GridBasins {
 public:
  GridBasins(const Stencil& stencil, const T* values, const Kernels<T>& kernels, Workers workers)
      : stencil_(stencil),
        planes_(int64_t{3 + stencil.planes + stencil.neighbours} * stencil.words),
        directions_(int64_t{stencil.words} * kWordBits),
        descent_(descend(values, kernels, workers)),
        basins_(values, count_minima(), count_crossings()),
        known_basins_(is_line() ? 0 : stencil.size) {
    for_each_vertex(descent_.minima, [&](int vertex) {
      const int basin = basins_.add_minimum(vertex);
      if (!is_line()) known_basins_[vertex] = basin;
    });
    if (is_line()) {
      int passed = 0;
      for_each_vertex(descent_.saddles, [&](int saddle) {
        basins_.add_edge(saddle, passed, passed + 1);
        ++passed;
      });
      return;
    }
    for_each_vertex(descent_.saddles, [&](int saddle) {
      const int first = below(saddle);
      for_each_bit(crossings_at(saddle), [&](int neighbour) {
        saddles_[waiting_] = saddle;
        walkers_[int64_t{2} * waiting_] = first;
        walkers_[2 * waiting_ + 1] = saddle + stencil.offsets[neighbour];
        if (++waiting_ == kBatch) add_waiting_edges();
      });
    });
    add_waiting_edges();
  }

  std::span<const Minimum> minima() {
    return is_line() ? basins_.merge_along_line() : basins_.merge();
  }

 private:
  static constexpr int kBatch = 256;
  static constexpr int kSpacing = 32;

  bool is_line() const { return stencil_.neighbours == 2; }

  Descent descend(const T* values, const Kernels<T>& kernels, Workers workers) const {
    const Rows<Word> planes{planes_.data(), 0, stencil_.words};
    const Descent descent{{planes[1], stencil_.planes, planes.width},
                          planes[stencil_.planes + 1],
                          planes[stencil_.planes + 2],
                          {planes[stencil_.planes + 3], stencil_.neighbours, planes.width},
                          directions_.data()};
    const int padded = stencil_.words * kWordBits;
    for_each_part(padded, workers, [&](int begin, int end) {
      kernels.compare(stencil_, values, descent.falls, begin, end);
    });
    for_each_part(padded, workers,
                  [&](int begin, int end) { kernels.descend(stencil_, descent, begin, end); });
    return descent;
  }

  template <class Visit>
  static void for_each_bit(Word bits, const Visit& visit) {
    for (; bits != 0; bits &= bits - 1) visit(std::countr_zero(bits));
  }

  template <class Visit>
  void for_each_vertex(const Word* plane, const Visit& visit) const {
    for (int word = 0; word < stencil_.words; ++word) {
      for_each_bit(plane[word], [&](int bit) { visit(word * kWordBits + bit); });
    }
  }

  Word crossings_at(unsigned saddle) const {
    Word bits = 0;
    for (int i = stencil_.neighbours - 1; i >= 0; --i) {
      bits = 2 * bits + (descent_.crossings[i][saddle / kWordBits] >> saddle % kWordBits & 1);
    }
    return bits;
  }

  int64_t count_minima() const {
    int64_t count = 0;
    for (const Word word : std::span(descent_.minima, stencil_.words)) {
      if (word != 0) count += std::popcount(word);
    }
    return count;
  }

  int64_t count_crossings() const {
    int64_t count = 0;
    for (int word = 0; word < stencil_.words; ++word) {
      if (descent_.saddles[word] == 0) continue;
      for (int i = 0; i < stencil_.neighbours; ++i) {
        count += std::popcount(descent_.crossings[i][word]);
      }
    }
    return count;
  }

  int below(int vertex) const { return vertex + stencil_.offsets[descent_.direction(vertex)]; }

  /// The first steps of all walkers are taken in turns, so that none waits for memory or a branch.
  void add_waiting_edges() {
    int walking[2 * kBatch];
    int count = 2 * waiting_;
    std::iota(walking, walking + count, 0);
    for (int turn = 0; turn < kSpacing && count > 0; ++turn) {
      int left = 0;
      for (const int walker : std::span(walking, count)) {
        const int vertex = std::exchange(walkers_[walker], below(walkers_[walker]));
        walking[left] = walker;
        left += static_cast<int>(walkers_[walker] != vertex);
      }
      count = left;
    }
    for (const int walker : std::span(walking, count)) finish(walkers_[walker]);
    for (int64_t i = 0; i < waiting_; ++i) {
      basins_.add_edge(saddles_[i], known_basins_[walkers_[2 * i]],
                       known_basins_[walkers_[2 * i + 1]]);
    }
    waiting_ = 0;
  }

  /// Leaves the basin of `start` there and at intervals along its path, where later paths end.
  void finish(int start) {
    int end = start;
    int steps = 0;
    for (; descent_.direction(end) != Descent::kArrived; ++steps) end = below(end);
    for (int vertex = start; steps > 0; steps -= kSpacing) {
      const int passed = vertex;
      for (int step = 0; step < kSpacing && steps > kSpacing; ++step) vertex = below(vertex);
      descent_.direction(passed) = Descent::kArrived;
      known_basins_[passed] = known_basins_[end];
    }
  }

  const Stencil& stencil_;
  Buffer<Word> planes_;
  Buffer<uint8_t> directions_;
  Descent descent_;
  Basins<T> basins_;
  Buffer<int> known_basins_;

  // Edges that wait for the basins of their ends.
  int waiting_ = 0;
  int saddles_[kBatch];
  int walkers_[2 * kBatch];
};

}  // namespace toporeg::cpu
