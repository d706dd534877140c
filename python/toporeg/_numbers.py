"""The separation loss's numbers travel in a tensor, so that changing one recompiles nothing."""

from collections.abc import Sequence

import torch
from torch import Tensor

NAMES = (
    "mass",
    "temperature",
    "birth_targets",
    "margin",
    "length",
    "term_weights",
    "min_distance",
)


def pack(
    mass: float,
    temperature: float,
    birth_targets: Sequence[float],
    margin: float,
    length: float,
    term_weights: Sequence[float],
    min_distance: float,
) -> Tensor:
    """The fields of `math::SeparationNumbers`, on the CPU."""
    for name, given, count in (
        ("birth_targets", birth_targets, 2),
        ("term_weights", term_weights, 3),
    ):
        if not hasattr(given, "__len__") or len(given) != count:
            raise ValueError(f"{name} must be {count} numbers, but got {given!r}")
    values = [mass, temperature, *birth_targets, margin, length, *term_weights, min_distance]
    if torch.compiler.is_compiling():
        # A float stays symbolic in a product, whereas torch.tensor would specialise on it.
        one = torch.ones((), dtype=torch.float64, device="cpu")
        return torch.stack([one * value for value in values])
    return torch.tensor(values, dtype=torch.float64, device="cpu")
