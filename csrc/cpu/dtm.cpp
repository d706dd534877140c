#include "cpu/dtm.h"

#include <optional>

#include "cpu/magnitude.h"
#include "math/scale.h"

namespace toporeg::cpu {
namespace {

/// Nothing unless all the input is finite.
template <class T>
std::optional<DtmQueries<T>> scaled(Rows<const T> queries, Rows<const T> samples, double mass) {
  const T in_queries = largest_magnitude(std::span(queries.data, queries.count * queries.width));
  const T in_samples = largest_magnitude(std::span(samples.data, samples.count * samples.width));
  if (!std::isfinite(in_queries) || !std::isfinite(in_samples)) return std::nullopt;
  return {{queries, samples, mass, math::unit_scale(std::max(in_queries, in_samples))}};
}

}  // namespace

template <class T>
void dtm(Rows<const T> queries, Rows<const T> samples, double mass, T* values,
         const Kernels<T>& kernels, Workers workers) {
  if (const auto problem = scaled(queries, samples, mass)) {
    kernels.dtm(*problem, values, workers);
  } else {
    std::fill_n(values, queries.count, math::kNaN<T>);
  }
}

template <class T>
void dtm_backward(Rows<const T> queries, Rows<const T> samples, double mass, const T* by_values,
                  T* by_queries, T* by_samples, const Kernels<T>& kernels, Workers workers) {
  if (const auto problem = scaled(queries, samples, mass)) {
    kernels.dtm_backward(*problem, by_values, {by_queries, queries.count, queries.width},
                         {by_samples, samples.count, samples.width}, workers);
  } else {
    std::fill_n(by_queries, queries.count * queries.width, math::kNaN<T>);
    std::fill_n(by_samples, samples.count * samples.width, math::kNaN<T>);
  }
}

template void dtm(Rows<const float>, Rows<const float>, double, float*, const Kernels<float>&,
                  Workers);
template void dtm(Rows<const double>, Rows<const double>, double, double*, const Kernels<double>&,
                  Workers);
template void dtm_backward(Rows<const float>, Rows<const float>, double, const float*, float*,
                           float*, const Kernels<float>&, Workers);
template void dtm_backward(Rows<const double>, Rows<const double>, double, const double*, double*,
                           double*, const Kernels<double>&, Workers);

}  // namespace toporeg::cpu
