"""A scikit-learn classifier with the boundary loss. It needs the `sklearn` extra."""

import math
import warnings
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import torch
from torch import Tensor

try:
    import numpy as np
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils import check_scalar
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ModuleNotFoundError as missing:
    raise ModuleNotFoundError(
        "toporeg.estimators needs scikit-learn; install the extra: pip install '.[sklearn]'",
        name="scikit-learn",
    ) from missing

from toporeg._kernel_model import Array, KernelModel, Penalty, as_logits, gaussians
from toporeg.boundary import TopoBoundaryLoss

__all__ = ["TopoKernelClassifier"]

#: A fit with the boundary loss starts under about this much ridge, and lowers it tenfold at a time.
FIRST_ALPHA = 10


class TopoKernelClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Kernel logistic regression that pays for each spurious piece of its decision boundary.

    It minimises the summed log loss, plus `alpha` / 2 times the scores' squared norm in the
    kernel's space, plus `weight` times the boundary loss of the probabilities. Scale the features
    first.

    Args:
        width: The Gaussians' standard deviation, as a share of the root mean squared distance of
            the training rows from their mean.
        alpha: Positive.
        weight: Zero gives plain kernel logistic regression. On a grid, 1e5 all but bans islands.
        keep: As for `TopoBoundaryLoss`; by default one piece for each other class.
        neighbours: Of each row in the graph, which is the domain from three features on.
        resolution: Of the grid, which is the domain for one or two.
        max_centres: The most training rows that carry a Gaussian.
        max_iter: The most steps of L-BFGS.
    """

    def __init__(
        self,
        *,
        width: float = 1.0,
        alpha: float = 0.1,
        weight: float = 10.0,
        keep: int | None = None,
        neighbours: int = 3,
        resolution: int = 300,
        max_centres: int = 1000,
        max_iter: int = 120,
    ) -> None:
        self.width = width
        self.alpha = alpha
        self.weight = weight
        self.keep = keep
        self.neighbours = neighbours
        self.resolution = resolution
        self.max_centres = max_centres
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any) -> "TopoKernelClassifier":
        self._check_options()
        rows, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"y must hold at least two classes, but has one class, {classes[0]}")
        self.classes_ = classes
        self.length_scale_ = self.width * (float(np.sqrt(rows.var(0).sum())) or 1)
        with torch.inference_mode(False), torch.enable_grad():
            points = torch.from_numpy(rows / self.length_scale_)
            model = KernelModel(points, torch.from_numpy(labels), self.max_centres)
            coefficients, intercepts = self._solve(model)
        self.centres_ = model.centres.numpy() * self.length_scale_
        self.dual_coef_, self.intercept_ = coefficients.numpy().T, intercepts.numpy()
        return self

    def decision_function(self, X: Any) -> Array:
        return self._scores(X).squeeze(1).numpy()

    def predict_proba(self, X: Any) -> Array:
        return as_logits(self._scores(X)).softmax(1).numpy()

    def predict(self, X: Any) -> Any:
        best = as_logits(self._scores(X)).argmax(1).numpy()
        return self.classes_[best]

    def _alphas(self) -> list[float]:
        """Islands must be held down as they appear: once grown, they would only get a bridge."""
        decades = max(0, round(math.log10(FIRST_ALPHA / self.alpha))) if self.weight > 0 else 0
        return [self.alpha * 10**decade for decade in range(decades, -1, -1)]

    def _solve(self, model: KernelModel) -> tuple[Tensor, Tensor]:
        penalty = self._penalty(model) if self.weight > 0 else None
        coordinates, alphas, self.n_iter_ = model.origin, self._alphas(), 0
        for stage, alpha in enumerate(alphas):
            if share := (self.max_iter - self.n_iter_) // (len(alphas) - stage):
                coordinates, steps, converged = model.fit(coordinates, alpha, share, penalty)
                self.n_iter_ += steps
        if not converged:
            warnings.warn(
                f"L-BFGS stopped short of a minimum after {self.n_iter_} steps; raise max_iter or"
                " alpha, or lower weight",
                ConvergenceWarning,
                stacklevel=3,
            )
        return model.coefficients(coordinates)

    def _penalty(self, model: KernelModel) -> Penalty:
        keep = self.keep or len(self.classes_) - 1
        topo = TopoBoundaryLoss(
            model.points, keep=keep, neighbours=self.neighbours, resolution=self.resolution
        )
        on_domain = _gaussian_sums(model, topo)

        def penalty(weights: Tensor, intercepts: Tensor) -> Tensor:
            def probabilities(rows: Tensor) -> Tensor:
                scores = gaussians(rows, model.centres) @ weights + intercepts
                return scores.sigmoid() - 0.5 if len(intercepts) == 1 else scores.softmax(1)

            # A binary score has the same critical vertices as its probability.
            scores = on_domain(weights.detach()).add_(intercepts.detach())
            loss: Tensor = topo(
                probabilities, scores=scores if len(intercepts) == 1 else scores.softmax(1)
            )
            return self.weight * loss

        return penalty

    def _scores(self, X: Any) -> Tensor:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        points, centres = (torch.from_numpy(x / self.length_scale_) for x in (rows, self.centres_))
        weights, intercepts = torch.tensor(self.dual_coef_).T, torch.tensor(self.intercept_)
        return torch.cat([gaussians(x, centres) @ weights for x in points.split(1024)]) + intercepts

    def _check_options(self) -> None:
        for name in "width", "alpha", "weight":
            value = getattr(self, name)
            closed = "left" if name == "weight" else "neither"
            check_scalar(value, name, Real, min_val=0, max_val=math.inf, include_boundaries=closed)
            if math.isnan(value):
                raise ValueError(f"{name} must be a number, but got nan")
        for name in "keep", "neighbours", "resolution", "max_centres", "max_iter":
            if name != "keep" or self.keep is not None:
                check_scalar(getattr(self, name), name, Integral, min_val=1)


def _gaussian_sums(model: KernelModel, topo: TopoBoundaryLoss) -> Callable[[Tensor], Tensor]:
    """From the centres' weights to their sums on all vertices."""
    if topo.edges is not None:
        return model.kernel.matmul
    if len(topo.shape) == 1:
        return gaussians(topo.vertices, model.centres).matmul
    # A Gaussian is a product over the axes, so a plane of sums is one small matrix product.
    plane = topo.vertices.view(*topo.shape, 2)
    down = gaussians(plane[:, 0, :1], model.centres[:, :1])
    across = gaussians(plane[0, :, 1:], model.centres[:, 1:])
    return lambda weights: ((down * weights.T[:, None]) @ across.T).flatten(1).T
