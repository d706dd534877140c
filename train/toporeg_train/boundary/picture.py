"""Decision boundaries in the plane."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from sklearn.exceptions import ConvergenceWarning

from toporeg.estimators import TopoKernelClassifier
from toporeg_train.boundary.folds import Fold
from toporeg_train.tables.read import Table

COLUMNS = 4
WEIGHTS = (0, 1e3, 1e4, 1e5)


def draw(models: Mapping[str, Any], fold: Fold, table: Table) -> Figure:
    """Each tuned model, and below them one that overfits, as the boundary loss grows."""
    rows = -(-len(models) // COLUMNS) + 1
    figure = Figure(figsize=(3.3 * COLUMNS, 3.3 * rows), layout="constrained")
    for place, (name, model) in enumerate(models.items(), 1):
        draw_boundary(figure.add_subplot(rows, COLUMNS, place), name, model, fold)
    for place, weight in enumerate(WEIGHTS, (rows - 1) * COLUMNS + 1):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # A stiff penalty has many kinks.
            model = TopoKernelClassifier(width=0.2, alpha=0.3, weight=weight).fit(
                fold.rows, fold.labels
            )
        title = f"Narrow, weight {weight:,.0f}"
        draw_boundary(figure.add_subplot(rows, COLUMNS, place), title, model, fold)
    figure.supxlabel(table.names[0], parse_math=False)
    figure.supylabel(table.names[1], parse_math=False)
    figure.suptitle("The first fold's training rows, and its test errors")
    return figure


def draw_boundary(axes: Axes, title: str, model: Any, fold: Fold) -> None:
    line = np.linspace(0, 1, 300)
    plane = np.stack(np.meshgrid(line, line), -1)
    classes = model.predict(plane.reshape(-1, 2)).reshape(plane.shape[:2])
    palette = ListedColormap([f"C{k}" for k in range(fold.labels.max() + 1)])
    colours: dict[str, Any] = {"cmap": palette, "vmin": -0.5, "vmax": palette.N - 0.5}
    axes.imshow(
        classes, extent=(0, 1, 0, 1), origin="lower", alpha=0.3, interpolation="nearest", **colours
    )
    for label in np.unique(classes)[1:]:
        axes.contour(line, line, classes == label, [0.5], colors="black", linewidths=0.9)
    axes.scatter(fold.rows[:, 0], fold.rows[:, 1], 5, fold.labels, linewidths=0, **colours)
    error = np.mean(model.predict(fold.test_rows) != fold.test_labels)
    axes.set(title=f"{title}: {error:.1%}", xticks=[], yticks=[])
