"""Differentiable 0-dimensional persistence diagrams."""

from typing import Any, NamedTuple

from torch import Tensor

from toporeg._native import ops


class Diagram(NamedTuple):
    """One slot per vertex, so that no shape depends on the data. Leading axes are a batch."""

    births: Tensor
    """`[..., n]`."""
    deaths: Tensor
    """`[..., n]`; `inf` for a vertex that never dies. Gradient that arrives there is dropped."""
    killers: Tensor
    """`[..., n, 2]`: the two ends of the edge that kills each vertex, or -1."""
    finite: Tensor
    """`[..., n]`: whether each vertex dies."""

    @property
    def lifetimes(self) -> Tensor:
        """Death minus birth where `finite`, and zero elsewhere."""
        lifetimes: Tensor = ops.lifetimes(self.births, self.deaths, self.finite)
        return lifetimes

    def intervals(self) -> Any:
        """The `[k, 2]` (birth, death) rows of positive length; for a batch, a list of them."""
        if self.births.dim() > 1:
            return [Diagram(*fields).intervals() for fields in zip(*self, strict=True)]
        return ops.intervals(self.births, self.deaths)


def rips_pd0(points: Tensor) -> Diagram:
    """The Rips diagram of `points` `[..., n, d]`: births are 0 and a death is an edge's length."""
    return Diagram(*ops.rips_pd0(points, None))


def weighted_rips_pd0(points: Tensor, weights: Tensor) -> Diagram:
    """The weighted Rips diagram of `points` `[..., n, d]` with `weights` `[..., n]`, in radii.

    Vertex x enters at its weight f(x), and an edge of length d at
    max(f(x), f(y), (f(x) + f(y) + d) / 2).
    """
    if weights is None:
        raise TypeError("weights must be a tensor, but got None; for no weights, use rips_pd0")
    return Diagram(*ops.rips_pd0(points, weights))
