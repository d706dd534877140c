#include "cpu/clouds.h"
#include "cpu/workspace.h"

namespace toporeg::cpu {
namespace {

template <class T>
T largest_coordinate(const CloudPairs<T>& pairs, int64_t cloud, const CloudKernels<T>& kernels) {
  return kernels.magnitude_of(pairs.queries[cloud])
      .with(kernels.magnitude_of(pairs.samples[cloud]))
      .largest();
}

}  // namespace

template <class T>
void CloudOps<T>::distances(const CloudPairs<T>& pairs, T* distances) const {
  const int64_t entries = pairs.queries.size * pairs.samples.size;
  const int64_t cost = 100 + scan_cost(entries, pairs.queries.channels);
  workspace::prefer_huge_pages(distances, pairs.queries.count * entries * sizeof(T));
  workers_.for_each_job(pairs.queries.count, cost, [&](int64_t cloud, Workers workers) {
    const auto ruler =
        math::Ruler<T>::for_sums(pairs.metric, largest_coordinate(pairs, cloud, kernels_));
    kernels_.distances(pairs.queries[cloud], pairs.samples[cloud], ruler,
                       distances + cloud * entries, workers);
  });
}

template <class T>
void CloudOps<T>::distances_backward(const CloudPairs<T>& pairs, Side side, const T* distances,
                                     const T* by_distances, T* by_points) const {
  const Clouds<T>& targets = side == Side::kSamples ? pairs.samples : pairs.queries;
  const Clouds<T>& pivots = side == Side::kSamples ? pairs.queries : pairs.samples;
  const int64_t entries = targets.size * pivots.size;
  const int64_t cost = 100 + scan_cost(entries, targets.channels);
  workers_.for_each_job(targets.count, cost, [&](int64_t cloud, Workers workers) {
    const auto ruler =
        math::Ruler<T>::for_pulls(pairs.metric, largest_coordinate(pairs, cloud, kernels_));
    kernels_.distances_backward(
        {targets[cloud],
         pivots[cloud],
         ruler,
         side,
         distances + cloud * entries,
         by_distances + cloud * entries,
         {by_points + targets.start(cloud) * targets.channels, targets.size, targets.channels}},
        workers);
  });
}

template void CloudOps<float>::distances(const CloudPairs<float>&, float*) const;
template void CloudOps<double>::distances(const CloudPairs<double>&, double*) const;
template void CloudOps<float>::distances_backward(const CloudPairs<float>&, Side, const float*,
                                                  const float*, float*) const;
template void CloudOps<double>::distances_backward(const CloudPairs<double>&, Side, const double*,
                                                   const double*, double*) const;

}  // namespace toporeg::cpu
