"""Exact, differentiable distances. Points are `[..., n, d]`, and leading axes broadcast."""

from torch import Tensor

from toporeg._clouds import Lengths, Metric, as_lengths, same_rank
from toporeg._native import call, scalar


def pairwise_distances(
    a: Tensor, b: Tensor | None = None, *, metric: Metric = "euclidean"
) -> Tensor:
    """The distances `[..., m, n]` from each of `a` to each of `b` or, without `b`, of `a` itself.

    Near duplicates keep their digits, and a zero distance has zero gradient.
    """
    distances: Tensor = call(
        "pairwise_distances", a, b, metric, unbatched=() if same_rank(a, b) else None
    )
    return distances


def dtm(
    queries: Tensor,
    samples: Tensor,
    mass: float,
    *,
    power: float = 2,
    lengths: Lengths = None,
    query_lengths: Lengths = None,
    metric: Metric = "euclidean",
) -> Tensor:
    """Each query's distance to measure, `[..., q]`: a mean of its distances to its nearest samples.

    Args:
        mass: The share of the samples that count, in (0, 1]. The last one may count in part.
        power: Of the mean, at least 1.
        lengths: The samples' true sizes in a padded batch, and the queries' if they are the same
            tensor.
        query_lengths: The true sizes of other queries. Padding gets the value zero.
    """
    number = scalar("mass", mass)
    options = power, as_lengths(lengths), as_lengths(query_lengths), metric
    unbatched = [number] if same_rank(queries, samples) else None
    values: Tensor = call("dtm", queries, samples, number, *options, unbatched=unbatched)
    return values
