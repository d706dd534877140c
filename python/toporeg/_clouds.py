"""The arguments that the ops on point clouds share."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

Metric = Literal["euclidean", "manhattan", "cosine"]
Lengths = Tensor | Sequence[int] | int | None


def as_lengths(lengths: Lengths) -> Tensor | None:
    return None if lengths is None else torch.as_tensor(lengths)


def same_rank(first: Tensor, *others: Tensor | None) -> bool:
    """Whether all are clouds whose batches stay aligned when each gets one more leading axis."""
    rank = getattr(first, "ndim", 0)
    return rank >= 2 and all(x is None or getattr(x, "ndim", 0) == rank for x in others)
