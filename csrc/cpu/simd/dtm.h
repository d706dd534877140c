// Distances to measure of queries among samples, a slot of queries at a time.
#pragma once

#include "cpu/simd/points.h"
#include "math/dtm.h"

namespace toporeg::cpu::TOPOREG_ISA {

template <class T>
class DtmColumns {
 public:
  using V = Vec<T>;

  explicit DtmColumns(const DtmQueries<T>& problem)
      : queries_(problem.queries, problem.scale),
        samples_(problem.samples, problem.scale),
        k_(math::Neighbours<T>::of(problem.mass, samples_->count)) {}

  const Points<V>& queries() const { return *queries_; }
  const Points<V>& samples() const { return *samples_; }
  int column_length() const { return round_up(samples_->count, kLanes<T>); }

  /// Fills `column` with the distances from the queries of `slot` to each sample.
  math::Ball<V> measure(int64_t slot, V* column) const {
    for (int first = 0; first < samples_->count; first += kLanes<T>) {
      block_distances<Spread<T>>(queries_->panels[slot], samples_->panels[first / kLanes<T>],
                                 samples_->channels, column + first);
    }
    return math::enclose<V>(k_, [column](int sample) { return column[sample]; });
  }

  /// Fills `column` with each sample's pull on the queries of `slot`, whose DTMs have `slope`.
  void pull(int64_t slot, V slope, V* column) const {
    math::BallGradient<V> gradient(measure(slot, column), k_, slope, 0);
    for (int sample = 0; sample < k_.samples; ++sample) {
      column[sample] = gradient.pull(column[sample]);
    }
  }

 private:
  ScaledPoints<T> queries_;
  ScaledPoints<T> samples_;
  math::Neighbours<T> k_;
};

template <class T>
Workers dtm_workers(const DtmQueries<T>& problem, Workers workers) {
  return workers.worth(problem.queries.count * problem.samples.count *
                       (problem.samples.width + 32) / 64);
}

template <class T>
void dtm(const DtmQueries<T>& problem, T* values, Workers workers) {
  workers = dtm_workers(problem, workers);
  const DtmColumns<T> columns(problem);
  const int64_t length = columns.column_length();
  const Buffer<Vec<T>> scratch(workers.count() * length);
  workers.for_each(Spread<T>::slots(columns.queries().count), [&](int64_t slot, int worker) {
    const int64_t first = slot * kLanes<T>;
    const Vec<T> scaled = columns.measure(slot, &scratch[worker * length]).dtm;
    store_up_to(values + first, problem.queries.count - first, scaled / problem.scale);
  });
}

/// Adds Σᵤ pulls[u] · (row − pivot u) to the rows of `gradient` in one slot of `points`.
template <class T>
void add_pulls(const Points<Vec<T>>& points, int64_t slot, const Points<Vec<T>>& pivots,
               const Vec<T>* pulls, Rows<T> gradient) {
  const int64_t first = slot * kLanes<T>;
  const auto rows = static_cast<int>(lesser<int64_t>(kLanes<T>, points.count - first));
  for (int begin = 0; begin < points.channels; begin += kChannelBlock) {
    const int width = lesser(kChannelBlock, points.channels - begin);
    const auto row = [&](int i) { return gradient[first + i] + begin; };
    Vec<T> sums[kChannelBlock];
    Vec<T> panel[kChannelBlock];
    pack_panel<T>(rows, width, row, sums);
    pull_panel<Spread<T>>(points.panels[slot], pivots, {pulls, 1}, begin, begin + width, panel);
    for (int channel = 0; channel < width; ++channel) sums[channel] += panel[channel];
    unpack_panel<T>(rows, width, sums, row);
  }
}

/// Works through the queries in bands of a fixed size, which bounds the memory and keeps the order
/// of the samples' sums the same on any number of threads.
template <class T>
void dtm_backward(const DtmQueries<T>& problem, const T* by_values, Rows<T> by_queries,
                  Rows<T> by_samples, Workers workers) {
  using V = Vec<T>;
  constexpr int kBand = 256;
  workers = dtm_workers(problem, workers);
  const DtmColumns<T> columns(problem);
  const Points<V>& queries = columns.queries();
  const int64_t length = columns.column_length();
  const Buffer<V> memory(Spread<T>::slots(lesser(kBand, queries.count)) * length);
  const Matrix<V> pulls{memory.data(), length};

  for (int start = 0; start < queries.count; start += kBand) {
    const int first_slot = start / kLanes<T>;
    const Points<V> band{{queries.panels[first_slot], queries.panels.stride},
                         lesser(kBand, queries.count - start),
                         queries.channels};
    const int slots = Spread<T>::slots(band.count);
    workers.for_each(slots, [&](int64_t slot, int) {
      const int64_t first = start + slot * kLanes<T>;
      columns.pull(first_slot + slot, load_up_to(by_values + first, queries.count - first),
                   pulls[slot]);
      add_pulls(queries, first_slot + slot, columns.samples(), pulls[slot], by_queries);
    });
    workers.for_each(length / kLanes<T>, [&](int64_t sample_slot, int) {
      V transposed[kBand];
      for (int slot = 0; slot < slots; ++slot) {
        V* const square = transposed + slot * kLanes<T>;
        for (int i = 0; i < kLanes<T>; ++i) square[i] = pulls[slot][sample_slot * kLanes<T> + i];
        transpose<kLanes<T>>(square);
      }
      add_pulls(columns.samples(), sample_slot, band, transposed, by_samples);
    });
  }
}

}  // namespace toporeg::cpu::TOPOREG_ISA
