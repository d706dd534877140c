// The separation loss when each pair has channels, and so distances, of its own.
#pragma once

#include <array>

#include "cpu/simd/channel_columns.h"
#include "cpu/simd/grouped_cloud.h"
#include "cpu/simd/pair_topology.h"
#include "cpu/simd/waves.h"

namespace toporeg::cpu::TOPOREG_ISA {

/// A strategy for `Waves`. A tile's output is its pairs' channels, then its gradient.
template <class T>
class OwnChannels {
 public:
  using V = Vec<T>;

  template <class Layout>
  struct Scratch {
    GroupedCloud<Layout> cloud;
    PairTopology<Layout> topology;
    Buffer<Pull<T>> pulls;

    Scratch(int capacity, const OwnChannels& strategy)
        : cloud({capacity, strategy.widest_, 2}, strategy.batch_.formula),
          topology(capacity, strategy.batch_.formula, strategy.batch_.orders),
          pulls(int64_t{Layout::kClouds} * 2 * capacity) {}
  };

  OwnChannels(const SeparationPairs<T>& batch, const Waves& waves, Workers workers)
      : batch_(batch),
        columns_(batch, waves.threads(), workers),
        widest_(batch.channels->widest_union()),
        largest_output_(greater(output_size<Spread<T>>(waves.largest_size()),
                                output_size<Stacked<T>>(waves.largest_stacked_size()))),
        room_(waves.threads() == 1
                  ? largest_output_
                  : waves.threads() * greater(kWaveBytes / kVectorBytes, 8 * largest_output_)),
        outputs_(room_) {}

  bool reserve(Job& job) {
    job.output = used_;
    used_ += job.tile.stacked ? output_size<Stacked<T>>(job.tile.size)
                              : output_size<Spread<T>>(job.tile.size);
    return used_ + largest_output_ <= room_;
  }

  template <class Layout>
  math::Terms<double> solve(const Job& job, Scratch<Layout>& scratch, Workers workers) const {
    const Tile& tile = job.tile;
    GroupedCloud<Layout>& cloud = scratch.cloud;
    const int starts[] = {0, tile.split, tile.size};
    const int channels = unite_channels(job);
    cloud.reshape({tile.size, channels, 2}, starts);
    gather(Layout{}, job, cloud.points());
    cloud.measure(workers);

    V* const gaps = scratch.topology.gaps();
    for (int slot = 0; slot < cloud.slots(); ++slot) {
      gaps[slot] = cloud.reach(slot, 0).ball.dtm - cloud.reach(slot, 1).ball.dtm;
    }
    const math::Terms<double> terms = scratch.topology.solve(tile, cloud.distances(), workers);
    if (batch_.gradient.data == nullptr) return terms;

    Pull<T>* next = scratch.pulls.data();
    const int64_t row_length = cloud.distances().stride * kLanes<T>;
    scratch.topology.differentiate(tile, [&](int pair, int u, int v, T strength) {
      *next++ = {static_cast<uint32_t>(u * row_length + Layout::place(v, pair)), strength};
    });
    for (int slot = 0; slot < cloud.slots(); ++slot) {
      cloud.reach(slot, 0).slope = gaps[slot];
      cloud.reach(slot, 1).slope = -gaps[slot];
    }
    cloud.gather_pulls(scratch.pulls.data(), next - scratch.pulls.data(), workers);
    workers.evenly().for_each(cloud.slots(), [&](int64_t slot, int) {
      cloud.gradient(static_cast<int>(slot), 0, channels, gradient<Layout>(job)[slot]);
    });
    return terms;
  }

  void commit(const Job* jobs, int count, Workers workers) {
    used_ = 0;
    if (batch_.gradient.data == nullptr) return;
    workers.evenly().for_each(columns_.owners(), [&](int64_t owner, int) {
      for (const Job* job = jobs; job < jobs + count; ++job) {
        for (int pair = 0; pair < job->tile.pairs; ++pair) {
          for (const Part& part : parts(job->tile, pair)) {
            if (columns_.owner(part.group) != owner) continue;
            if (job->tile.stacked) {
              scatter(Stacked<T>{}, *job, pair, part);
            } else {
              scatter(Spread<T>{}, *job, pair, part);
            }
          }
        }
      }
    });
  }

  void write_gradient() const { columns_.write_gradient(); }

 private:
  /// A thread's share of a wave, which should stay in its cache until it is committed.
  static constexpr int64_t kWaveBytes = 256 << 10;

  /// A list is its length, its channels and the spare entry that `ChannelSets::unite` needs.
  int64_t list_length() const { return widest_ + 2; }

  template <class Layout>
  int64_t lists_size() const {
    return divide_up(Layout::kClouds * list_length(), kLanes<int>);
  }

  template <class Layout>
  int64_t output_size(int vertices) const {
    return lists_size<Layout>() + int64_t{Layout::slots(vertices)} * widest_;
  }

  int* channel_list(const Job& job, int pair) const {
    return reinterpret_cast<int*>(&outputs_[job.output]) + pair * list_length();
  }

  template <class Layout>
  Matrix<V> gradient(const Job& job) const {
    return {&outputs_[job.output + lists_size<Layout>()], widest_};
  }

  /// Fills in the job's channel lists and returns the longest one's length.
  int unite_channels(const Job& job) const {
    int longest = 0;
    for (int pair = 0; pair < job.tile.pairs; ++pair) {
      int* const list = channel_list(job, pair);
      list[0] = batch_.channels->unite(job.tile.first[pair], job.tile.second[pair], list + 1);
      longest = greater(longest, list[0]);
    }
    return longest;
  }

  /// One of the two groups of a pair, and its vertices.
  struct Part {
    int group;
    int begin;
    int end;
  };

  static std::array<Part, 2> parts(const Tile& tile, int pair) {
    return {{{tile.first[pair], 0, tile.split}, {tile.second[pair], tile.split, tile.size}}};
  }

  void gather(Spread<T> /*layout*/, const Job& job, const Points<V>& points) const {
    const int* const columns = channel_list(job, 0) + 1;
    const int channels = points.channels;
    for (const Part& part : parts(job.tile, 0)) {
      const Matrix<const T> from = columns_.values(part.group);
      for (int slot = part.begin / kLanes<T>; slot < Spread<T>::slots(part.end); ++slot) {
        const int row = slot * kLanes<T> - part.begin;
        V* const panel = points.panels[slot];
        if (row >= 0) {
          for (int i = 0; i < channels; ++i) panel[i] = load(from[columns[i]] + row);
        } else {
          const auto mine = Spread<T>::vertices(slot) >= part.begin;
          for (int i = 0; i < channels; ++i) {
            panel[i] = mine ? load(from[columns[i]] + row) : panel[i];
          }
        }
      }
    }
  }

  void gather(Stacked<T> /*layout*/, const Job& job, const Points<V>& points) const {
    for (int64_t i = 0; i < points.count * points.panels.stride; ++i) points.panels.data[i] = V{};
    for (int pair = 0; pair < job.tile.pairs; ++pair) {
      const int* const columns = channel_list(job, pair) + 1;
      const int channels = columns[-1];
      for (const Part& part : parts(job.tile, pair)) {
        const Matrix<const T> from = columns_.values(part.group);
        for (int vertex = part.begin; vertex < part.end; ++vertex) {
          V* const panel = points.panels[vertex];
#pragma GCC unroll 4
          for (int i = 0; i < channels; ++i) {
            at<Stacked<T>>(panel, i, pair) = from[columns[i]][vertex - part.begin];
          }
        }
      }
    }
  }

  void scatter(Spread<T> /*layout*/, const Job& job, int /*pair*/, const Part& part) const {
    const int* const columns = channel_list(job, 0) + 1;
    const int channels = columns[-1];
    const Matrix<T> to = columns_.gradient(part.group);
    for (int slot = part.begin / kLanes<T>; slot < Spread<T>::slots(part.end); ++slot) {
      const int row = slot * kLanes<T> - part.begin;
      const auto vertex = Spread<T>::vertices(slot);
      const auto mine = (vertex >= part.begin) & (vertex < part.end);
      const V* const panel = gradient<Spread<T>>(job)[slot];
      for (int i = 0; i < channels; ++i) {
        T* const sum = to[columns[i]] + row;
        store(sum, load(sum) + (mine ? panel[i] : V{}));
      }
    }
  }

  void scatter(Stacked<T> /*layout*/, const Job& job, int pair, const Part& part) const {
    const int* const columns = channel_list(job, pair) + 1;
    const int channels = columns[-1];
    const Matrix<T> to = columns_.gradient(part.group);
    for (int vertex = part.begin; vertex < part.end; ++vertex) {
      const V* const panel = gradient<Stacked<T>>(job)[vertex];
#pragma GCC unroll 4
      for (int i = 0; i < channels; ++i) {
        to[columns[i]][vertex - part.begin] += at<Stacked<T>>(panel, i, pair);
      }
    }
  }

  const SeparationPairs<T>& batch_;
  ChannelColumns<T> columns_;
  int widest_;
  int64_t largest_output_;
  int64_t room_;
  int64_t used_ = 0;
  Buffer<V> outputs_;
};

}  // namespace toporeg::cpu::TOPOREG_ISA
