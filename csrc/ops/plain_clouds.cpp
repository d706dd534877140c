#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/full.h>
#include <ATen/ops/where.h>

#include "ops/autograd.h"
#include "ops/clouds.h"
#include "ops/plain.h"

namespace toporeg::ops::plain {
namespace {

/// Padding may hold anything.
Tensor without_padding(const Tensor& points, const OptionalTensor& lengths) {
  if (!lengths) return points;
  const Tensor real = at::arange(points.size(-2), lengths->options()).lt(lengths->unsqueeze(-1));
  return at::where(real.unsqueeze(-1), points, 0);
}

Tensor edge_values(math::Filtration filtration, const Tensor& u, const Tensor& v,
                   const Tensor& length) {
  const Tensor later = u.maximum(v);
  Tensor value = length / 2;
  if (filtration == math::Filtration::kP1) value = value + (u + v) / 2;
  if (filtration == math::Filtration::kP2) {
    const Tensor gap = (u.square() - v.square()).abs();
    const Tensor reach = (length - gap * raised(length, -1)).clamp_min(0) / 2;
    value = at::where(reach.gt(0), raised(later.square() + reach.square(), 0.5), later);
  }
  // Between equal births, p = 1 counts even an edge of no length as entering later.
  const Tensor grows =
      filtration == math::Filtration::kP1 ? value.gt(later) | u.eq(v) : value.gt(later);
  return at::where(grows, value, later);
}

}  // namespace

Tensor raised(const Tensor& base, double exponent) {
  if (exponent == 1) return base;
  const Tensor is_zero = base.le(0);
  return base.masked_fill(is_zero, 1).pow(exponent).masked_fill(is_zero, 0);
}

Tensor lengths(const Tensor& differences, Metric metric) {
  if (metric == Metric::kManhattan) return differences.abs().sum(-1);
  const Tensor squares = differences.mul(differences).sum(-1);
  return metric == Metric::kCosine ? squares / 2 : raised(squares, 0.5);
}

Tensor directions(const Tensor& points) {
  const Tensor finite = points.nan_to_num(0, 0, 0);
  const Tensor largest = finite.detach().abs().amax(-1, /*keepdim=*/true);
  const Tensor shrunk = finite / largest.masked_fill(largest.eq(0), 1);
  return at::cat({shrunk * raised(shrunk.square().sum(-1, true), -0.5), largest.eq(0)}, -1);
}

Tensor distances(const Tensor& queries, const Tensor& samples, Metric metric, double power) {
  if (metric == Metric::kManhattan) {
    return raised(lengths(queries.unsqueeze(-2) - samples.unsqueeze(-3), metric), power);
  }
  // A product needs no memory per channel. It loses digits, so the value comes from the kernel.
  const Tensor centre = samples.detach().nan_to_num(0, 0, 0).to(at::kDouble).mean(-2, true);
  const Tensor a = queries - centre;
  const Tensor b = samples - centre;
  const Tensor rough =
      a.square().sum(-1, true) + b.square().sum(-1).unsqueeze(-2) - 2 * a.matmul(b.mT());
  const Tensor exact = call_backend<distances_outputs>("toporeg::_distances", queries, samples,
                                                       static_cast<int64_t>(Metric::kEuclidean));
  const Tensor squares = with_derivatives_of(rough, exact.to(at::kDouble).square());
  return (metric == Metric::kCosine ? raised(squares / 2, power) : raised(squares, power / 2))
      .to(queries.scalar_type());
}

Tensor dtm_of(const Tensor& powers, const Tensor& counts, double mass, double power) {
  const Tensor places = at::arange(powers.size(-1), counts.options());
  const Tensor order = powers.detach().masked_fill(places.ge(counts), INFINITY).argsort(true, -1);
  const Tensor k = counts.to(at::kDouble).mul(mass).clamp_min(1);
  const Tensor shares = (k - places).clamp(0, 1).div(k).to(powers.scalar_type());
  return raised(powers.gather(-1, order).mul(shares).sum(-1), 1 / power);
}

Tensor dtm(const Tensor& queries, const Tensor& samples, const OptionalTensor& query_lengths,
           const OptionalTensor& lengths, Metric metric, double mass, double power) {
  const Tensor counts =
      lengths.value_or(at::full({}, samples.size(-2), samples.options().dtype(at::kLong)));
  const Tensor powers = distances(without_padding(queries, query_lengths),
                                  without_padding(samples, lengths), metric, power);
  return CloudBatch{queries, query_lengths}.without_padding(
      dtm_of(powers, counts.unsqueeze(-1).unsqueeze(-1), mass, power));
}

Tensor deaths(const Tensor& killers, const Tensor& points, const Tensor& weights, Metric metric,
              math::Filtration filtration) {
  const Tensor dies = killers.select(-1, 0).ge(0);
  const std::vector<Tensor> ends = killers.clamp_min(0).unbind(-1);
  const auto if_dies = [&](const Tensor& values) { return at::where(dies, values, 0); };
  Tensor length;
  if (metric == Metric::kPrecomputed) {
    const auto entry = [&](int row) {
      return points.flatten(-2).gather(-1, ends[row] * points.size(-1) + ends[1 - row]);
    };
    length = if_dies(entry(0)).maximum(if_dies(entry(1))).clamp_min(0);
  } else {
    const auto point = [&](int end) { return points.take_along_dim(ends[end].unsqueeze(-1), -2); };
    length = lengths(at::where(dies.unsqueeze(-1), point(0) - point(1), 0), metric);
  }
  if (!weights.defined()) return if_dies(length);
  return if_dies(edge_values(filtration, if_dies(weights.gather(-1, ends[0])),
                             if_dies(weights.gather(-1, ends[1])), length));
}

}  // namespace toporeg::ops::plain
