"""Differentiable 0-dimensional persistence diagrams."""

from typing import Any, Literal, NamedTuple

from torch import Tensor

from toporeg._clouds import Lengths, Metric, as_lengths, same_rank
from toporeg._native import call, ops


class Diagram(NamedTuple):
    """One slot per vertex, so that no shape depends on the data. Leading axes are a batch.

    Padding is born and dies at zero, and is not `finite`.
    """

    births: Tensor
    """`[..., n]`, or shaped as a grid's values, as are `deaths` and `finite`."""
    deaths: Tensor
    """`inf` for a vertex that never dies. Gradient that arrives there is dropped."""
    killers: Tensor
    """What kills each vertex, or -1. In a cloud it is an edge's ends, `[..., n, 2]`. In a graph or
    a flattened grid it is the vertex whose value is the death, `[..., n, 1]`, as int32."""
    finite: Tensor
    """Whether each vertex dies."""

    @property
    def lifetimes(self) -> Tensor:
        """Death minus birth where `finite`, and zero elsewhere."""
        lifetimes: Tensor = call("lifetimes", self.births, self.deaths, self.finite, unbatched=())
        return lifetimes

    def intervals(self) -> Any:
        """The `[k, 2]` (birth, death) rows of positive length; for a batch, a list of them."""
        if self.killers.dim() > 2:
            return [Diagram(*fields).intervals() for fields in zip(*self, strict=True)]
        return ops.intervals(self.births, self.deaths)


def rips_pd0(
    points: Tensor,
    *,
    lengths: Lengths = None,
    metric: Metric | Literal["precomputed"] = "euclidean",
) -> Diagram:
    """The Rips diagram of `points` `[..., n, d]`: births are 0 and a death is an edge's length.

    Args:
        lengths: Each cloud's true size in a padded batch.
        metric: With "precomputed", `points` are matrices of distances, `[..., n, n]`.
    """
    return _of_cloud(points, None, 1.0, lengths, metric)


def weighted_rips_pd0(
    points: Tensor,
    weights: Tensor,
    *,
    p: float = 1,
    lengths: Lengths = None,
    metric: Metric | Literal["precomputed"] = "euclidean",
) -> Diagram:
    """The weighted Rips diagram of `points` `[..., n, d]` with `weights` `[..., n]`, in radii.

    Vertex x enters at its weight f(x), and at time t has a ball of radius (tᵖ − f(x)ᵖ)^(1/p). An
    edge enters when the balls at its ends touch. `p` is 1, 2 or `math.inf`; for 2, no weight may be
    negative. The other options are those of `rips_pd0`.
    """
    if weights is None:
        raise TypeError("weights must be a tensor, but got None; for no weights, use rips_pd0")
    return _of_cloud(points, weights, p, lengths, metric)


def grid_pd0(
    values: Tensor,
    *,
    ndim: int = 2,
    connectivity: Literal["freudenthal", "axis", "full"] = "freudenthal",
) -> Diagram:
    """The diagram of the sublevel sets of `values` on a grid; for superlevel sets, negate them.

    Vertices enter in the order of (value, index), each with its edges to those before it.

    Args:
        ndim: The last one to three axes are the grid, and the others a batch.
        connectivity: In the plane, "axis" gives 4 neighbours and "full" 8. "freudenthal" gives 6,
            by adding the diagonal along which all indices grow.
    """
    return _of_field(values, None, ndim, connectivity)


def graph_pd0(values: Tensor, edges: Tensor) -> Diagram:
    """As `grid_pd0`, for `values` `[..., V]` on the graph of undirected `edges` `[2, E]`."""
    if edges is None:
        raise TypeError("edges must be a tensor, but got None; for a grid, use grid_pd0")
    return _of_field(values, edges, 1, "freudenthal")


def _of_cloud(
    points: Tensor, weights: Tensor | None, p: float, lengths: Lengths, metric: str
) -> Diagram:
    unbatched = () if same_rank(points) else None
    return Diagram(
        *call("rips_pd0", points, weights, p, as_lengths(lengths), metric, unbatched=unbatched)
    )


def _of_field(values: Tensor, edges: Tensor | None, ndim: int, connectivity: str) -> Diagram:
    unbatched = [edges] if getattr(values, "ndim", 0) >= ndim else None
    return Diagram(*call("sublevel_pd0", values, edges, ndim, connectivity, unbatched=unbatched))
