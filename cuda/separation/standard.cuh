// The stages of a loss that adapts: to the standardised channels, and back with their gradient.
#pragma once

#include "cuda/separation/work.cuh"
#include "cuda/teams.cuh"

namespace toporeg::cuda::separation {

/// For one block, after `SumGroups`.
struct ScaleChannels {
  template <class T>
  __device__ static void run(const Work<T>& work, Crew crew) {
    if (work.scales == nullptr) return;
    Summary<T>& summary = *work.summary;
    const int64_t width = work.sums.width;
    const int rows = summary.counted;
    double total = 0;
    crew.by_thread(width, [&](int64_t channel) { total += work.spreads[channel].total; });
    total = WholeBlock::total(total);

    math::Spread overall{};
    crew.by_thread(width, [&](int64_t channel) {
      const math::Spread spread = work.spreads[channel];
      const double mean = work.origin(channel) + work.sums[work.sums.count - 1][channel] / rows;
      const auto scale = work.scales[channel] =
          math::ChannelScale<T>::of(mean, spread.total, total / static_cast<double>(width), rows);
      overall.total += spread.total * scale.squared();
      overall.between += spread.between * scale.squared();
    });
    overall = {WholeBlock::total(overall.total), WholeBlock::total(overall.between)};
    if (!crew.leads()) return;
    summary.weight = overall.weight(rows, summary.groups);
    if (!(total < math::kInfinity<double>)) summary.flawed = 1;
  }
};

/// Only tiles need the rows written out; all else standardises what it reads.
struct WriteStandard {
  template <class T>
  __device__ static void run(const Work<T>& work, Crew crew) {
    const int64_t width = work.standard.width;
    crew.by_thread(work.standard.count * width, [&](int64_t i) {
      work.standard.data[i] = work.coordinate(i / width, i % width);
    });
  }
};

/// After `Finish`. A block takes a strip of channels, as wide as a sector of memory, in all rows.
struct Unstandardise {
  static constexpr int kStrip = 8;
  static constexpr size_t kSharedBytes = sizeof(double) * kMaxWarps * kStrip;

  template <class T>
  __device__ static void run(const Work<T>& work, Crew crew) {
    const Summary<T>& summary = *work.summary;
    if (summary.twice_pairs == 0) return;
    const Rows<T> gradient{work.results.gradient, work.row_count(), work.batch.features.width};
    double total = 0;
    for (int64_t i = lane(); i < work.leverages.width; i += kWarp) total += work.leverages.data[i];
    const double mean_leverage = warp_sum(total) / static_cast<double>(gradient.width);

    crew.by_block(divide_up(gradient.width, kStrip), [&](int64_t strip) {
      const int64_t channel = strip * kStrip + lane() % kStrip;
      const auto for_each_row = [&](auto visit) {
        if (channel >= gradient.width) return;
#pragma unroll 4
        for (int place = thread_in_block() / kStrip; place < summary.counted;
             place += kMaxThreads / kStrip) {
          const int row = work.rows[place];
          visit(gradient[row][channel], work.coordinate(row, channel));
        }
      };
      double leverage = 0;
      for_each_row([&](T slope, T value) { leverage += slope * value; });
      const auto back = math::ChannelGradient<T>::of(
          work.scales[math::lesser(channel, gradient.width - 1)], over_rows(leverage),
          mean_leverage, summary.counted, summary.weight);
      for_each_row([&](T& slope, T value) { slope = back.at(slope, value); });
    });
  }

 private:
  /// The sum over the block's threads that have this one's channel.
  __device__ static double over_rows(double value) {
    const Rows<double> of_warps{shared_memory<double>(), kMaxWarps, kStrip};
    for (int step = kStrip; step < kWarp; step *= 2) {
      value += __shfl_xor_sync(kAllLanes, value, step);
    }
    if (lane() < kStrip) of_warps[warp_in_block()][lane()] = value;
    __syncthreads();
    value = 0;
    unrolled<kMaxWarps>([&](int warp) { value += of_warps[warp][lane() % kStrip]; });
    __syncthreads();
    return value;
  }
};

}  // namespace toporeg::cuda::separation
