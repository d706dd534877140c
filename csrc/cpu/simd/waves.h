// Runs the tiles of a batch on many threads, with the result of running them one after another.
//
// Tiles go in waves. The threads first solve a wave's tiles into separate outputs, which are then
// committed in the queue's order. So neither the number of threads nor the waves change a bit.
#pragma once

#include "cpu/buffer.h"
#include "cpu/kernels.h"
#include "cpu/simd/layout.h"
#include "cpu/tiles.h"

namespace toporeg::cpu::TOPOREG_ISA {

struct Job {
  Tile tile;
  int64_t output;  // Where the tile's output goes; the strategy decides what this counts.
  math::Terms<double> terms;
};

/// The place in `Groups::rows` of each vertex of a pair.
struct PairRows {
  int first_start;
  int second_start;
  int split;

  PairRows(const Groups& groups, const Tile& tile, int pair)
      : first_start(groups.starts[tile.first[pair]]),
        second_start(groups.starts[tile.second[pair]]),
        split(tile.split) {}

  int operator[](int vertex) const {
    return vertex + (vertex < split ? first_start : second_start - split);
  }
};

class Waves {
 public:
  Waves(const Groups& groups, math::Share share, int lanes, Workers workers)
      : queue_(groups, share, lanes),
        // Pairs that are too few to go round, or too large for each thread to hold one, are solved
        // one at a time by all threads together.
        within_(largest_size() > 2048 ||
                        (largest_size() >= 256 && groups.pairs < int64_t{4} * workers.count())
                    ? workers
                    : Workers(1)),
        across_(within_.count() > 1 ? Workers(1)
                                    : workers.worth(2 * groups.pair_work + 25 * groups.pair_rows)) {
  }

  int largest_size() const { return queue_.largest_size(); }
  int largest_stacked_size() const { return queue_.largest_stacked_size(); }

  /// How many tiles are solved at once.
  int threads() const { return across_.count(); }

  /// Returns the sum of all tiles' terms. A `Strategy` has
  ///   - `Scratch<Layout>(capacity, strategy)`, one thread's memory for pairs up to that size;
  ///   - `bool reserve(job)`, which sets `job.output` and says whether the wave can take more;
  ///   - `solve(job, scratch, workers)`, which returns the terms and may run concurrently;
  ///   - `commit(jobs, count, workers)`, which ends a wave.
  template <class T, template <class> class Strategy>
  math::Terms<double> run(Strategy<T>& strategy) {
    struct Scratch {
      typename Strategy<T>::template Scratch<Spread<T>> spread;
      typename Strategy<T>::template Scratch<Stacked<T>> stacked;

      Scratch(const Waves& waves, const Strategy<T>& strategy)
          : spread(waves.largest_size(), strategy),
            stacked(waves.largest_stacked_size(), strategy) {}
    };
    const int capacity = threads() == 1 ? 1 : kJobsPerThread * threads();
    const Buffer<Scratch> scratch(threads(), *this, strategy);
    const Buffer<Job> jobs(capacity);

    math::Terms<double> sums{};
    while (true) {
      int count = 0;
      while (count < capacity && queue_.next(jobs[count].tile)) {
        if (!strategy.reserve(jobs[count++])) break;
      }
      if (count == 0) return sums;
      across_.for_each(count, [&](int64_t index, int worker) {
        Job& job = jobs[index];
        const Workers workers = within_.worth(int64_t{job.tile.size} * job.tile.size);
        job.terms = job.tile.stacked ? strategy.solve(job, scratch[worker].stacked, workers)
                                     : strategy.solve(job, scratch[worker].spread, workers);
      });
      for (int index = 0; index < count; ++index) sums += jobs[index].terms;
      strategy.commit(jobs.data(), count, across_);
    }
  }

 private:
  static constexpr int kJobsPerThread = 512;

  TileQueue queue_;
  Workers within_;
  Workers across_;
};

}  // namespace toporeg::cpu::TOPOREG_ISA
