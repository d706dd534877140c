#include <algorithm>
#include <optional>

#include "cpu/clouds.h"
#include "cpu/error.h"

namespace toporeg::cpu {
namespace {

/// The backward pass lists about this many neighbours at a time.
constexpr int64_t kBandNeighbours = 1 << 20;

/// One pair of clouds, sorted in space.
template <class T>
class DtmCloud {
 public:
  DtmCloud(const DtmProblem<T>& problem, int64_t cloud, const CloudKernels<T>& kernels,
           Workers workers)
      : problem_(problem),
        queries_(problem.queries[cloud]),
        samples_(problem.samples[cloud]),
        kernels_(kernels),
        workers_(workers) {
    const auto magnitude = kernels.magnitude_of(queries_).with(kernels.magnitude_of(samples_));
    if (queries_.count == 0 || samples_.count == 0 || !magnitude.is_finite()) return;
    const auto ruler = math::Ruler<T>::for_sums(problem.metric, magnitude.largest());
    sample_tree_.emplace(samples_, nullptr, ruler, kernels.lanes, workers);
    if (queries_.data != samples_.data || queries_.count != samples_.count) {
      query_tree_.emplace(queries_, nullptr, ruler, kernels.lanes, workers);
    }
  }

  void write_values(T* values) const {
    if (sample_tree_) {
      kernels_.find_balls({*sample_tree_, queries_, order(), k(), problem_.power, values, {}},
                          workers_);
    } else {
      std::fill_n(values, queries_.count, math::kNaN<T>);
    }
  }

  void add_gradient(const T* by_values, T* by_queries, T* by_samples) const {
    const int64_t channels = queries_.width;
    if (!sample_tree_) {
      if (queries_.count == 0) return;
      std::fill_n(by_queries, queries_.count * channels, math::kNaN<T>);
      std::fill_n(by_samples, samples_.count * channels, math::kNaN<T>);
      return;
    }
    const int64_t touched = k().touched;
    const int64_t step = int64_t{8} * kernels_.lanes;  // Bands keep the packets whole.
    const int64_t band =
        std::min(std::ssize(order()), step * math::divide_up(kBandNeighbours / touched + 1, step));
    const Buffer<Neighbour<T>> memory(band * touched);
    for (int64_t first = 0; first < std::ssize(order()); first += band) {
      const auto part = order().subspan(first, std::min(band, std::ssize(order()) - first));
      const Rows<Neighbour<T>> lists{memory.data(), std::ssize(part), touched};
      kernels_.find_balls({*sample_tree_, queries_, part, k(), problem_.power, nullptr, lists},
                          workers_);
      pull(part, lists, by_values, {by_queries, queries_.count, channels},
           {by_samples, samples_.count, channels});
    }
  }

 private:
  math::Neighbours<T> k() const {
    return math::Neighbours<T>::of(problem_.mass, static_cast<int>(samples_.count));
  }

  std::span<const int> order() const {
    const SpatialTree<T>& tree = query_tree_ ? *query_tree_ : *sample_tree_;
    return {tree.vertices(), static_cast<size_t>(tree.places())};
  }

  /// Each task takes some channels of one side, so no sum's order depends on the threads.
  void pull(std::span<const int> queries, Rows<Neighbour<T>> lists, const T* by_values,
            Rows<T> by_queries, Rows<T> by_samples) const {
    constexpr int64_t kChannels = 128;
    workers_.for_each(2 * math::divide_up(queries_.width, kChannels), [&](int64_t task, int) {
      const int64_t left = task / 2 * kChannels;
      const int64_t width = std::min(kChannels, queries_.width - left);
      for (int64_t i = 0; i < lists.count; ++i) {
        const int query = queries[i];
        if (query == SpatialTree<T>::kPadding) continue;
        for (const Neighbour<T>& neighbour : std::span(lists[i], lists.width)) {
          math::Segment<T> segment{problem_.metric, queries_[query] + left,
                                   samples_[neighbour.sample] + left, width};
          if (task % 2 == 1) std::swap(segment.from, segment.to);
          T* const gradient = task % 2 == 1 ? by_samples[neighbour.sample] : by_queries[query];
          segment.pull(neighbour.length, neighbour.slope * by_values[query], gradient + left);
        }
      }
    });
  }

  const DtmProblem<T>& problem_;
  Rows<const T> queries_;
  Rows<const T> samples_;
  const CloudKernels<T>& kernels_;
  Workers workers_;
  std::optional<SpatialTree<T>> sample_tree_;  // None if there is nothing sound to search.
  std::optional<SpatialTree<T>> query_tree_;   // None if the queries are the samples.
};

}  // namespace

template <class T>
int64_t CloudOps<T>::dtm_cost(const DtmProblem<T>& problem) {
  const int64_t size = problem.samples.size;
  const auto neighbours = static_cast<int64_t>(problem.mass * static_cast<double>(size));
  return 100 * size +
         problem.queries.size * (search_cost(size, problem.samples.channels) + 8 * neighbours);
}

template <class T>
void CloudOps<T>::dtm(const DtmProblem<T>& problem, T* values) const {
  const Clouds<T>& queries = problem.queries;
  require_lengths("lengths", problem.samples);
  require_lengths("query_lengths", queries);
  workers_.for_each_job(queries.count, dtm_cost(problem), [&](int64_t cloud, Workers workers) {
    T* const own = values + queries.start(cloud);
    DtmCloud<T>(problem, cloud, kernels_, workers).write_values(own);
    std::fill(own + queries.length(cloud), own + queries.size, T{0});
  });
}

template <class T>
void CloudOps<T>::dtm_backward(const DtmProblem<T>& problem, const T* by_values, T* by_queries,
                               T* by_samples) const {
  const Clouds<T>& queries = problem.queries;
  workers_.for_each_job(queries.count, dtm_cost(problem), [&](int64_t cloud, Workers workers) {
    DtmCloud<T>(problem, cloud, kernels_, workers)
        .add_gradient(by_values + queries.start(cloud),
                      by_queries + queries.start(cloud) * queries.channels,
                      by_samples + problem.samples.start(cloud) * queries.channels);
  });
}

template void CloudOps<float>::dtm(const DtmProblem<float>&, float*) const;
template void CloudOps<double>::dtm(const DtmProblem<double>&, double*) const;
template void CloudOps<float>::dtm_backward(const DtmProblem<float>&, const float*, float*,
                                            float*) const;
template void CloudOps<double>::dtm_backward(const DtmProblem<double>&, const double*, double*,
                                             double*) const;

}  // namespace toporeg::cpu
