"""The parts of docs/mathematics.md that both peers spell out in PyTorch."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Options:
    mass: float = 0.2
    temperature: float = 1 / 0.15
    birth_targets: tuple[float, float] = (0.1, 2.5)
    margin: float = 1.8
    length: float = 0.3
    term_weights: tuple[float, float, float] = (1.0, 1.0, 1.0)
    balance: bool = True
    min_distance: float = 1e-3
    channels: int | None = 10
    both_orders: bool = True
    reduction: str = "mean"
    ignore_index: int = -100


def exact_distances(a: Tensor, b: Tensor) -> Tensor:
    return torch.cdist(a, b, compute_mode="donot_use_mm_for_euclid_dist")


def with_floor(distances: Tensor, floor: float) -> Tensor:
    itself = torch.eye(len(distances), dtype=torch.bool, device=distances.device)
    return distances.clamp_min(floor).masked_fill(itself, 0)


def dtm(distances: Tensor, mass: float) -> Tensor:
    """The distance to measure, given the distances to the samples on the last axis."""
    k = mass * distances.shape[-1]
    nearest = distances.topk(math.ceil(k), largest=False).values
    place = torch.arange(math.ceil(k), dtype=nearest.dtype, device=nearest.device)
    # Unlike sqrt, the norm has gradient zero at zero.
    norm: Tensor = (nearest * ((k - place).clamp_max(1) / k).sqrt()).norm(dim=-1)
    return norm


def births_from(to_near: Tensor, to_far: Tensor, temperature: float) -> Tensor:
    return torch.nn.functional.softplus((to_near - to_far) / temperature, threshold=40)


def weighted_edges(distances: Tensor, births: Tensor, p: float = 1) -> Tensor:
    u, v = births[..., :, None], births[..., None, :]
    if p == 1:
        return ((u + v + distances) / 2).maximum(u.maximum(v))
    if p == math.inf:
        return (distances / 2).maximum(u.maximum(v))
    apart = distances**2 > (u**2 - v**2).abs()
    d = distances.where(apart, 1)
    touching = (((u + v) ** 2 + d**2) * ((u - v) ** 2 + d**2)).sqrt() / (2 * d)
    return touching.where(apart, u.maximum(v))


def terms(births: Tensor, deaths: Tensor, near: int, options: Options) -> Tensor:
    """The three terms, summed over leading axes, of pairs whose first `near` vertices are near."""
    low, high = options.birth_targets
    ratio = math.expm1(-high) / math.expm1(-low) if options.balance else 1
    birth = ratio * (births[..., :near] - low).abs().sum() + (births[..., near:] - high).abs().sum()

    far_birth, far_eldest = births[..., near:].min(-1, keepdim=True)
    near_eldest = births[..., :near].argmin(-1, keepdim=True)
    vertex = torch.arange(births.shape[-1], device=births.device)
    inner = (vertex != near_eldest) & (vertex != near + far_eldest)
    margin = (options.margin + deaths - far_birth).where(inner & (vertex < near), 0).relu().sum()
    length = (deaths - births - options.length).where(inner, 0).abs().sum()
    return torch.stack([birth, margin, length])


def weigh(sums: Tensor, options: Options) -> Tensor:
    birth, margin, length = options.term_weights
    return birth * sums[0] + margin * sums[1] + length * sums[2]
