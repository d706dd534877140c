"""The separation paper's bounds (sections 3.2 and 3.3), on how much of each class a ball holds.

Samples of `b` points from each of two classes are separated with probability `c`. A ball holds the
mass `p` of the first class. Grown by `l` steps of β, it holds `q` of the first and `s` of the
second. Given floats, a bound is a float; given tensors, a float64 tensor of their broadcast shape.
"""

import math
from operator import index
from typing import Any

import torch
from torch import Tensor

from toporeg._native import bindings

__all__ = ["other_mass", "own_mass", "phi", "psi", "separation_rate"]

Probability = float | Tensor

_BISECTIONS = 64


def phi(q: Probability, s: Probability, b: int) -> Any:
    """Φ: the chance that both samples have a point in the grown ball. It is at most 1 − c."""
    _check_counts(b=b)
    first, second = _probabilities(q=q, s=s)
    return _like((q, s), _any_of(first, b) * _any_of(second, b))


def psi(p: Probability, q: Probability, b: int, l: int) -> Any:
    """Ψ: the chance of a point in the ball, one outside the grown ball, and fewer than l between.

    Such a sample cannot be β-connected, so this is at most 1 − c as well.
    """
    _check_counts(b=b, l=l)
    inner, grown = _probabilities(p=p, q=q)
    if (grown < inner).any():
        raise ValueError(f"q must be at least p, but got q = {q} and p = {p}")
    return _like((p, q), _psi(inner, grown, b, l))


def own_mass(p: Probability, b: int, c: Probability, l: int) -> Any:
    """R: the least mass of its own class that the grown ball can hold."""
    _check_counts(b=b, l=l)
    inner, rate = _probabilities(p=p, c=c)
    low, high = inner, torch.ones_like(inner).where(_psi(inner, inner, b, l) > 1 - rate, inner)
    for _ in range(_BISECTIONS):  # Ψ falls as q rises.
        middle = (low + high) / 2
        is_enough = _psi(inner, middle, b, l) <= 1 - rate
        low, high = low.where(is_enough, middle), middle.where(is_enough, high)
    return _like((p, c), high)


def other_mass(q: Probability, b: int, c: Probability) -> Any:
    """T: the most mass of the other class that the grown ball can hold. G is T of R."""
    _check_counts(b=b)
    grown, rate = _probabilities(q=q, c=c)
    hit = _any_of(grown, b)
    return _like((q, c), _any_of((1 - rate) / hit, 1 / b).where(hit > 1 - rate, 1))


def separation_rate(
    features: Tensor,
    labels: Tensor,
    beta: float,
    gamma: float,
    b: int,
    *,
    draws: int = 1000,
    seed: int = 0,
    ignore_index: int = -100,
) -> Tensor:
    """Estimates c for each pair of classes: `[classes, classes]`, in the order of the labels.

    It is the share of `draws`, of `b` rows from each class with replacement, in which each class's
    rows connect by edges shorter than `beta`, and no edge between the two is `gamma` or shorter.
    The diagonal is zero. The bounds hold if `gamma` exceeds twice `beta`.
    """
    rates: Tensor = bindings.separation_rate(
        features, labels, beta, gamma, b, draws, index(seed) % 2**64, ignore_index
    )
    return rates


def _any_of(chance: Tensor, tries: float | Tensor) -> Tensor:
    """1 − (1 − chance)^tries, with all its digits when it is small."""
    return -(tries * (-chance).log1p()).expm1()


def _psi(p: Tensor, q: Tensor, b: int, l: int) -> Tensor:
    """Sums over the points between: their chance, times that the rest fall on both sides."""
    between = torch.arange(min(l, b - 1), dtype=p.dtype, device=p.device)
    rest, inside, outside = b - between, p[..., None], 1 - q[..., None]
    ways = math.lgamma(b + 1) - (between + 1).lgamma() - (rest + 1).lgamma()
    chance = (ways + between.xlogy((q - p)[..., None]) + rest.xlogy(inside + outside)).exp()
    rarer = (inside.minimum(outside) / (inside + outside)).nan_to_num(0)
    return (chance * (_any_of(rarer, rest) - rarer**rest)).sum(-1)


def _probabilities(**named: Probability) -> list[Tensor]:
    tensors = [torch.as_tensor(value, dtype=torch.float64) for value in named.values()]
    for name, tensor in zip(named, tensors, strict=True):
        if len(wrong := tensor[~((tensor >= 0) & (tensor <= 1))]):
            raise ValueError(f"{name} must be from 0 to 1, but got {wrong[0].item()}")
    device = next((tensor.device for tensor in tensors if not tensor.is_cpu), "cpu")
    return [tensor.to(device) for tensor in torch.broadcast_tensors(*tensors)]


def _check_counts(**named: int) -> None:
    for name, value in named.items():
        if not hasattr(value, "__index__") or value < 1:
            raise ValueError(f"{name} must be a whole number from 1, but got {value!r}")


def _like(given: tuple[Probability, ...], result: Tensor) -> Probability:
    return result if result.dim() or any(isinstance(x, Tensor) for x in given) else result.item()
