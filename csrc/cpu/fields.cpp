#include "cpu/fields.h"

#include <atomic>
#include <optional>

#include "cpu/error.h"
#include "cpu/graph_basins.h"
#include "cpu/grid_basins.h"

namespace toporeg::cpu {
namespace {

/// Finds what kills each minimum of any field on one grid or graph.
template <class T>
class Solver {
 public:
  Solver(const Fields<T>& fields, const Kernels<T>& kernels)
      : size_(fields.size), edges_(fields.edges), kernels_(kernels) {
    if (!fields.is_graph()) stencil_.emplace(fields.grid, size_);
    for (const int64_t end : std::span(edges_.data, edges_.count * edges_.width)) {
      if (end >= 0 && end < size_) continue;
      require(false, "edges must hold indices of the ", size_, " vertices, but got ", end);
    }
  }

  /// In rough nanoseconds.
  int64_t cost() const { return int64_t{8} * size_ + 30 * edges_.width; }

  /// Calls `use` with all the minima of `values`, none of which is NaN.
  template <class Use>
  void solve(const T* values, Workers workers, const Use& use) const {
    if (stencil_) {
      use(GridBasins<T>(*stencil_, values, kernels_, workers).minima());
    } else {
      use(GraphBasins<T>(values, size_, edges_).minima());
    }
  }

 private:
  int size_;
  Rows<const int64_t> edges_;
  std::optional<Stencil> stencil_;
  const Kernels<T>& kernels_;
};

}  // namespace

template <class T>
void FieldOps<T>::sublevel(const Fields<T>& fields, const FieldDiagram<T>& diagram) const {
  if (fields.is_empty()) return;
  const Solver<T> solver(fields, kernels_);
  const int64_t vertices = fields.count * fields.size;
  workspace::prefer_huge_pages(diagram.births, vertices * sizeof(T));
  workspace::prefer_huge_pages(diagram.deaths, vertices * sizeof(T));
  workspace::prefer_huge_pages(diagram.killers, vertices * sizeof(int));
  workspace::prefer_huge_pages(diagram.finite, vertices);
  workers_.for_each_job(fields.count, solver.cost(), [&](int64_t field, Workers workers) {
    const T* const values = fields[field];
    const FieldDiagram<T> own = diagram.from(field * fields.size);
    std::atomic<bool> has_nan = false;
    for_each_part(fields.size, workers, [&](int begin, int end) {
      if (!kernels_.write_instant_deaths(values, own, begin, end)) has_nan = true;
    });
    if (has_nan) {
      for (int vertex = 0; vertex < fields.size; ++vertex) own.write(vertex, vertex, math::kNaN<T>);
      return;
    }
    solver.solve(values, workers, [&](std::span<const Minimum> minima) {
      for (const auto [vertex, saddle] : minima) {
        own.write(vertex, saddle, saddle == math::kNoVertex ? math::kInfinity<T> : values[saddle]);
      }
    });
  });
}

template <class T>
void FieldOps<T>::boundary(const Fields<T>& scores, T* pieces) const {
  if (scores.is_empty()) return;
  const Solver<T> solver(scores, kernels_);
  workspace::prefer_huge_pages(pieces, scores.count * scores.size * sizeof(T));
  workers_.for_each_job(scores.count, 2 * solver.cost(), [&](int64_t field, Workers workers) {
    const T* const values = scores[field];
    T* const own = pieces + field * scores.size;
    std::fill_n(own, scores.size, T{0});
    if (!kernels_.clouds.magnitude(values, scores.size).is_finite()) {
      own[0] = math::kNaN<T>;
      return;
    }
    const auto count = [&](std::span<const Minimum> minima) {
      for (const auto [vertex, saddle] : minima) {
        const int critical = math::critical_vertex(values, vertex, saddle);
        if (critical != math::kNoVertex) own[critical] += 1;
      }
    };
    solver.solve(values, workers, count);
    const Buffer<T> negated(scores.size);
    std::transform(values, values + scores.size, negated.data(), std::negate<>());
    solver.solve(negated.data(), workers, count);
  });
}

template class FieldOps<float>;
template class FieldOps<double>;

}  // namespace toporeg::cpu
