// The gradient of distances to measure, from lists of neighbours.
#pragma once

#include "cpu/cloud_kernels.h"
#include "cpu/simd/vector.h"

namespace toporeg::cpu::TOPOREG_ISA {

/// A task takes `Width` vectors' worth of channels, so no sum's order depends on the threads. It
/// packs them, so that they stay in the cache whatever the stride of the rows.
template <class T, int Width, bool Manhattan>
class NeighbourBand {
 public:
  using V = Vec<T>;
  static constexpr int kChannels = Width * kLanes<T>;

  static void run(const NeighbourPulls<T>& pulls, Workers workers) {
    const int64_t bands = divide_up(pulls.samples.width, kChannels);
    const bool by_band = bands < workers.count();
    const Buffer<Sample> memory((by_band ? bands : workers.count()) * pulls.samples.count);
    workers.for_each(bands, [&](int64_t band, int worker) {
      NeighbourBand(pulls, band * kChannels,
                    &memory[(by_band ? band : worker) * pulls.samples.count])
          .pull();
    });
  }

 private:
  struct Sample {
    V at[Width];
    V gradient[Width];
  };

  NeighbourBand(const NeighbourPulls<T>& pulls, int64_t left, Sample* samples)
      : pulls_(pulls), left_(left), channels_(pulls.samples.width - left), samples_(samples) {}

  void pull() const {
    for (int64_t sample = 0; sample < pulls_.samples.count; ++sample) {
      read(pulls_.samples[sample], pulls_.ruler.scale, samples_[sample].at);
      read(pulls_.by_samples[sample], 1, samples_[sample].gradient);
    }
    for (int64_t list = 0; list < pulls_.lists.count; ++list) {
      const int64_t query = pulls_.owners == nullptr ? list : pulls_.owners[list];
      if (query != SpatialTree<T>::kPadding) pull_query(query, pulls_.lists[list]);
    }
    for (int64_t sample = 0; sample < pulls_.samples.count; ++sample) {
      write(samples_[sample].gradient, pulls_.by_samples[sample]);
    }
  }

  TOPOREG_INLINE void pull_query(int64_t query, const Neighbour<T>* neighbours) const {
    V own[Width];
    V sums[Width] = {};
    read(pulls_.queries[query], pulls_.ruler.scale, own);
    const T slope = pulls_.by_values[query];
    for (const auto* end = neighbours + pulls_.lists.width; neighbours != end; ++neighbours) {
      Sample& sample = samples_[neighbours->sample];
      const V strength = splat<V>(slope * neighbours->strength);
#pragma GCC unroll 2
      for (int i = 0; i < Width; ++i) {
        const V step = math::channel_pull<Manhattan>(strength, own[i] - sample.at[i]);
        sums[i] += step;
        sample.gradient[i] -= step;
      }
    }
    write(sums, pulls_.by_queries[query]);
  }

  TOPOREG_INLINE void read(const T* row, T scale, V* to) const {
#pragma GCC unroll 2
    for (int i = 0; i < Width; ++i) {
      const int64_t rest = channels_ - i * kLanes<T>;
      to[i] = rest > 0 ? load_up_to(row + left_ + i * kLanes<T>, rest) * scale : V{};
    }
  }

  TOPOREG_INLINE void write(const V* from, T* row) const {
#pragma GCC unroll 2
    for (int i = 0; i < Width; ++i) {
      const int64_t rest = channels_ - i * kLanes<T>;
      if (rest > 0) store_up_to(row + left_ + i * kLanes<T>, rest, from[i]);
    }
  }

  const NeighbourPulls<T>& pulls_;
  int64_t left_;
  int64_t channels_;  // From `left_` on.
  Sample* samples_;
};

template <class T>
void pull_neighbours(const NeighbourPulls<T>& pulls, Workers workers) {
  if (pulls.ruler.is_manhattan()) {
    NeighbourBand<T, 2, true>::run(pulls, workers);
  } else if (pulls.samples.width <= kLanes<T>) {
    NeighbourBand<T, 1, false>::run(pulls, workers);
  } else {
    NeighbourBand<T, 2, false>::run(pulls, workers);
  }
}

}  // namespace toporeg::cpu::TOPOREG_ISA
