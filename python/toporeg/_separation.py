"""What the separation loss's module and function share.

Its numbers travel in a tensor, so that changing one recompiles nothing.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.compiler import is_compiling

from toporeg._native import bindings, ops

#: In the order of `math::SeparationNumbers`, each with its length if it is a sequence.
NUMBERS = {
    "mass": None,
    "temperature": None,
    "birth_targets": 2,
    "margin": None,
    "length": None,
    "term_weights": 3,
    "min_distance": None,
}


class SeparationTerms(NamedTuple):
    """Detached scalars for logging: the terms, reduced but not weighted, and the ordered pairs."""

    birth: Tensor
    margin: Tensor
    length: Tensor
    pairs: Tensor


def plain(name: str, value: Any) -> Any:
    """The option as a float or a tuple of floats, which cannot be edited in place."""
    count = NUMBERS[name]
    if count is None:
        return _plain_number(name, value)
    if not hasattr(value, "__len__") or len(value) != count:
        raise ValueError(f"{name} must be {count} numbers, but got {value!r}")
    return tuple([_plain_number(name, entry) for entry in value])


def _plain_number(name: str, value: Any) -> float:
    if isinstance(value, (float, int)):
        return value
    if not hasattr(value, "__float__") or getattr(value, "requires_grad", False):
        raise TypeError(
            f"{name} must be a plain number, which takes no gradient, but got {value!r}"
        )
    return float(value)


def pack(*options: Any) -> Tensor:
    """The `NUMBERS`, in their order, as a tensor on the CPU."""
    values: list[float] = []
    for (name, count), option in zip(NUMBERS.items(), options, strict=True):
        values += plain(name, option) if count else (_plain_number(name, option),)
    if is_compiling():
        # A float stays symbolic in a product, whereas torch.tensor would specialise on it.
        one = torch.ones((), dtype=torch.float64, device="cpu")
        return torch.stack([one * value for value in values])
    return torch.tensor(values, dtype=torch.float64, device="cpu")


def evaluate(return_terms: bool, features: Tensor, labels: Tensor, *others: Any) -> Any:
    """Calls `torch.ops.toporeg.separation_loss`."""
    if not is_compiling() and type(features) is type(labels) is Tensor and not return_terms:
        # The same code without torch.ops, whose argument parsing is a tenth of a small call.
        return bindings.separation_loss(features, labels, *others)
    loss, terms, pairs = ops.separation_loss.default(features, labels, *others)
    return (loss, SeparationTerms._make((*terms, pairs))) if return_terms else loss
