#include "cpu/rips.h"

#include "cpu/magnitude.h"
#include "math/filtration.h"
#include "math/scale.h"

namespace toporeg::cpu {

template <class T>
void rips(const Clouds<T>& clouds, T* deaths, int64_t* killers, const Kernels<T>& kernels,
          Workers workers) {
  const int64_t size = clouds.size;
  if (size == 0) return;
  const int64_t work = clouds.count * (size * size * (clouds.channels + 16) / 32 + 200);
  workers.worth(work).for_each(clouds.count, [&](int64_t cloud, int) {
    const int64_t first = cloud * size;
    const Rows<const T> points{clouds.points + first * clouds.channels, size, clouds.channels};
    const T* const weights = clouds.weights == nullptr ? nullptr : clouds.weights + first;
    const T magnitude = largest_magnitude(std::span(points.data, size * clouds.channels));
    if (std::isfinite(magnitude) &&
        (weights == nullptr || std::isfinite(largest_magnitude(std::span(weights, size))))) {
      kernels.rips(
          {points, weights, math::unit_scale(magnitude), deaths + first, killers + 2 * first});
      return;
    }
    std::fill_n(deaths + first, size, math::kNaN<T>);
    for (int64_t i = 0; i < 2 * size; ++i) killers[2 * first + i] = i / 2;
  });
}

template <class T>
void rips_backward(const Clouds<T>& clouds, const T* deaths, const int64_t* killers,
                   const T* by_deaths, T* by_points, T* by_weights, Workers workers) {
  const int64_t channels = clouds.channels;
  const int64_t work = clouds.count * clouds.size * (channels + 16);
  workers.worth(work).for_each(clouds.count, [&](int64_t cloud, int) {
    const int64_t first = cloud * clouds.size;
    for (int64_t vertex = first; vertex < first + clouds.size; ++vertex) {
      if (std::isinf(deaths[vertex])) continue;
      const int64_t u = first + killers[2 * vertex];
      const int64_t v = first + killers[2 * vertex + 1];
      if (std::isnan(deaths[vertex])) {
        std::fill_n(by_points + vertex * channels, channels, math::kNaN<T>);
        if (clouds.weights != nullptr) by_weights[vertex] = math::kNaN<T>;
        continue;
      }
      T slope = by_deaths[vertex];
      if (clouds.weights != nullptr) {
        const auto slopes = math::edge_slopes(clouds.weights[u], clouds.weights[v], deaths[vertex]);
        by_weights[u] += slope * slopes.by_birth_u;
        by_weights[v] += slope * slopes.by_birth_v;
        slope *= slopes.by_length;
      }
      math::pull_apart(clouds.points + u * channels, clouds.points + v * channels, channels, slope,
                       by_points + u * channels, by_points + v * channels);
    }
  });
}

template void rips(const Clouds<float>&, float*, int64_t*, const Kernels<float>&, Workers);
template void rips(const Clouds<double>&, double*, int64_t*, const Kernels<double>&, Workers);
template void rips_backward(const Clouds<float>&, const float*, const int64_t*, const float*,
                            float*, float*, Workers);
template void rips_backward(const Clouds<double>&, const double*, const int64_t*, const double*,
                            double*, double*, Workers);

}  // namespace toporeg::cpu
