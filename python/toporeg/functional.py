"""The losses as functions."""

from collections.abc import Sequence
from typing import Any, Literal

from torch import Tensor

from toporeg._clouds import same_rank
from toporeg._distributed import Gather, gathered
from toporeg._native import call, scalar
from toporeg._separation import SeparationTerms, evaluate, pack

__all__ = [
    "SeparationTerms",
    "boundary_loss",
    "density_loss",
    "separation_loss",
    "separation_weights",
    "signature_loss",
]


def separation_loss(
    features: Tensor,
    labels: Tensor,
    *,
    mass: float = 0.2,
    temperature: float | None = None,
    birth_targets: Sequence[float] = (0.1, 2.5),
    margin: float = 1.8,
    length: float = 0.3,
    term_weights: Sequence[float] = (1.0, 1.0, 1.0),
    balance: bool = True,
    min_distance: float = 1e-3,
    channels: int | None = 10,
    both_orders: bool = True,
    reduction: Literal["mean", "sum"] = "mean",
    ignore_index: int = -100,
    gather: Gather = False,
    sub_batch_size: int | None = None,
    class_channels: Tensor | None = None,
    return_terms: bool = False,
) -> Any:
    """`TopoSeparationLoss`, which describes the arguments, as a function."""
    numbers = pack(mass, temperature, birth_targets, margin, length, term_weights, min_distance)
    return evaluate(
        return_terms,
        gather,
        temperature is None,
        features,
        labels,
        numbers,
        class_channels,
        channels,
        sub_batch_size,
        ignore_index,
        balance,
        both_orders,
        reduction,
    )


def separation_weights(
    queries: Tensor, near: Tensor, far: Tensor, mass: float, temperature: float
) -> Tensor:
    """The separation loss's births: softplus((dtm(x, near) − dtm(x, far)) / temperature).

    There is one for each row x of `queries` `[q, d]`; `near` is `[m, d]` and `far` is `[n, d]`.
    """
    numbers = scalar("mass", mass), scalar("temperature", temperature)
    unbatched = numbers if same_rank(queries, near, far) else None
    weights: Tensor = call("separation_weights", queries, near, far, *numbers, unbatched=unbatched)
    return weights


def density_loss(
    features: Tensor,
    labels: Tensor,
    *,
    length: float = 0.7,
    reduction: Literal["mean", "sum"] = "mean",
    ignore_index: int = -100,
    gather: Gather = False,
    sub_batch_size: int | None = None,
) -> Tensor:
    """`TopoDensityLoss`, which describes the arguments, as a function."""
    loss: Tensor = call(
        "density_loss",
        *gathered(gather, features, labels),
        scalar("length", length),
        sub_batch_size,
        ignore_index,
        reduction,
    )
    return loss


def signature_loss(x: Tensor, z: Tensor, *, gather: Gather = False) -> Tensor:
    """`TopoSignatureLoss` as a function."""
    loss: Tensor = call("signature_loss", *gathered(gather, x, z))
    return loss


def boundary_loss(
    values: Tensor, edges: Tensor | None = None, *, keep: int = 1, ndim: int | None = None
) -> Tensor:
    """The squared robustness of each surplus piece of a decision boundary, summed.

    Args:
        values: A binary classifier's scores on a grid or, `[..., V]`, on the vertices of `edges`.
        edges: `[2, E]`.
        keep: This many pieces cost nothing.
        ndim: How many of the last axes form the grid, by default all. The others are summed.
    """
    loss: Tensor = call("boundary_loss", values, edges, keep, ndim)
    return loss
