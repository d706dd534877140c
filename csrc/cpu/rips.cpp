#include <algorithm>

#include "cpu/clouds.h"
#include "cpu/error.h"
#include "cpu/sparse_rips.h"
#include "math/cloud_gradient.h"

namespace toporeg::cpu {
namespace {

/// Up to here a matrix of all edges is faster than a spatial tree.
template <class T>
int64_t largest_dense_size(int64_t channels) {
  return std::min({256 + 128 * channels, 2048 + 16 * channels, kMaxDenseSize<T>});
}

/// Whether no entry off the diagonal is NaN.
template <class T>
bool is_sound(Rows<const T> distances, const CloudKernels<T>& kernels) {
  for (int64_t u = 0; u < distances.count; ++u) {
    const T* const row = distances[u];
    if (!kernels.magnitude(row, distances.count).has_nan()) continue;
    for (int64_t v = 0; v < distances.count; ++v) {
      if (v != u && std::isnan(row[v])) return false;
    }
  }
  return true;
}

/// Returns false, having written nothing, if the cloud is flawed.
template <class T>
bool pair_cloud(const RipsProblem<T>& problem, int64_t index, const Pairing<T>& pairing,
                const CloudKernels<T>& kernels, Workers workers) {
  RipsCloud<T> cloud{
      problem.clouds[index], nullptr, {problem.metric, 1, 1}, problem.filtration, pairing};
  const int64_t size = cloud.points.count;
  if (size == 0) return true;
  if (problem.weights != nullptr) {
    cloud.weights = problem.weights + problem.clouds.start(index);
    if (!kernels.magnitude(cloud.weights, size).is_finite()) return false;
    const T least = *std::min_element(cloud.weights, cloud.weights + size);
    require(problem.filtration != math::Filtration::kP2 || least >= 0,
            "weights must not be negative for p=2, but got ", least);
  }
  if (problem.metric == Metric::kPrecomputed) {
    if (!is_sound(cloud.points, kernels)) return false;
  } else {
    const math::Magnitude<T> magnitude = kernels.magnitude_of(cloud.points);
    if (!magnitude.is_finite()) return false;
    cloud.ruler = math::Ruler<T>::for_sums(problem.metric, magnitude.largest());
  }
  if (problem.metric == Metric::kPrecomputed || size <= largest_dense_size<T>(cloud.points.width)) {
    kernels.dense_rips(cloud, workers);
  } else {
    sparse_rips(cloud, kernels, workers);
  }
  return true;
}

}  // namespace

template <class T>
void CloudOps<T>::rips(const RipsProblem<T>& problem, const Pairing<T>& pairing) const {
  const Clouds<T>& clouds = problem.clouds;
  require_lengths("lengths", clouds);
  const int64_t channels = problem.metric == Metric::kPrecomputed ? 32 : clouds.channels;
  const int64_t each =
      std::min(search_cost(clouds.size, channels), 40 + scan_cost(clouds.size, channels));
  workers_.for_each_job(
      clouds.count, 200 + clouds.size * each, [&](int64_t cloud, Workers workers) {
        const Pairing<T> own = pairing.from(clouds.start(cloud));
        const int64_t length = clouds.length(cloud);
        const int64_t paired = pair_cloud(problem, cloud, own, kernels_, workers) ? length : 0;
        for (int64_t vertex = paired; vertex < clouds.padded_length(cloud); ++vertex) {
          own.write_unpaired(vertex, vertex >= length);
        }
      });
}

template <class T>
void CloudOps<T>::rips_backward(const RipsProblem<T>& problem, const Pairing<const T>& pairing,
                                const T* by_deaths, T* by_points, T* by_weights) const {
  const Clouds<T>& clouds = problem.clouds;
  const int64_t cost = clouds.count * clouds.size * (clouds.channels / 4 + 16);
  workers_.worth(cost).for_each(clouds.count, [&](int64_t cloud, int) {
    const math::CloudGradient<T> gradient(problem, cloud, by_points, by_weights);
    const int64_t first = clouds.start(cloud);
    for (int64_t dying = first; dying < first + clouds.length(cloud); ++dying) {
      const int64_t u = pairing.killers[2 * dying];
      const int64_t v = pairing.killers[2 * dying + 1];
      if (u != v) {
        const auto pull = gradient.pull(u, v, pairing.deaths[dying], by_deaths[dying]);
        gradient.receive(u, v, pull, pull.slopes.by_birth_u);
        gradient.receive(v, u, pull, pull.slopes.by_birth_v);
      } else if (u >= 0) {
        gradient.poison(u);
      }
    }
  });
}

template void CloudOps<float>::rips(const RipsProblem<float>&, const Pairing<float>&) const;
template void CloudOps<double>::rips(const RipsProblem<double>&, const Pairing<double>&) const;
template void CloudOps<float>::rips_backward(const RipsProblem<float>&, const Pairing<const float>&,
                                             const float*, float*, float*) const;
template void CloudOps<double>::rips_backward(const RipsProblem<double>&,
                                              const Pairing<const double>&, const double*, double*,
                                              double*) const;

}  // namespace toporeg::cpu
