#include <algorithm>
#include <optional>

#include "cpu/clouds.h"
#include "cpu/error.h"
#include "cpu/sketch.h"

namespace toporeg::cpu {
namespace {

/// The backward pass lists about this many neighbours at a time, or as many as there are samples
/// twice over, and always for a whole packet of queries.
constexpr int64_t kBandNeighbours = 1 << 22;

/// The trees of a sound pair of clouds, neither of them empty.
template <class T>
class Trees {
 public:
  Trees(Rows<const T> queries, Rows<const T> samples, int neighbours, const math::Ruler<T>& ruler,
        const CloudKernels<T>& kernels, Workers workers)
      : sketcher_(queries, samples, neighbours, ruler, kernels, workers),
        samples_(samples, sketcher_.of_samples(), nullptr, ruler, kernels.lanes, workers) {
    if (queries == samples) return;
    queries_.emplace(queries, sketcher_.of_queries(), nullptr, ruler, kernels.lanes, workers);
  }

  const SpatialTree<T>& samples() const { return samples_; }
  const SpatialTree<T>& queries() const { return queries_ ? *queries_ : samples_; }

 private:
  Sketcher<T> sketcher_;
  SpatialTree<T> samples_;
  std::optional<SpatialTree<T>> queries_;
};

/// One pair of clouds.
template <class T>
class DtmCloud {
 public:
  DtmCloud(const DtmProblem<T>& problem, int64_t cloud, const CloudKernels<T>& kernels,
           Workers workers)
      : problem_(problem),
        queries_(problem.queries[cloud]),
        samples_(problem.samples[cloud]),
        k_(math::Neighbours<T>::of(problem.mass, static_cast<int>(samples_.count))),
        magnitude_(kernels.magnitude_of(queries_).with(kernels.magnitude_of(samples_))),
        kernels_(kernels),
        workers_(workers) {
    // The neighbours fit in the notes just when they are few and a second search would be dear.
    if (problem.notes != nullptr &&
        k_.touched * sizeof(Neighbour<T>) <= queries_.width * sizeof(T)) {
      T* const own = static_cast<T*>(problem.notes) + problem.queries.start(cloud) * queries_.width;
      noted_ = {reinterpret_cast<Neighbour<T>*>(own), queries_.count, k_.touched};
    }
  }

  void write_values(T* values) const {
    if (!is_sound()) {
      std::fill_n(values, queries_.count, math::kNaN<T>);
      return;
    }
    const Trees<T> trees = plant();
    kernels_.find_balls({trees.samples(), trees.queries(), 0, trees.queries().places(), k_,
                         problem_.power, values, noted_, /*by_row=*/true, ruler_for_pulls()},
                        workers_);
  }

  void add_gradient(const T* by_values, T* by_queries, T* by_samples) const {
    if (queries_.count == 0) return;
    if (!is_sound()) {
      std::fill_n(by_queries, queries_.count * queries_.width, math::kNaN<T>);
      std::fill_n(by_samples, samples_.count * samples_.width, math::kNaN<T>);
      return;
    }
    const auto pull = [&](Rows<Neighbour<T>> lists, const int* owners) {
      kernels_.pull_neighbours({queries_,
                                samples_,
                                ruler_for_pulls(),
                                lists,
                                owners,
                                by_values,
                                {by_queries, queries_.count, queries_.width},
                                {by_samples, samples_.count, samples_.width}},
                               workers_);
    };
    if (noted_.data != nullptr) {
      pull(noted_, nullptr);
      return;
    }
    const Trees<T> trees = plant();
    const int places = trees.queries().places();
    const int step = 8 * kernels_.lanes;  // Bands keep the packets whole.
    const int64_t listed = std::max(kBandNeighbours, 2 * samples_.count);
    const auto band =
        static_cast<int>(std::min<int64_t>(places, (listed / k_.touched / step + 1) * step));
    const Buffer<Neighbour<T>> memory(int64_t{band} * k_.touched);
    for (int begin = 0; begin < places; begin += band) {
      const int end = begin + std::min(band, places - begin);
      const Rows<Neighbour<T>> lists{memory.data(), end - begin, k_.touched};
      kernels_.find_balls({trees.samples(), trees.queries(), begin, end, k_, problem_.power,
                           nullptr, lists, /*by_row=*/false, ruler_for_pulls()},
                          workers_);
      pull(lists, trees.queries().vertices() + begin);
    }
  }

 private:
  bool is_sound() const {
    return queries_.count > 0 && samples_.count > 0 && magnitude_.is_finite();
  }

  Trees<T> plant() const {
    const auto ruler = math::Ruler<T>::for_sums(problem_.metric, magnitude_.largest());
    return {queries_, samples_, k_.touched, ruler, kernels_, workers_};
  }

  math::Ruler<T> ruler_for_pulls() const {
    return math::Ruler<T>::for_pulls(problem_.metric, magnitude_.largest());
  }

  const DtmProblem<T>& problem_;
  Rows<const T> queries_;
  Rows<const T> samples_;
  math::Neighbours<T> k_;
  math::Magnitude<T> magnitude_;
  const CloudKernels<T>& kernels_;
  Workers workers_;
  Rows<Neighbour<T>> noted_{};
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

template <class T>
void CloudOps<T>::nearest(Rows<const T> points, Rows<int64_t> found) const {
  const auto size = static_cast<int>(points.count);
  // A DTM that counts half of its last neighbour touches just so many, however its mass rounds.
  const auto k = math::Neighbours<T>::of((static_cast<double>(found.width) - 0.5) / size, size);
  const Workers workers = workers_.worth(size * search_cost(size, points.width));
  const auto ruler =
      math::Ruler<T>::for_sums(Metric::kEuclidean, kernels_.magnitude_of(points).largest());
  const Trees<T> trees(points, points, k.touched, ruler, kernels_, workers);
  const Buffer<Neighbour<T>> lists(size * found.width);
  kernels_.find_balls({trees.samples(),
                       trees.queries(),
                       0,
                       trees.queries().places(),
                       k,
                       2,
                       nullptr,
                       {lists.data(), size, found.width},
                       /*by_row=*/true,
                       ruler},
                      workers);
  std::transform(lists.data(), lists.data() + size * found.width, found.data,
                 [](const Neighbour<T>& neighbour) { return neighbour.sample; });
}

template void CloudOps<float>::nearest(Rows<const float>, Rows<int64_t>) const;
template void CloudOps<double>::nearest(Rows<const double>, Rows<int64_t>) const;
template void CloudOps<float>::dtm(const DtmProblem<float>&, float*) const;
template void CloudOps<double>::dtm(const DtmProblem<double>&, double*) const;
template void CloudOps<float>::dtm_backward(const DtmProblem<float>&, const float*, float*,
                                            float*) const;
template void CloudOps<double>::dtm_backward(const DtmProblem<double>&, const double*, double*,
                                             double*) const;

}  // namespace toporeg::cpu
