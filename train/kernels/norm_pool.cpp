// Batch norm in training mode, a 2 x 2 max pool and leaky ReLU as one CPU op, for a batch in which
// image n has the share `shares[n]`. Maps are float32, [images, height, width, channels].
#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <torch/library.h>

#include <algorithm>
#include <cmath>
#include <vector>

namespace {

using at::Tensor;
using Channels = std::vector<float>;

/// Distances in floats, and the walk over an image's pooling windows.
struct Shape {
  int64_t images, height, width, channels;

  explicit Shape(const Tensor& maps)
      : images(maps.size(0)), height(maps.size(1)), width(maps.size(2)), channels(maps.size(3)) {}

  int64_t pixels() const { return height * width; }
  int64_t row() const { return width * channels; }
  std::vector<int64_t> pooled() const { return {images, height / 2, width / 2, channels}; }

  /// Calls `visit` with the offsets of each window's first pixel and of its pooled pixel.
  void for_each_window(int64_t image, const auto& visit) const {
    int64_t pooled = image * (height / 2) * (width / 2) * channels;
    for (int64_t y = 0; y + 1 < height; y += 2) {
      for (int64_t x = 0; x + 1 < width; x += 2, pooled += channels) {
        visit((image * height + y) * row() + x * channels, pooled);
      }
    }
  }

  void for_each_image(const auto& visit) const {
    at::parallel_for(0, images, 1, [&](int64_t begin, int64_t end) {
      for (int64_t image = begin; image < end; ++image) visit(image);
    });
  }

  /// Spreads one value per channel along a row, so that loops over few channels stay long.
  Channels along_row(const auto& value) const {
    Channels spread(row());
    for (int64_t c = 0; c < channels; ++c) spread[c] = value(c);
    for (int64_t at = channels; at < row(); ++at) spread[at] = spread[at - channels];
    return spread;
  }
};

const float* floats(const Tensor& tensor, at::IntArrayRef shape) {
  TORCH_CHECK(tensor.is_contiguous() && tensor.sizes() == shape,
              "expected a contiguous tensor of shape ", shape, ", but got ", tensor.sizes());
  return tensor.const_data_ptr<float>();
}

/// Each channel's total of what `add(image, row)` adds to a row of zeros, summed in a fixed order.
std::vector<double> channel_totals(const Shape& shape, const auto& add) {
  Channels rows(shape.images * shape.row());
  shape.for_each_image([&](int64_t image) { add(image, &rows[image * shape.row()]); });
  std::vector<double> totals(shape.channels);
  for (auto pixel = rows.begin(); pixel != rows.end(); pixel += shape.channels) {
    std::transform(totals.begin(), totals.end(), pixel, totals.begin(), std::plus());
  }
  return totals;
}

/// The output, the input that won each window, and each channel's mean and biased variance.
std::tuple<Tensor, Tensor, Tensor, Tensor> forward(const Tensor& maps, const Tensor& shares,
                                                   const Tensor& weight, const Tensor& bias,
                                                   double epsilon, double slope) {
  const Shape shape(maps);
  const int64_t channels = shape.channels, row = shape.row();
  const float* input = floats(maps, maps.sizes());
  const float* share = floats(shares, shape.images);
  const auto average = [&](const auto& term) {
    return channel_totals(shape, [&](int64_t image, float* __restrict sums) {
      const float part = share[image] / static_cast<float>(shape.pixels());
      for (int64_t y = 0; y < shape.height; ++y) {
        const float* values = input + (image * shape.height + y) * row;
        for (int64_t at = 0; at < row; ++at) sums[at] += part * term(values[at], at);
      }
    });
  };
  const auto means = average([](float value, int64_t /*at*/) { return value; });
  const Channels centre = shape.along_row([&](int64_t c) { return means[c]; });
  const auto variances =
      average([&](float value, int64_t at) { return (value - centre[at]) * (value - centre[at]); });

  const float* gain = floats(weight, channels);
  const float* shift = floats(bias, channels);
  const Channels scale =
      shape.along_row([&](int64_t c) { return gain[c] / std::sqrt(variances[c] + epsilon); });
  const Tensor output = at::empty(shape.pooled(), maps.options());
  const Tensor winners = at::empty_like(output);
  float* outputs = output.data_ptr<float>();
  float* winning = winners.data_ptr<float>();
  shape.for_each_image([&](int64_t image) {
    shape.for_each_window(image, [&, leak = static_cast<float>(slope)](int64_t first, int64_t to) {
      const float *top = input + first, *bottom = top + row;
#pragma omp simd
      for (int64_t c = 0; c < channels; ++c) {
        const float a = top[c], b = top[c + channels], d = bottom[c], e = bottom[c + channels];
        const float most = std::max(std::max(a, b), std::max(d, e));
        const float least = std::min(std::min(a, b), std::min(d, e));
        const float winner = scale[c] < 0 ? least : most;
        const float normal = (winner - centre[c]) * scale[c] + shift[c];
        winning[to + c] = winner;
        outputs[to + c] = std::max(normal, leak * normal);
      }
    });
  });
  const Tensor mean = at::empty_like(weight), variance = at::empty_like(weight);
  std::ranges::copy(means, mean.data_ptr<float>());
  std::ranges::copy(variances, variance.data_ptr<float>());
  return {output, winners, mean, variance};
}

/// The gradients of `maps`, `weight` and `bias`, from that of the normalised winners.
std::tuple<Tensor, Tensor, Tensor> backward(const Tensor& to_normal, const Tensor& maps,
                                            const Tensor& shares, const Tensor& weight,
                                            const Tensor& winners, const Tensor& mean,
                                            const Tensor& variance, double epsilon) {
  const Shape shape(maps), pooled(winners);
  const int64_t channels = shape.channels, row = shape.row();
  const float* arriving = floats(to_normal, shape.pooled());
  const float* winning = floats(winners, shape.pooled());
  const float* input = floats(maps, maps.sizes());
  const float* share = floats(shares, shape.images);
  const float* gain = floats(weight, channels);
  const float* means = floats(mean, channels);
  const float* variances = floats(variance, channels);
  const Channels centre = shape.along_row([&](int64_t c) { return means[c]; });
  const auto precision = [&](int64_t c) { return 1 / std::sqrt(variances[c] + epsilon); };
  const Channels scale = shape.along_row([&](int64_t c) { return gain[c] * precision(c); });

  const auto total = [&](const auto& factor) {
    return channel_totals(pooled, [&](int64_t image, float* __restrict sums) {
      for (int64_t y = 0, size = pooled.row(); y < pooled.height; ++y) {
        const int64_t first = (image * pooled.height + y) * size;
        for (int64_t at = 0; at < size; ++at) sums[at] += arriving[first + at] * factor(first, at);
      }
    });
  };
  const auto to_shift = total([](int64_t /*first*/, int64_t /*at*/) { return 1.F; });
  auto to_gain = total([&](int64_t first, int64_t at) { return winning[first + at] - centre[at]; });
  for (int64_t c = 0; c < channels; ++c) to_gain[c] *= precision(c);

  // Every pixel moves the mean and the variance, and the first winner of a window the output too.
  const Channels level = shape.along_row([&](int64_t c) { return scale[c] * to_shift[c]; });
  const Channels tilt =
      shape.along_row([&](int64_t c) { return scale[c] * to_gain[c] * precision(c); });
  const Tensor to_maps = at::empty_like(maps);
  float* leaving = to_maps.data_ptr<float>();
  shape.for_each_image([&](int64_t image) {
    const float part = -share[image] / static_cast<float>(shape.pixels());
    for (int64_t y = 0; y < shape.height; ++y) {
      const int64_t first = (image * shape.height + y) * row;
#pragma omp simd
      for (int64_t at = 0; at < row; ++at) {
        leaving[first + at] = part * (level[at] + tilt[at] * (input[first + at] - centre[at]));
      }
    }
    shape.for_each_window(image, [&](int64_t first, int64_t from) {
      const float *in = input + first, *best = winning + from, *slope = arriving + from;
      const float* factor = scale.data();
      float* out = leaving + first;
      const int64_t right = channels, below = row;
#pragma omp simd
      for (int64_t c = 0; c < right; ++c) {
        const float winner = best[c];
        float unclaimed = factor[c] * slope[c];
#pragma GCC unroll 4
        for (int corner = 0; corner < 4; ++corner) {
          const int64_t at = c + corner % 2 * right + corner / 2 * below;
          const float claimed = in[at] == winner ? unclaimed : 0;
          out[at] += claimed;
          unclaimed -= claimed;
        }
      }
    });
  });
  const Tensor to_weight = at::empty_like(weight), to_bias = at::empty_like(weight);
  std::ranges::copy(to_gain, to_weight.data_ptr<float>());
  std::ranges::copy(to_shift, to_bias.data_ptr<float>());
  return {to_maps, to_weight, to_bias};
}

}  // namespace

TORCH_LIBRARY(toporeg_train, library) {
  library.def("norm_pool", torch::dispatch(c10::DispatchKey::CPU, forward));
  library.def("norm_pool_backward", torch::dispatch(c10::DispatchKey::CPU, backward));
}
