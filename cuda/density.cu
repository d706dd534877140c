// The density loss: the rows sorted into groups, the groups' diagrams, and their gradient.
#include "cuda/groups.cuh"
#include "cuda/report.cuh"
#include "math/density.h"

namespace toporeg::cuda {
namespace {

/// There is a cloud for each row, which is empty unless that row leads a group.
template <class T>
struct DensityWork {
  DensityBatch<T> batch;
  T* loss;
  Rows<T> gradient;

  int* leaders;
  int* places;
  int64_t* starts;
  int64_t* lengths;
  Rows<T> points;  // This and the rest are by place.
  Pairing<T> pairing;
  T* slopes;
  Rows<T> by_points;

  __device__ int rows() const { return static_cast<int>(batch.features.count); }
};

struct FindGroups {
  template <class T>
  __device__ static void run(const DensityWork<T>& work, Crew crew) {
    const DensityBatch<T>& batch = work.batch;
    find_leaders(batch.labels, work.rows(), batch.ignore_index, batch.sub_batch_size, work.leaders,
                 crew);
  }
};

struct GatherGroups {
  template <class T>
  __device__ static void run(const DensityWork<T>& work, Crew crew) {
    crew.by_warp(work.rows(), [&](int64_t task) {
      const auto row = static_cast<int>(task);
      const int leader = work.leaders[row];
      const int place = leader == kNone ? kNone : place_of(row, work.leaders, work.rows());
      int members = 0;
      for (int other = row + lane(); leader == row && other < work.rows(); other += kWarp) {
        members += static_cast<int>(work.leaders[other] == row);
      }
      members = warp_sum(members);
      if (lane() == 0) {
        work.places[row] = place;
        work.starts[row] = leader == row ? place : 0;
        work.lengths[row] = members;
        assert((leader == kNone || work.batch.labels[row] == work.batch.labels[leader]) &&
               "toporeg: labels must be the same within each run of sub_batch_size rows");
      }
      for (int64_t c = lane(); place != kNone && c < work.points.width; c += kWarp) {
        work.points[place][c] = work.batch.features[row][c];
        if (work.gradient.data != nullptr) work.by_points[place][c] = 0;
      }
    });
  }
};

/// One warp sums the terms, so their order is fixed.
struct SumDeaths {
  template <class T>
  __device__ static void run(const DensityWork<T>& work, Crew crew) {
    crew.by_warp(1, [&](int64_t) {
      int counted = 0;
      int groups = 0;
      for (int row = lane(); row < work.rows(); row += kWarp) {
        counted += static_cast<int>(work.leaders[row] != kNone);
        groups += static_cast<int>(work.leaders[row] == row);
      }
      counted = warp_sum(counted);
      const int deaths = counted - warp_sum(groups);
      double total = 0;
      for (int64_t place = lane(); place < counted; place += kWarp) {
        const auto term = math::DensityTerm<T>::of(work.pairing.deaths[place], work.batch.length,
                                                   work.batch.mean, deaths);
        total += work.pairing.killers[2 * place] < 0 ? 0 : term.value;
        work.slopes[place] = term.slope;
      }
      total = warp_sum(total);
      if (lane() == 0) *work.loss = static_cast<T>(total);
    });
  }
};

struct ScatterGradient {
  template <class T>
  __device__ static void run(const DensityWork<T>& work, Crew crew) {
    const int64_t channels = work.gradient.width;
    crew.by_thread(work.rows() * channels, [&](int64_t i) {
      const int place = work.places[i / channels];
      work.gradient.data[i] = place == kNone ? 0 : work.by_points[place][i % channels];
    });
  }
};

}  // namespace

template <class T>
void density_loss(const DensityBatch<T>& batch, T* loss, T* gradient, Device& device) {
  const int64_t rows = batch.features.count;
  const int64_t channels = batch.features.width;
  const DensityWork<T> work{
      batch,
      loss,
      {gradient, rows, channels},
      device.allocate<int>(rows),
      device.allocate<int>(rows),
      device.allocate<int64_t>(rows),
      device.allocate<int64_t>(rows),
      {device.allocate<T>(rows * channels), rows, channels},
      {device.allocate<T>(rows), device.allocate<int64_t>(2 * rows)},
      device.allocate<T>(rows),
      {device.allocate<T>(gradient == nullptr ? 0 : rows * channels), rows, channels}};
  const int64_t largest = batch.sub_batch_size > 0 ? batch.sub_batch_size : rows;
  const RipsProblem<T> problem{
      {work.points.data, rows, largest, channels, work.lengths, work.starts},
      nullptr,
      Metric::kEuclidean,
      math::Filtration::kPlain};
  launch_stage<FindGroups>(work, divide_up(rows, kMaxWarps), device);
  launch_stage<GatherGroups>(work, divide_up(rows, kMaxWarps), device);
  rips(problem, work.pairing, device);
  launch_stage<SumDeaths>(work, 1, device);
  if (gradient == nullptr) return;
  rips_backward<T>(problem, {work.pairing.deaths, work.pairing.killers}, work.slopes,
                   work.by_points.data, nullptr, device);
  launch_stage<ScatterGradient>(work, divide_up(rows * channels, kMaxThreads), device);
}

template void density_loss(const DensityBatch<float>&, float*, float*, Device&);
template void density_loss(const DensityBatch<double>&, double*, double*, Device&);

}  // namespace toporeg::cuda
