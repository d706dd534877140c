// The separation loss when each pair has channels, and so distances, of its own.
#pragma once

#include <bit>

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

  OwnChannels(const SeparationPairs<T>& batch, const Waves& waves)
      : batch_(batch),
        widest_(batch.channels->widest_union()),
        stride_(Points<V>::padded(widest_)),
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
    gather<Layout>(job, cloud.points());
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
    workers.for_each(cloud.slots(), [&](int64_t slot, int) {
      cloud.gradient(static_cast<int>(slot), 0, channels, gradient<Layout>(job)[slot]);
    });
    return terms;
  }

  void commit(const Job* jobs, int count, Workers workers) {
    used_ = 0;
    if (batch_.gradient.data == nullptr) return;
    const auto owners = static_cast<int>(std::bit_floor(static_cast<unsigned>(workers.count())));
    workers.for_each(owners, [&](int64_t owner, int) {
      for (const Job* job = jobs; job < jobs + count; ++job) {
        if (job->tile.stacked) {
          scatter<Stacked<T>>(*job, static_cast<int>(owner), owners);
        } else {
          scatter<Spread<T>>(*job, static_cast<int>(owner), owners);
        }
      }
    });
  }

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
    return lists_size<Layout>() + int64_t{Layout::slots(vertices)} * stride_;
  }

  int* channel_list(const Job& job, int pair) const {
    return reinterpret_cast<int*>(&outputs_[job.output]) + pair * list_length();
  }

  template <class Layout>
  Matrix<V> gradient(const Job& job) const {
    return {&outputs_[job.output + lists_size<Layout>()], stride_};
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

  /// Channel 0 of a vertex; each further channel is one vector on.
  template <class Layout>
  static T* first_channel(Matrix<V> panels, int vertex, int pair) {
    const auto index = static_cast<unsigned>(vertex);
    return &at<Layout>(panels[index / Layout::kSlotVertices], index % Layout::kSlotVertices, pair);
  }

  template <class Layout>
  void gather(const Job& job, const Points<V>& points) const {
    const int64_t size = Layout::slots(points.count) * points.panels.stride;
    for (int64_t i = 0; i < size; ++i) points.panels.data[i] = V{};
    for (int pair = 0; pair < job.tile.pairs; ++pair) {
      const PairRows rows(batch_.groups, job.tile, pair);
      const int* const channels = channel_list(job, pair) + 1;
      const int count = channels[-1];
      for (int vertex = 0; vertex < points.count; ++vertex) {
        const T* const from = batch_.features[batch_.groups.rows[rows[vertex]]];
        T* const to = first_channel<Layout>(points.panels, vertex, pair);
#pragma GCC unroll 4
        for (int64_t i = 0; i < count; ++i) to[i * kLanes<T>] = from[channels[i]];
      }
    }
  }

  /// Adds the job's gradient to the batch's, in every row that `owner` owns.
  template <class Layout>
  void scatter(const Job& job, int owner, int owners) const {
    for (int pair = 0; pair < job.tile.pairs; ++pair) {
      const PairRows rows(batch_.groups, job.tile, pair);
      const int* const channels = channel_list(job, pair) + 1;
      const int count = channels[-1];
      for (int vertex = 0; vertex < job.tile.size; ++vertex) {
        if ((rows[vertex] & (owners - 1)) != owner) continue;
        const T* const from = first_channel<Layout>(gradient<Layout>(job), vertex, pair);
        T* const to = batch_.gradient[batch_.groups.rows[rows[vertex]]];
#pragma GCC unroll 4
        for (int64_t i = 0; i < count; ++i) to[channels[i]] += from[i * kLanes<T>];
      }
    }
  }

  const SeparationPairs<T>& batch_;
  int widest_;
  int stride_;
  int64_t largest_output_;
  int64_t room_;
  int64_t used_ = 0;
  Buffer<V> outputs_;
};

}  // namespace toporeg::cpu::TOPOREG_ISA
