"""The geometric and sparse regularisers, on the kernel model of `TopoKernelClassifier`."""

from typing import Any

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.multiclass import OneVsRestClassifier
from torch import Tensor

from toporeg._kernel_model import KernelModel, Penalty, as_logits
from toporeg.estimators import TopoKernelClassifier
from toporeg_train.data import Array


def gamma_of(rows: Array, width: float) -> float:
    """scikit-learn's name for the kernel that `TopoKernelClassifier` gives this `width`."""
    return 1 / (2 * width**2 * (float(rows.var(0).sum()) or 1))


def score_gradients(model: KernelModel, weights: Tensor) -> Tensor:
    """`[rows, scores, features]` at the training points, per kernel width."""
    moments = model.kernel @ (weights[:, :, None] * model.centres[:, None]).flatten(1)
    sums = model.kernel @ weights
    return moments.view(*sums.shape, -1) - sums[:, :, None] * model.points[:, None]


class Geometric(TopoKernelClassifier):
    """Its penalty is a sum over the training points, in units of their spread."""

    def _alphas(self) -> list[float]:
        return [self.alpha]


class GraphVolume(Geometric):
    """The volume of the probabilities' graph, √det(I + JJᵀ) (Bai et al., 2016)."""

    def _penalty(self, model: KernelModel) -> Penalty:
        def penalty(weights: Tensor, intercepts: Tensor) -> Tensor:
            shares = as_logits(model.kernel @ weights + intercepts).softmax(1)[:, :, None]
            slopes = as_logits(score_gradients(model, weights)) / self.width
            jacobian = shares * (slopes - (shares * slopes).sum(1, keepdim=True))
            metric = (jacobian[:, :, None] * jacobian[:, None]).sum(-1) + torch.eye(shares.shape[1])
            return self.weight * (metric.det().sqrt() - 1).sum()

        return penalty


class Elastica(Geometric):
    """Euler's elastica of the probabilities' level sets, (1 + bκ²)|∇u| (Lin et al., 2012)."""

    BENDING = 0.01
    FLAT = 1e-2  # Keeps the curvature finite where the scores have no slope.

    def _penalty(self, model: KernelModel) -> Penalty:
        features = model.points.shape[1]
        squares = torch.cdist(model.points, model.centres).square()
        laplacians = model.kernel * (squares - (features - 1))

        def penalty(weights: Tensor, intercepts: Tensor) -> Tensor:
            slopes = score_gradients(model, weights)
            steepness = (slopes.square().sum(-1) + self.FLAT).sqrt()
            normals = (slopes / steepness[:, :, None]).transpose(0, 1)
            along = normals @ model.centres.T - (normals * model.points).sum(-1, keepdim=True)
            across = ((model.kernel * along.square()) @ weights.T[:, :, None])[:, :, 0].T
            curvature = (laplacians @ weights - across) / steepness / self.width
            shares = as_logits(model.kernel @ weights + intercepts).softmax(1)[
                :, -len(intercepts) :
            ]
            lengths = shares * (1 - shares) * steepness / self.width
            return self.weight * ((1 + self.BENDING * curvature.square()) * lengths).sum()

        return penalty


class SparseKernel(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Kernel logistic regression with `alpha` times the L1 norm of the Gaussians' weights."""

    MAX_CENTRES = 1000

    def __init__(self, width: float = 1, alpha: float = 1) -> None:
        self.width, self.alpha = width, alpha

    def fit(self, X: Array, y: Array) -> "SparseKernel":
        self.centres_ = np.random.default_rng(0).permutation(X)[: self.MAX_CENTRES]
        self.gamma_ = gamma_of(X, self.width)
        # The solver needs centred columns, which are far less alike. The intercept makes up.
        self.means_ = 0.0
        self.means_ = self._columns(X).mean(0)
        solver = LogisticRegression(
            C=1 / self.alpha,
            l1_ratio=1,
            solver="liblinear",
            intercept_scaling=10,
            tol=1e-3,
            random_state=0,
        )
        self.linear_ = OneVsRestClassifier(solver).fit(self._columns(X), y)
        self.classes_ = self.linear_.classes_
        return self

    def predict(self, X: Array) -> Any:
        return self.linear_.predict(self._columns(X))

    def _columns(self, rows: Array) -> Any:
        return rbf_kernel(rows, self.centres_, self.gamma_) - self.means_
