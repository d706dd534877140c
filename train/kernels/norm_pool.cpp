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

Tensor as_tensor(const std::vector<double>& values) {
  Tensor tensor = at::empty({std::ssize(values)}, at::kFloat);
  std::ranges::copy(values, tensor.data_ptr<float>());
  return tensor;
}

/// Each channel's total of what `add(image, row)` adds to a row of zeros, summed in a fixed order.
std::vector<double> channel_totals(const Shape& shape, const auto& add) {
  Channels rows(shape.images * shape.row());
  shape.for_each_image([&](int64_t image) { add(image, &rows[image * shape.row()]); });
  std::vector<double> totals(shape.channels);
  for (auto pixel = rows.begin(); pixel != rows.end(); pixel += shape.channels) {
    for (int64_t c = 0; c < shape.channels; ++c) totals[c] += pixel[c];
  }
  return totals;
}

/// The output, the input that won each window, and each channel's mean and biased variance.
std::tuple<Tensor, Tensor, Tensor, Tensor> forward(const Tensor& maps, const Tensor& shares,
                                                   const Tensor& weight, const Tensor& bias,
                                                   double epsilon, double slope) {
  const Shape shape(maps);
  const int64_t channels = shape.channels;
  const int64_t row = shape.row();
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
  auto* outputs = output.data_ptr<float>();
  auto* winning = winners.data_ptr<float>();
  shape.for_each_image([&](int64_t image) {
    shape.for_each_window(image, [&, leak = static_cast<float>(slope)](int64_t first, int64_t to) {
      const float* top = input + first;
      const float* bottom = top + row;
#pragma omp simd
      for (int64_t c = 0; c < channels; ++c) {
        const auto better = [rises = scale[c] >= 0](float a, float b) {
          return rises ? std::max(a, b) : std::min(a, b);
        };
        const float winner =
            better(better(top[c], top[c + channels]), better(bottom[c], bottom[c + channels]));
        const float normal = (winner - centre[c]) * scale[c] + shift[c];
        winning[to + c] = winner;
        outputs[to + c] = std::max(normal, leak * normal);
      }
    });
  });
  return {output, winners, as_tensor(means), as_tensor(variances)};
}

/// Adds each channel's `scale` times `slope` to the first pixel of a window that equals its winner.
void pay_winners(const float* window, const float* winners, const float* slope, const float* scale,
                 float* to_window, int64_t channels, int64_t row) {
#pragma omp simd
  for (int64_t c = 0; c < channels; ++c) {
    const float winner = winners[c];
    float unclaimed = scale[c] * slope[c];
#pragma GCC unroll 4
    for (int corner = 0; corner < 4; ++corner) {
      const int64_t at = c + corner % 2 * channels + corner / 2 * row;
      const float claimed = window[at] == winner ? unclaimed : 0;
      to_window[at] += claimed;
      unclaimed -= claimed;
    }
  }
}

/// The gradients of `maps`, `weight` and `bias`, from that of the normalised winners.
std::tuple<Tensor, Tensor, Tensor> backward(const Tensor& to_normal, const Tensor& maps,
                                            const Tensor& shares, const Tensor& weight,
                                            const Tensor& winners, const Tensor& mean,
                                            const Tensor& variance, double epsilon) {
  const Shape shape(maps);
  const Shape pooled(winners);
  const int64_t channels = shape.channels;
  const int64_t row = shape.row();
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
  auto* leaving = to_maps.data_ptr<float>();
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
      pay_winners(input + first, winning + from, arriving + from, scale.data(), leaving + first,
                  channels, row);
    });
  });
  return {to_maps, as_tensor(to_gain), as_tensor(to_shift)};
}

}  // namespace

TORCH_LIBRARY(toporeg_train, library) {
  library.def("norm_pool", torch::dispatch(c10::DispatchKey::CPU, forward));
  library.def("norm_pool_backward", torch::dispatch(c10::DispatchKey::CPU, backward));
}
