"""What the separation loss's module and function share.

Its numbers travel in a tensor, so that changing one recompiles nothing.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.compiler import is_compiling

from toporeg._distributed import Gather, gathered, place, summed
from toporeg._native import call, plain_number, scalar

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

#: The loss that adapts has it too, on its standardised channels.
PAPER_TEMPERATURE = 1 / 0.15


class SeparationTerms(NamedTuple):
    """Detached scalars for logging: the terms, reduced but not weighted, and the ordered pairs."""

    birth: Tensor
    margin: Tensor
    length: Tensor
    pairs: Tensor


def plain(name: str, value: Any) -> Any:
    """The option as a float or a tuple of floats, which cannot be edited in place."""
    count = NUMBERS[name]
    if name == "temperature" and value is None:
        return None
    if count is None:
        return plain_number(name, value)
    if not hasattr(value, "__len__") or len(value) != count:
        raise ValueError(f"{name} must be {count} numbers, but got {value!r}")
    return tuple([plain_number(name, entry) for entry in value])


def pack(*options: Any) -> Tensor:
    """The `NUMBERS`, in their order, as a tensor on the CPU."""
    values: list[float] = []
    for (name, count), option in zip(NUMBERS.items(), options, strict=True):
        given = PAPER_TEMPERATURE if name == "temperature" and option is None else option
        values += plain(name, given) if count else (plain_number(name, given),)
    if is_compiling():
        return torch.stack([scalar("", value) for value in values])
    return torch.tensor(values, dtype=torch.float64, device="cpu")


def evaluate(
    return_terms: bool, gather: Gather, adapts: bool, features: Tensor, labels: Tensor, *others: Any
) -> Any:
    """Calls `torch.ops.toporeg.separation_loss`. With several ranks, each solves its share."""
    rank, ranks = place(gather)
    features, labels = gathered(gather, features, labels)
    loss, terms, pairs = call("separation_loss", features, labels, *others, rank, ranks, adapts)
    if ranks > 1:
        both = summed(torch.cat([loss[None], terms]), gather)
        loss, terms = both[0], both[1:]
    return (loss, SeparationTerms._make((*terms.detach(), pairs))) if return_terms else loss
