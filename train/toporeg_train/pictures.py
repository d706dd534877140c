"""Pictures of features and their diagrams."""

import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.manifold import TSNE
from torch import Tensor

import toporeg
from toporeg import plot
from toporeg.separation import PAPER_TEMPERATURE

NEAR, FAR = 3, 8


def draw_features(features: dict[str, Tensor], labels: Tensor) -> Figure:
    """One column per method: a map of all classes, above the diagram of two of them."""
    figure = Figure(figsize=(5 * len(features), 8.5), layout="constrained")
    maps, diagrams = figure.subplots(2, len(features), squeeze=False)
    for (name, rows), above, below in zip(features.items(), maps, diagrams, strict=True):
        draw_map(above, rows, labels)
        above.set_title(f"{name}: features (t-SNE)")
        draw_diagram(below, rows[labels == NEAR], rows[labels == FAR])
        below.set_title(f"weighted Rips diagram of digits {NEAR} and {FAR}")
    return figure


def draw_map(axes: Axes, features: Tensor, labels: Tensor) -> None:
    places = torch.from_numpy(TSNE(random_state=0).fit_transform(features.numpy()))
    for label in labels.unique().tolist():
        members = places[labels == label]
        axes.scatter(members[:, 0], members[:, 1], s=7, color=f"C{label}")
        x, y = members.median(0).values.tolist()
        axes.text(x, y, str(label), fontsize=14, weight="bold", ha="center", va="center")
    axes.set(xticks=[], yticks=[])


def draw_diagram(axes: Axes, near: Tensor, far: Tensor) -> None:
    """The diagram that the loss works on, here on all channels."""
    defaults, both = toporeg.TopoSeparationLoss(), torch.cat([near, far])
    weights = toporeg.separation_weights(both, near, far, defaults.mass, PAPER_TEMPERATURE)
    diagram = toporeg.weighted_rips_pd0(both, weights)
    is_near = torch.arange(len(both)) < len(near)
    plot.diagram(diagram, groups={f"digit {NEAR}": is_near, f"digit {FAR}": ~is_near}, axes=axes)
