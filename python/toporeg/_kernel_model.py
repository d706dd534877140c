"""A classifier whose scores are sums of Gaussians, in the coordinates in which it is fitted."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.linalg.lapack import dpstrf
from scipy.optimize import minimize
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from toporeg.distances import pairwise_distances

Array = NDArray[np.float64]
#: Of the Gaussians' coefficients `[centres, scores]` and the intercepts.
Penalty = Callable[[Tensor, Tensor], Tensor]

#: A Gaussian is left out if the others give all but this share of its squared norm.
TOLERANCE = 1e-6


def gaussians(rows: Tensor, centres: Tensor) -> Tensor:
    """`[rows, centres]`, for points in units of the kernel's width."""
    return (pairwise_distances(rows, centres).square_() / -2).exp_()


class Fit(NamedTuple):
    optimum: Tensor
    steps: int
    converged: bool


class KernelModel:
    """Its coordinates are `[centres + 1, scores]`, with one score for two classes.

    The last row is the intercepts, and the norm of the others is that of the scores.
    """

    def __init__(self, points: Tensor, labels: Tensor, max_centres: int) -> None:
        self.points, self.labels = points, labels
        classes = int(labels.max()) + 1
        self.centres, root = _choose_centres(points, max_centres)
        self.kernel = gaussians(points, self.centres)
        self.origin = points.new_zeros(len(self.centres) + 1, 1 if classes == 2 else classes)
        self._root = torch.block_diag(root, root.new_ones(1, 1))
        columns = torch.nn.functional.pad(self.kernel, (0, 1), value=1)
        self._design = torch.linalg.solve_triangular(self._root, columns, upper=True, left=False)
        self._curvature = self._design.T @ self._design / 8  # Half the most that the log loss has.

    def coefficients(self, coordinates: Tensor) -> tuple[Tensor, Tensor]:
        """Of the centres' Gaussians, and the intercepts."""
        both = _divide(coordinates, self._root)
        return both[:-1], both[-1]

    def fit(self, start: Tensor, alpha: float, steps: int, penalty: Penalty | None = None) -> Fit:
        """Minimises the log loss, the ridge and a penalty."""
        # Under this scaling the first two are nearly round, so L-BFGS needs few steps.
        ridge = alpha * torch.eye(len(start), dtype=start.dtype)
        scaling = torch.linalg.cholesky(self._curvature + ridge, upper=True)

        def objective(scaled: Tensor) -> Tensor:
            coordinates = _divide(scaled, scaling)
            value = log_loss(self._design @ coordinates, self.labels)
            value = value + alpha / 2 * coordinates[:-1].square().sum()
            return value if penalty is None else value + penalty(*self.coefficients(coordinates))

        fit = minimise(objective, scaling @ start, steps)
        return fit._replace(optimum=_divide(fit.optimum, scaling))


def log_loss(scores: Tensor, labels: Tensor) -> Tensor:
    """Summed over the rows."""
    if scores.shape[1] > 1:
        return cross_entropy(scores, labels, reduction="sum")
    return binary_cross_entropy_with_logits(scores[:, 0], labels.to(scores.dtype), reduction="sum")


def as_logits(scores: Tensor) -> Tensor:
    """A column for each class: the first of two has the score zero."""
    return torch.cat([torch.zeros_like(scores), scores], 1) if scores.shape[1] == 1 else scores


def minimise(objective: Callable[[Tensor], Tensor], start: Tensor, steps: int) -> Fit:
    """By L-BFGS."""

    def value_and_gradient(flat: Array) -> tuple[float, Array]:
        parameters = torch.from_numpy(flat).view_as(start).requires_grad_()
        value = objective(parameters)
        return value.item(), torch.autograd.grad(value, parameters)[0].flatten().numpy()

    result = minimize(
        value_and_gradient,
        start.flatten().numpy(),
        method="L-BFGS-B",
        jac=True,
        options={"maxiter": steps, "maxfun": 2 * steps, "ftol": 1e-7, "gtol": 1e-3},
    )
    return Fit(torch.from_numpy(result.x).view_as(start), result.nit, result.success)


def _divide(columns: Tensor, upper: Tensor) -> Tensor:
    quotient: Tensor = torch.linalg.solve_triangular(upper, columns, upper=True)
    return quotient


def _choose_centres(points: Tensor, most: int) -> tuple[Tensor, Tensor]:
    """By a pivoted Cholesky factorisation, whose upper factor is returned too."""
    candidates = points[np.random.default_rng(0).permutation(len(points))[:most]]
    factor, pivots, rank, _ = dpstrf(gaussians(candidates, candidates).numpy().T, TOLERANCE)
    return candidates[pivots[:rank] - 1], torch.from_numpy(factor[:rank, :rank]).triu()
