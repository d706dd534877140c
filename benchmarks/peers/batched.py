"""All pairs at once in plain PyTorch, on all channels, for consecutive groups of one size."""

import torch
from torch import Tensor

from peers import formulas
from peers.formulas import Options


@torch.no_grad()
def killers(edges: Tensor, births: Tensor) -> Tensor:
    """For `edges` [pairs, n, n]: the flat index of the edge that kills each vertex."""
    pairs, n = births.shape
    first_rows = torch.arange(0, pairs * n, n, device=edges.device)[:, None]
    joined = [torch.zeros_like(first_rows)]
    frontier, closed = torch.full_like(births, torch.inf), torch.zeros_like(births)
    for _ in range(n - 1):  # Prim's algorithm.
        offers = edges.view(-1, n).index_select(0, (first_rows + joined[-1]).view(-1))
        frontier = frontier.minimum(offers).add_(closed.scatter_(1, joined[-1], torch.inf))
        joined.append(frontier.min(1, keepdim=True).indices)
    order = torch.cat(joined, 1)
    place = order.argsort(1)
    step, parent = edges.masked_fill(place[:, :, None] <= place[:, None, :], torch.inf).min(2)
    step, link = step.gather(1, order), order * n + parent.gather(1, order)

    # In that order, two vertices merge at the highest step between them. A vertex dies where it
    # first merges with an elder.
    after = torch.ones(n, n, dtype=torch.bool, device=edges.device).triu(1)
    height, summit = step[:, None, :].where(after, -1).cummax(2)
    age = births.argsort(dim=1, stable=True).argsort(1).gather(1, order)
    is_elder = age[:, None, :] < age[:, :, None]
    elder = height.maximum(height.mT).where(is_elder, torch.inf).min(2).indices
    itself = torch.arange(n, device=edges.device)
    killer = summit.flatten(1).gather(1, elder.minimum(itself) * n + elder.maximum(itself))
    return link.gather(1, killer).gather(1, place)


def separation_loss(features: Tensor, groups: int, options: Options) -> Tensor:
    size = len(features) // groups
    distances = formulas.with_floor(torch.cdist(features, features), options.min_distance)
    reach = formulas.dtm(distances.unflatten(1, (groups, size)), options.mass)

    pair = torch.arange(groups * (groups - 1), device=features.device)[:, None]
    near, far = pair % groups, (pair % groups + pair // groups + 1) % groups
    member = torch.arange(size, device=features.device)
    rows = torch.cat([near * size + member, far * size + member], 1)
    births = formulas.births_from(reach[rows, near], reach[rows, far], options.temperature)
    edges = formulas.weighted_edges(distances[rows[:, :, None], rows[:, None, :]], births)
    deaths = edges.flatten(1).gather(1, killers(edges, births))
    return formulas.weigh(formulas.terms(births, deaths, size, options), options) / rows.numel()
