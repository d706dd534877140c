// The stage after the pairs: the totals, the gradient, and the report of bad input.
#pragma once

#include "cuda/pull_tiles.cuh"
#include "cuda/report.cuh"
#include "cuda/separation/work.cuh"
#include "cuda/teams.cuh"

namespace toporeg::cuda::separation {

template <class T>
TOPOREG_INLINE PullTiles<T> tiles_for(Rows<const T> features) {
  return {1, features.count, features.count, features.width};
}

template <bool AllChannels>
struct Finish {
  template <class T>
  __device__ static void run(const Work<T>& work, Crew crew) {
    const Summary<T>& summary = *work.summary;
    const bool faulty = summary.fault.kind() != Fault::kNothing;
    const bool spoilt =
        faulty || (summary.twice_pairs > 0 && summary.flawed + summary.overflowed > 0);
    if (crew.block == 0 && warp_in_block() == kMaxWarps - 1) write_totals(work, spoilt);
    if (work.results.gradient != nullptr) write_gradient(work, spoilt, crew);
    if (faulty && crew.leads()) report(work);
  }

 private:
  template <class T>
  __device__ static void write_totals(const Work<T>& work, bool spoilt) {
    const Summary<T>& summary = *work.summary;
    math::Terms<double> sums{spoilt ? math::kNaN<double> : 0, 0, 0};
#pragma unroll 4
    for (int64_t block = lane(); block < work.terms.width; block += kWarp) {
      sums += work.terms.data[block];
    }
    sums = warp_sum(sums);
    if (lane() != 0) return;
    const math::SeparationRules& rules = work.batch.rules;
    work.results.write(math::SeparationTotals::of<T>(
        sums, rules.scale(static_cast<int64_t>(summary.pair_rows)), summary.numbers, summary.weight,
        static_cast<int64_t>(summary.twice_pairs / 2 * rules.orders())));
  }

  template <class T>
  __device__ static void write_gradient(const Work<T>& work, bool spoilt, Crew crew) {
    const int64_t width = work.batch.features.width;
    const double unit = work.summary->fixed_point.unit();
    const bool any_pair = work.summary->twice_pairs > 0;
    const auto slope = [unit](Counter sum) {
      return static_cast<T>(FixedPoint::in_units(sum) * unit);
    };
    double leverage = 0;
    const auto store = [&](int64_t row, int64_t channel, T value) {
      const bool counts = any_pair && work.places[row] != kNone;
      work.results.gradient[row * width + channel] = counts ? (spoilt ? math::kNaN<T> : value) : 0;
      if (counts && work.scales != nullptr) {
        leverage += value * work.coordinate(row, channel) * work.scales[channel].squared();
      }
    };
    if constexpr (AllChannels) {
      const auto read = [&](int u, int v) {
        return [slope, sum = work.slopes[u][v], distance = work.distances[u][v]] {
          return slope(sum) == 0 ? 0 : slope(sum) / distance;
        };
      };
      tiles_for(work.batch.features)
          .template sum<false>(work.coordinates(), work.coordinates(), crew, read, store);
    } else {
      crew.by_thread(work.row_count() * width, [&](int64_t task) {
        const int place = work.places[task / width];
        const int64_t channel = task % width;
        store(task / width, channel, place == kNone ? 0 : slope(work.slopes[channel][place]));
      });
    }
    if (work.scales == nullptr) return;
    leverage = WholeBlock::total(leverage);
    if (thread_in_block() == 0) work.leverages.data[crew.block] = leverage;
  }

  /// As PyTorch's own kernels do, for instance with a label that is out of range.
  template <class T>
  __device__ static void report(const Work<T>& work) {
    const SeparationBatch<T>& batch = work.batch;
    const int64_t where = work.summary->fault.where();
    switch (work.summary->fault.kind()) {
      case Fault::kMixedRun:
        printf("toporeg: row %" PRId64 " has label %" PRId64 " in a run of label %" PRId64 "\n",
               where, batch.labels[where], batch.labels[work.leaders[where]]);
        assert(false && "toporeg: labels must be the same within each run of sub_batch_size rows");
        break;
      case Fault::kLabel:
        printf("toporeg: class_channels has %" PRId64 " rows, but got label %" PRId64 "\n",
               batch.class_channels.count, batch.labels[where]);
        assert(false && "toporeg: labels must index the rows of class_channels");
        break;
      case Fault::kChannel:
        printf("toporeg: features has %" PRId64 " channels, but class_channels holds %" PRId64 "\n",
               batch.features.width, batch.class_channels.data[where]);
        assert(false && "toporeg: class_channels must index the channels of features");
        break;
      default:
        printf("toporeg: the squared sizes of the pairs add up to %llu, and the limit is %" PRId64
               "\n",
               work.summary->pair_work, math::kMaxPairWork);
        assert(false &&
               "toporeg: the batch is too much work; keep fewer rows of its largest classes");
    }
  }
};

}  // namespace toporeg::cuda::separation
