#include "cpu/sketch.h"

#include <algorithm>
#include <utility>

namespace toporeg::cpu {
namespace {

constexpr int64_t kFitted = 768;   // Points from which the axes are found,
constexpr int64_t kHeldOut = 128;  // and others on which they are judged.

template <class T>
T dot(const T* a, const T* b, int64_t count, T scale = 1) {
  T sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int64_t i = 0; i < count; ++i) sum += (a[i] * scale) * (b[i] * scale);
  return sum;
}

/// A matrix in the workspace.
template <class T>
class Table {
 public:
  Table(int64_t count, int64_t width)
      : memory_(count * width), rows_{memory_.data(), count, width} {}

  T* operator[](int64_t row) const { return rows_[row]; }
  Rows<const T> rows(int64_t first, int64_t count) const {
    return {rows_[first], count, rows_.width};
  }
  Rows<const T> rows() const { return rows(0, rows_.count); }

 private:
  Buffer<T> memory_;
  Rows<T> rows_;
};

/// Evenly spread points, centred and of about unit size.
template <class T>
void draw(Rows<const T> points, const CloudKernels<T>& kernels, const Table<T>& drawn) {
  const int64_t count = drawn.rows().count;
  const int64_t width = points.width;
  for (int64_t i = 0; i < count; ++i) {
    constexpr int64_t kCoprime = 389;  // Spreads every stretch of them, however points are sorted.
    std::copy_n(points[i * kCoprime % count * points.count / count], width, drawn[i]);
  }
  const T scale = math::unit_scale(kernels.magnitude_of(drawn.rows()).largest());
  const Buffer<T> sum(width);
  std::fill_n(sum.data(), width, T{0});
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t c = 0; c < width; ++c) sum[c] += drawn[i][c] *= scale;
  }
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t c = 0; c < width; ++c) drawn[i][c] -= sum[c] / static_cast<T>(count);
  }
}

/// Gram and Schmidt's method. An axis that adds nothing but rounding becomes zero.
template <class T>
void orthonormalise(const Table<T>& axes) {
  const int64_t width = axes.rows().width;
  for (int64_t i = 0; i < axes.rows().count; ++i) {
    T* const axis = axes[i];
    const T before = dot(axis, axis, width);
    for (int64_t j = 0; j < 2 * i; ++j) {  // Twice, to undo the rounding of the first time.
      const T* const earlier = axes[j % i];
      const T part = dot(axis, earlier, width);
      for (int64_t c = 0; c < width; ++c) axis[c] -= part * earlier[c];
    }
    const T after = dot(axis, axis, width);
    const T factor =
        after > before * T{1e-11} + std::numeric_limits<T>::min() ? 1 / std::sqrt(after) : 0;
    for (int64_t c = 0; c < width; ++c) axis[c] *= factor;
  }
}

/// One step of the power method, from the first few points. Returns whether the axes hold enough of
/// the variance: the more they cost, the more they must hold.
template <class T>
bool find_axes(Rows<const T> points, const CloudKernels<T>& kernels, Workers workers,
               const Table<T>& axes) {
  const int64_t count = axes.rows().count;
  const Table<T> drawn(kFitted + kHeldOut, points.width);
  draw(points, kernels, drawn);
  const Table<T> columns(points.width, kFitted);
  for (int64_t i = 0; i < kFitted; ++i) {
    for (int64_t c = 0; c < points.width; ++c) columns[c][i] = drawn[i][c];
  }
  const Table<T> products(count, kFitted);
  kernels.project(drawn.rows(0, count), 1, drawn.rows(0, kFitted), products[0], workers);
  kernels.project(products.rows(), 1, columns.rows(), axes[0], workers);
  orthonormalise(axes);

  const T* const held_out = drawn[kFitted];
  kernels.project(drawn.rows(kFitted, kHeldOut), 1, axes.rows(), products[0], workers);
  const double cost = static_cast<double>(count) / static_cast<double>(points.width);
  return dot(products[0], products[0], kHeldOut * count) >
         (0.72 + cost / 2) * dot(held_out, held_out, kHeldOut * points.width);
}

/// By Gershgorin's theorem, `axes` stretch no squared length by more than this.
template <class T>
double greatest_stretch(Rows<const T> axes, const CloudKernels<T>& kernels) {
  const Table<T> gram(axes.count, axes.count);
  kernels.project(axes, 1, axes, gram[0], Workers(1));
  double most = 1;
  for (int64_t i = 0; i < axes.count; ++i) {
    double sum = 0;
    for (int64_t j = 0; j < axes.count; ++j) sum += std::abs(gram[i][j]);
    most = std::max(most, sum);
  }
  return most + static_cast<double>(axes.count * axes.width) * std::numeric_limits<T>::epsilon();
}

template <class T>
double greatest_squared_norm(Rows<const T> points, T scale) {
  T most = 0;
  for (int64_t i = 0; i < points.count; ++i) {
    most = std::max(most, dot(points[i], points[i], points.width, scale));
  }
  return most;
}

}  // namespace

template <class T>
Sketcher<T>::Sketcher(Rows<const T> queries, Rows<const T> samples, int64_t neighbours,
                      const math::Ruler<T>& ruler, const CloudKernels<T>& kernels,
                      Workers workers) {
  const int64_t channels = samples.width;
  const int64_t width = std::clamp<int64_t>(channels / 128 * 16, 32, 128);
  const bool pays = !ruler.is_manhattan() && channels >= 3 * width &&
                    64 * neighbours <= samples.count &&
                    std::min(queries.count, samples.count) >= 4 * width &&
                    queries.count * samples.count >= 64 * width * kFitted;
  if (!pays) return;
  const Table<T> axes(width, channels);
  if (!find_axes(samples, kernels, workers, axes)) return;

  // A projected point is off by at most √error, and (√s − 2√error)² ≥ (1 − t) s − 4 error / t for
  // any t. `drift` is twice the worst relative rounding of a sum over the channels.
  constexpr double kT = 1.0 / 32;
  const bool is_one_cloud = queries == samples;
  const double drift = static_cast<double>(channels + 2) * std::numeric_limits<T>::epsilon();
  const double norm = std::max(greatest_squared_norm(samples, ruler.scale),
                               is_one_cloud ? 0 : greatest_squared_norm(queries, ruler.scale));
  const double error = static_cast<double>(width) * drift * drift / 3 * norm;
  const auto factor =
      static_cast<T>((1 - kT) * (1 - 2 * drift) / greatest_stretch(axes.rows(), kernels));
  const auto margin = static_cast<T>(4 * error / kT);

  T* next = memory_.emplace((samples.count + (is_one_cloud ? 0 : queries.count)) * width).data();
  const auto sketch = [&](Rows<const T> points) {
    T* const rows = std::exchange(next, next + points.count * width);
    kernels.project(points, ruler.scale, axes.rows(), rows, workers);
    return Sketch<T>{{rows, points.count, width}, factor, margin};
  };
  of_samples_ = sketch(samples);
  of_queries_ = is_one_cloud ? of_samples_ : sketch(queries);
}

template class Sketcher<float>;
template class Sketcher<double>;

}  // namespace toporeg::cpu
