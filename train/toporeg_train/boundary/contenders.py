"""The methods, and the settings among which each chooses: 24, the smoothest first."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from toporeg.estimators import TopoKernelClassifier
from toporeg_train.boundary.rivals import Elastica, GraphVolume, SparseKernel, gamma_of
from toporeg_train.data import Array

Grid = list[dict[str, Sequence[float]]]

WIDTHS = (4, 2, 1, 0.5)
ALPHAS = (10, 1, 0.1, 0.01, 1e-3, 1e-4)
NEIGHBOURS = (101, 85, 71, 61, 51, 45, 39, 35, *range(31, 0, -2))


def contender(method: str, rows: Array) -> tuple[Any, Grid]:
    """`rows` are those that the inner folds are cut from."""
    if method == "k-NN":
        return KNeighborsClassifier(), [
            {"n_neighbors": [k for k in NEIGHBOURS if 2 * k <= len(rows)]}
        ]
    if method == "Logistic":
        return LogisticRegression(max_iter=1000), [{"C": np.geomspace(0.01, 1e4, 24).tolist()}]
    if method == "SVM":
        gammas = [gamma_of(rows, width) for width in WIDTHS]
        return SVC(), [{"C": np.geomspace(0.1, 1000, 6).tolist(), "gamma": gammas}]
    if method == "KLR-L1":
        return SparseKernel(), [{"alpha": (3, 1, 0.3, 0.1, 0.03, 0.01), "width": WIDTHS}]
    if method == "KLR-L2":
        return TopoKernelClassifier(weight=0), [{"alpha": ALPHAS, "width": WIDTHS}]
    model, usual, other = {
        "Elastica": (Elastica, 0.03, 0.3),
        "Volume": (GraphVolume, 0.03, 0.3),
        # A grid has every path between two regions, so it can forbid islands. A graph lacks many.
        "Topological": (TopoKernelClassifier, 1e5 if rows.shape[1] <= 2 else 10, 1),
    }[method]
    return model(), [
        {"alpha": ALPHAS[1:5], "weight": [usual], "width": WIDTHS},
        {"alpha": ALPHAS[2:4], "weight": [other], "width": WIDTHS},
    ]
