"""The arguments that the ops on point clouds share."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

Metric = Literal["euclidean", "manhattan", "cosine"]
Lengths = Tensor | Sequence[int] | int | None


def as_lengths(lengths: Lengths) -> Tensor | None:
    return None if lengths is None else torch.as_tensor(lengths)
