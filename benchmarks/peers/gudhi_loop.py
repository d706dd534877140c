"""GUDHI pairs vertices with edges, one pair of groups at a time, and autograd does the rest."""

import math
from itertools import combinations

import gudhi
import numpy as np
import torch
from torch import Tensor

from peers import formulas
from peers.formulas import Options


def deaths_of(edges: Tensor, births: Tensor) -> Tensor:
    """Each vertex's death. GUDHI is given places in a strict order, so it drops no empty bar."""
    count = len(births)
    lower, higher = np.triu_indices(count, 1)
    entries = np.concatenate([births.numpy(force=True), edges.numpy(force=True)[lower, higher]])
    places = np.empty(len(entries))
    places[entries.argsort(kind="stable")] = np.arange(len(entries))
    matrix = np.diag(places[:count])
    matrix[lower, higher] = matrix[higher, lower] = places[count:]

    complex_ = gudhi.SimplexTree.create_from_array(matrix)
    complex_.compute_persistence(persistence_dim_max=count == 1)
    bars = torch.as_tensor(complex_.flag_persistence_generators()[0], dtype=torch.int64)
    return torch.full_like(births, torch.inf).scatter(0, bars[:, 0], edges[bars[:, 1], bars[:, 2]])


def groups_of(labels: Tensor, ignored: int, sub_batch_size: int | None) -> list[list[int]]:
    groups: dict[int, list[int]] = {}
    for row, label in enumerate(labels.tolist()):
        if label != ignored:
            groups.setdefault(row // sub_batch_size if sub_batch_size else label, []).append(row)
    return list(groups.values())


def channels_of(features: Tensor, groups: list[list[int]], count: int | None) -> list[Tensor]:
    values = features.detach().double()
    overall = values[[row for group in groups for row in group]].mean(0)
    return [(overall - values[group].mean(0)).argsort(stable=True)[:count] for group in groups]


def adapted(features: Tensor, groups: list[list[int]]) -> tuple[Tensor, float]:
    """The standardised features, and the weight from their analysis of variance."""
    rows = [row for group in groups for row in group]
    variance, mean = torch.var_mean(features[rows], 0, correction=0)
    standard = torch.zeros_like(features)
    standard[rows] = (features[rows] - mean) / (variance + variance.mean() / 10).sqrt()
    explained = 0.0
    if len(rows) > len(groups):
        within = sum(len(x) * standard[x].var(0, correction=0).sum().item() for x in groups)
        explained = 1 - within / (len(rows) - len(groups)) / standard[rows].var(0).sum().item()
    return standard, 3 * (min(max(math.ceil(128 * explained - 64), 1), 64) / 64) ** 2


def separation_terms(
    features: Tensor,
    labels: Tensor,
    options: Options,
    sub_batch_size: int | None = None,
    class_channels: Tensor | None = None,
) -> tuple[Tensor, int]:
    """The three reduced terms and the number of ordered pairs."""
    groups = groups_of(labels, options.ignore_index, sub_batch_size)
    classes = [int(labels[group[0]]) for group in groups]
    if class_channels is not None:
        channels = list(class_channels[classes])
    elif options.channels is not None:
        channels = channels_of(features, groups, options.channels)
    else:
        channels = []
    pairs = [(i, j) for i, j in combinations(range(len(groups)), 2) if classes[i] != classes[j]]
    if options.both_orders:
        pairs += [(j, i) for i, j in pairs]

    sums, rows = features[:0].sum().expand(3), 0
    for i, j in pairs:
        points, near = features[groups[i] + groups[j]], len(groups[i])
        if channels:
            points = points[:, torch.cat([channels[i], channels[j]]).unique()]
        distances = formulas.exact_distances(points, points)
        distances = formulas.with_floor(distances, options.min_distance)
        to_near = formulas.dtm(distances[:, :near], options.mass)
        to_far = formulas.dtm(distances[:, near:], options.mass)
        births = formulas.births_from(to_near, to_far, options.temperature)
        deaths = deaths_of(formulas.weighted_edges(distances, births), births)
        sums, rows = sums + formulas.terms(births, deaths, near, options), rows + len(points)
    return sums / max(rows, 1) if options.reduction == "mean" else sums, len(pairs)


def separation_loss(features: Tensor, labels: Tensor, options: Options) -> Tensor:
    return formulas.weigh(separation_terms(features, labels, options)[0], options)
