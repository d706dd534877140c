// The stages before the pairs: grouping by label, checks, and the choice of channels.
#pragma once

#include "cuda/distance_tiles.cuh"
#include "cuda/separation/standard.cuh"

namespace toporeg::cuda::separation {

struct FindLeaders {
  template <class T>
  __device__ static void run(const Work<T>& work, Crew crew) {
    if (crew.leads()) *work.summary = {};
    const math::SeparationRules& rules = work.batch.rules;
    find_leaders(work.batch.labels, work.row_count(), rules.ignore_index, rules.sub_batch_size,
                 work.leaders, crew);
  }
};

/// Sorts the rows; a leader also describes its group.
struct PlaceRows {
  template <class T>
  __device__ static void run(const Work<T>& work, Crew crew) {
    crew.by_warp(divide_up(work.row_count(), kMaxWarps) * int64_t{kMaxWarps}, [&](int64_t task) {
      // Shuffled a little, or the leaders of equal runs would all fall to one warp.
      const auto row = static_cast<int>(task ^ task / kMaxWarps % kMaxWarps);
      if (row >= work.row_count()) return;
      const int leader = work.leaders[row];
      if (leader == kNone) {
        if (lane() == 0) work.places[row] = kNone;
        return;
      }
      const int place = place_of(row, work.leaders, work.row_count());
      if (row == leader) describe_group(work, row, place);
      if (lane() != 0) return;
      work.places[row] = place;
      work.rows[place] = row;
      if (work.batch.labels[row] != work.batch.labels[leader]) {
        work.summary->fault.raise(Fault::kMixedRun, row);
      }
    });
  }

 private:
  template <class T>
  __device__ static void describe_group(const Work<T>& work, int leader, int start) {
    const int64_t label = work.batch.labels[leader];
    int number = 0;
    int size = 0;
    int partners = 0;
    int partner_rows = 0;
#pragma unroll 4
    for (int row = lane(); row < work.row_count(); row += kWarp) {
      const int its = work.leaders[row];
      const bool opposed = (its != kNone) & (work.batch.labels[row] != label);
      number += static_cast<int>(its == row && row < leader);
      size += static_cast<int>(its == leader);
      partners += static_cast<int>(opposed && its == row);
      partner_rows += static_cast<int>(opposed);
    }
    number = warp_sum(number);
    size = warp_sum(size);
    const Counter pairs = warp_sum(partners);
    const Counter other_rows = warp_sum(partner_rows);
    if (lane() != 0) return;
    work.groups[number] = {label, start, size, 1.0 / size};
    Summary<T>& summary = *work.summary;
    atomicAdd(&summary.counted, size);
    atomicAdd(&summary.groups, 1);
    atomicMax(&summary.largest, static_cast<int>(size * math::kMaxSeparationRows + number));
    atomicAdd(&summary.twice_pairs, pairs);
    atomicAdd(&summary.pair_rows, pairs * size);
    atomicAdd(&summary.pair_work, (pairs * size + other_rows) * size);
  }
};

/// Reads every counted row once, and completes the summary.
struct InspectGroups {
  template <class T>
  __device__ static void run(const Work<T>& work, Crew crew) {
    Summary<T>& summary = *work.summary;
    const int64_t width = work.batch.features.width;
    crew.by_thread(summary.groups * width, [&](int64_t task) {
      const int64_t number = task / width;
      const int64_t channel = task % width;
      const Group group = work.groups[number];
      const double origin = work.origin(channel);
      double sum = 0;
      double squares = 0;
      T poison = 0;
#pragma unroll 16
      for (int place = group.start; place < group.start + group.size; ++place) {
        const T value = work.batch.features[work.rows[place]][channel];
        sum += value - origin;
        squares += (value - origin) * (value - origin);
        poison += 0 * value;
      }
      if (poison != 0) atomicMax(&summary.flawed, 1);
      if (work.sums.data != nullptr) work.sums[number][channel] = sum;
      if (work.squares.data != nullptr) work.squares[number][channel] = squares;
      if (channel == 0 && number != summary.largest % math::kMaxSeparationRows) {
        atomicMax(&summary.second_size, group.size);
      }
    });
    if (work.batch.class_channels.width > 0) read_table(work, crew);
    if (crew.block == crew.blocks - 1 && thread_in_block() == kMaxThreads - 1) settle_formula(work);
  }

 private:
  template <class T>
  __device__ static void read_table(const Work<T>& work, Crew crew) {
    const Rows<const int64_t> table = work.batch.class_channels;
    crew.by_thread(work.summary->groups * table.width, [&](int64_t task) {
      const Group group = work.groups[task / table.width];
      if (group.label < 0 || group.label >= table.count) {
        work.summary->fault.raise(Fault::kLabel, work.rows[group.start]);
        return;
      }
      const int64_t* const entries = table[group.label];
      const int64_t column = task % table.width;
      int64_t channel = entries[column];
      if (channel < 0 || channel >= work.batch.features.width) {
        work.summary->fault.raise(Fault::kChannel, entries + column - table.data);
      }
      for (int64_t earlier = 0; earlier < column; ++earlier) {
        if (entries[earlier] == channel) channel = kNone;
      }
      work.lists.data[task] = static_cast<int>(channel);
    });
  }

  template <class T>
  __device__ static void settle_formula(const Work<T>& work) {
    Summary<T>& summary = *work.summary;
    if (summary.pair_work > math::kMaxPairWork) summary.fault.raise(Fault::kTooMuchWork, 0);
    const math::SeparationRules& rules = work.batch.rules;
    const auto rows = static_cast<int64_t>(summary.pair_rows);
    const math::SeparationNumbers numbers =
        work.device_numbers == nullptr
            ? work.batch.numbers
            : *reinterpret_cast<const math::SeparationNumbers*>(work.device_numbers);
    const auto formula = math::SeparationFormula<T>::of(numbers, rules.balance, rules.scale(rows));
    summary.numbers = numbers;
    summary.formula = formula;
    summary.weight = 1;
    summary.fixed_point =
        FixedPoint::below(formula.steepest() * static_cast<double>(rows * rules.orders()));
  }
};

struct SumGroups {
  template <class T>
  __device__ static void run(const Work<T>& work, Crew crew) {
    const int groups = work.summary->groups;
    const bool adapts = work.scales != nullptr;
    crew.by_thread(work.sums.width, [&](int64_t channel) {
      double sum = 0;
      double squares = 0;
      double of_groups = 0;
#pragma unroll 8
      for (int group = 0; group < groups; ++group) {
        const double own = work.sums[group][channel];
        sum += own;
        squares += adapts ? work.squares[group][channel] : 0;
        of_groups += own * own * work.groups[group].share;
      }
      work.sums[work.sums.count - 1][channel] = sum;
      if (adapts) {
        work.spreads[channel] = math::Spread::of(squares, of_groups, sum, work.summary->counted);
      }
    });
  }
};

/// A warp picks a group's channels one by one. Each lane offers the best of every 32nd channel,
/// and all help the winner to find its next.
struct ChooseChannels {
  template <class T>
  __device__ static void run(const Work<T>& work, Crew crew) {
    if (!work.chooses) return;
    using Pick = math::Edge<double>;  // For its order: a negated score, then a channel.
    const int counted = work.summary->counted;
    const auto width = static_cast<int>(work.sums.width);
    crew.by_warp(work.summary->groups, [&](int64_t group) {
      const int size = work.groups[group].size;
      const double* const own = work.sums[group];
      const double* const overall = work.sums[work.sums.count - 1];
      const auto best_after = [&](const Pick& last, int first, int step) {
        Pick best = no_edge<double>();
#pragma unroll 4
        for (int channel = first; channel < width; channel += step) {
          const double scale = work.scales == nullptr ? 1 : work.scales[channel].scale;
          const Pick next{
              -scale * math::channel_score(own[channel], size, overall[channel], counted), channel};
          if (last.before(next) & next.before(best)) best = next;
        }
        return best;
      };
      Pick offer = best_after({-math::kInfinity<double>, kNone}, lane(), kWarp);
      for (int rank = 0; rank < work.list_length; ++rank) {
        const Pick last = warp_first(offer);
        const auto winner = static_cast<int>(last.key % kWarp);
        const Pick next = warp_first(best_after(last, winner + kWarp * lane(), kWarp * kWarp));
        if (lane() != winner) continue;
        work.lists[group][rank] = static_cast<int>(last.key);
        offer = next;
      }
    });
  }
};

/// What needs no groups: clearing the gradient and, with all channels, the distances.
template <class Tiles>
struct Groundwork {
  template <class T>
  __device__ static void run(const Work<T>& work, Crew crew) {
    crew.by_thread(work.slopes.count * work.slopes.width,
                   [&](int64_t i) { work.slopes.data[i] = 0; });
    if (work.distances.data == nullptr) return;
    Tiles::measure(work.coordinates(), work.coordinates(), {Metric::kEuclidean, 1, 1}, crew,
                   [&](int u, int v, T distance) { work.distances[u][v] = distance; });
  }
};

/// For a small batch, where launches are the cost: the first block goes through all stages that
/// depend on each other, while the others do the groundwork.
struct AllAtOnce {
  template <class T>
  __device__ static void run(const Work<T>& work, Crew crew) {
    if (crew.block > 0) {
      Groundwork<SmallTiles<T>>::run(work, {crew.block - 1, crew.blocks - 1});
    } else {
      in_turn<FindLeaders, PlaceRows, InspectGroups, SumGroups, ScaleChannels, ChooseChannels>(
          work);
    }
  }

 private:
  template <class... Stages, class T>
  __device__ static void in_turn(const Work<T>& work) {
    ((Stages::run(work, {0, 1}), __syncthreads()), ...);
  }
};

}  // namespace toporeg::cuda::separation
