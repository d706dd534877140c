#include "math/density.h"

#include <algorithm>

#include "cpu/clouds.h"
#include "cpu/groups.h"

namespace toporeg::cpu {

template <class T>
void CloudOps<T>::density_loss(const DensityBatch<T>& batch, T* loss, T* gradient) const {
  const int64_t channels = batch.features.width;
  const Groups groups = group_rows({batch.labels, static_cast<size_t>(batch.features.count)},
                                   batch.ignore_index, batch.sub_batch_size);
  const int64_t rows = groups.counted();
  const Buffer<T> points(rows * channels);
  for (int64_t row = 0; row < rows; ++row) {
    std::copy_n(batch.features[groups.rows[row]], channels, &points[row * channels]);
  }
  const Buffer<int64_t> starts(groups.count());
  const Buffer<int64_t> lengths(groups.count());
  int64_t largest = 0;
  for (int group = 0; group < groups.count(); ++group) {
    starts[group] = groups.starts[group];
    largest = std::max(largest, lengths[group] = groups.size(group));
  }

  const RipsProblem<T> problem{
      {points.data(), groups.count(), largest, channels, lengths.data(), starts.data()},
      nullptr,
      Metric::kEuclidean,
      math::Filtration::kPlain};
  const Buffer<T> deaths(rows);
  const Buffer<int64_t> killers(2 * rows);
  rips(problem, {deaths.data(), killers.data()});
  const Buffer<T> slopes(rows);
  double total = 0;
  for (int64_t row = 0; row < rows; ++row) {
    const auto term =
        math::DensityTerm<T>::of(deaths[row], batch.length, batch.mean, rows - groups.count());
    total += killers[2 * row] < 0 ? 0 : term.value;
    slopes[row] = term.slope;
  }
  *loss = static_cast<T>(total);
  if (gradient == nullptr) return;

  const Buffer<T> by_points(rows * channels);
  std::fill_n(by_points.data(), rows * channels, T{0});
  rips_backward(problem, {deaths.data(), killers.data()}, slopes.data(), by_points.data(), nullptr);
  if (rows < batch.features.count) std::fill_n(gradient, batch.features.count * channels, T{0});
  for (int64_t row = 0; row < rows; ++row) {
    std::copy_n(&by_points[row * channels], channels, gradient + groups.rows[row] * channels);
  }
}

template void CloudOps<float>::density_loss(const DensityBatch<float>&, float*, float*) const;
template void CloudOps<double>::density_loss(const DensityBatch<double>&, double*, double*) const;

}  // namespace toporeg::cpu
