"""Other libraries' diagrams and DTMs. They need the `benchmark` extra."""

from typing import Any

import numpy as np
import persist0
import quitefastmst
import ripser
import torch
from gudhi import RipsComplex
from gudhi.point_cloud.dtm import DistanceToMeasure
from scipy.spatial import KDTree
from torch import Tensor
from torch_topological.nn import VietorisRipsComplex

RIPS = VietorisRipsComplex(dim=0, n_threads=1)


def persist0_deaths(points: Tensor) -> Tensor:
    deaths: Tensor = persist0.h0_persistence(torch.cdist(points, points))[1]
    return deaths


def batched_deaths(points: Tensor) -> Tensor:
    """Prim's algorithm on all clouds at once. It skips the pairing of deaths with vertices."""
    distances = torch.cdist(points, points)
    with torch.no_grad():
        clouds = torch.arange(len(points))
        frontier, parents = (
            distances[:, 0].clone(),
            torch.zeros(points.shape[:2], dtype=torch.int64),
        )
        is_open = torch.ones_like(frontier, dtype=torch.bool)
        is_open[:, 0] = False
        for _ in range(points.shape[1] - 1):
            newest = frontier.where(is_open, torch.inf).min(1).indices
            is_open[clouds, newest] = False
            offers = distances[clouds, newest]
            parents = parents.where((offers >= frontier) | ~is_open, newest[:, None])
            frontier = frontier.minimum(offers)
    return distances.gather(2, parents[..., None])[:, 1:, 0]


def torch_topological_deaths(points: Tensor) -> Tensor:
    return torch.cat([cloud[0].diagram[:, 1] for cloud in RIPS(points)])


def persist0_density_loss(features: Tensor, groups: int) -> Tensor:
    """Only for consecutive groups of one size."""
    return (persist0_deaths(features.view(groups, -1, features.shape[1])) - 0.7).abs().mean()


def persist0_signature_loss(x: Tensor, z: Tensor) -> Tensor:
    distances = torch.stack([torch.cdist(x, x), torch.cdist(z, z)])
    u, v = persist0.h0_persistence(distances)[0].flatten(0, 1).T
    return (distances[0, u, v] - distances[1, u, v]).square().sum() / 2


def quitefastmst_deaths(points: Tensor) -> Any:
    quitefastmst.omp_set_num_threads(torch.get_num_threads())
    return quitefastmst.mst_euclid(points.numpy())[0]


def ripser_deaths(points: Tensor) -> Any:
    return ripser.ripser(points.numpy(), maxdim=0)["dgms"][0][:-1, 1]


def gudhi_deaths(points: Tensor) -> Any:
    tree = RipsComplex(points=points.numpy()).create_simplex_tree(max_dimension=1)
    tree.compute_persistence()
    return tree.persistence_intervals_in_dimension(0)[:-1, 1]


def gudhi_dtm(queries: Tensor, samples: Tensor, k: int) -> Any:
    """With its scikit-learn back end, which turns to BLAS on many channels."""
    threads = torch.get_num_threads()
    measure = DistanceToMeasure(k, implementation="sklearn", n_jobs=threads)
    return measure.fit(samples.numpy()).transform(queries.numpy())


def scipy_dtm(queries: Tensor, samples: Tensor, k: int) -> Any:
    nearest, _ = KDTree(samples.numpy()).query(queries.numpy(), k, workers=torch.get_num_threads())
    return np.sqrt(np.square(nearest).mean(1))


def topk_dtm(queries: Tensor, samples: Tensor, k: int) -> Tensor:
    """In bands of queries that stay in the cache, which is faster than one large matrix."""
    bands = queries.split(max(2**22 // samples.shape[-2], 256), -2)
    nearest = [torch.cdist(band, samples).topk(k, largest=False, sorted=False)[0] for band in bands]
    values: Tensor = torch.cat(nearest, -2).norm(dim=-1) / k**0.5
    return values
