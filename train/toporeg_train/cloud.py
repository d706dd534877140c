"""`toporeg cloud`: two classes in the plane, moved by the loss alone (figures 6 to 12)."""

from argparse import Namespace
from typing import NamedTuple

import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

import toporeg
from toporeg import plot

PER_CLASS = 40
FIRST_MASS, TEMPERATURE = 0.1, 20
SQUARE = 4  # Between neighbouring centres of a chequerboard, in standard deviations.
FIRST = torch.arange(2 * PER_CLASS) < PER_CLASS
CLASSES = {"class 1": FIRST, "class 2": ~FIRST}


class Cloud(NamedTuple):
    """The first class's points, then the second's; the first is the near one."""

    points: Tensor
    mass: float

    def weights_at(self, places: Tensor) -> Tensor:
        near, far = self.points.chunk(2)
        return toporeg.separation_weights(places, near, far, self.mass, TEMPERATURE)

    def diagram(self) -> toporeg.Diagram:
        return toporeg.weighted_rips_pd0(self.points, self.weights_at(self.points))


def main(arguments: Namespace) -> None:
    mixtures = list(dict.fromkeys(arguments.components))
    figure = Figure(figsize=(16, 3.6 * len(mixtures)), layout="constrained")
    for components, row in zip(
        mixtures, figure.subplots(len(mixtures), 4, squeeze=False), strict=True
    ):
        before = mixture(components, arguments.seed)
        after = separated(before, arguments.steps)
        print(f"{components} components: {summary(after.diagram())}", flush=True)
        reach = 1.15 * max(cloud.points.abs().max().item() for cloud in (before, after))
        for column, (when, cloud) in enumerate([("before", before), ("after", after)]):
            draw_cloud(row[column], cloud, reach)
            row[column].set_title(f"{components} components and weights, {when}")
            plot.diagram(cloud.diagram(), groups=CLASSES, axes=row[2 + column])
            row[2 + column].set_title(f"diagram, {when}")
    figure.savefig(arguments.picture, dpi=100)
    print(f"The clouds and their diagrams are in {arguments.picture}")


def mixture(components: int, seed: int) -> Cloud:
    """The paper gives the two centres; for four or nine, it describes a chequerboard."""
    if components == 2:
        centres = torch.tensor([[-0.6, 0], [0.6, 0]])
        is_second = torch.tensor([False, True])
    else:
        line = torch.arange(round(components**0.5))
        squares = torch.cartesian_prod(line, line)
        centres, is_second = SQUARE * (squares - line[-1] / 2), squares.sum(1) % 2 == 1
    own_centres = (centres[~is_second], centres[is_second])
    means = torch.cat([own[torch.arange(PER_CLASS) % len(own)] for own in own_centres])
    random = torch.Generator().manual_seed(seed % 2**64)
    return Cloud(
        means + torch.randn(means.shape, generator=random, dtype=torch.float64), FIRST_MASS
    )


def separated(cloud: Cloud, steps: int) -> Cloud:
    """The steps start large: with gentler ones, a chequerboard's squares never pass each other."""
    loss = toporeg.TopoSeparationLoss(
        temperature=TEMPERATURE,
        birth_targets=(0, 1),
        margin=0.6,
        length=0,
        term_weights=(9, 1, 0.3),
        balance=False,
        both_orders=False,
        reduction="sum",
    )
    points, labels = cloud.points.clone().requires_grad_(), FIRST.long()
    optimiser = torch.optim.SGD([points], lr=1, momentum=0.9)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for step in range(steps):
        loss.mass = min(1, cloud.mass + (1 - cloud.mass) * step / (steps / 10))
        optimiser.zero_grad()
        loss(points.flip(0) if step % 2 else points, labels).backward()  # They take turns as near.
        optimiser.step()
        schedule.step()
    return Cloud(points.detach(), loss.mass)


def summary(diagram: toporeg.Diagram) -> str:
    near, far = (f"{births.min():.3f} to {births.max():.3f}" for births in diagram.births.chunk(2))
    merge, next_death = diagram.deaths[diagram.finite].topk(2).values
    return f"births {near} and {far}, a merge at {merge:.3f}, other deaths up to {next_death:.3f}"


def draw_cloud(axes: Axes, cloud: Cloud, reach: float) -> None:
    """The points, over the contours of the weight that a point would have at each place."""
    line = torch.linspace(-reach, reach, 150, dtype=torch.float64)
    weights = cloud.weights_at(torch.cartesian_prod(line, line)).view(len(line), -1).T
    shades = axes.contourf(line, line, weights, 12, cmap="Greys", alpha=0.45)
    axes.contour(shades, colors="grey", linewidths=0.4)
    axes.figure.colorbar(shades, ax=axes, shrink=0.9)
    for members in CLASSES.values():
        axes.scatter(cloud.points[members, 0], cloud.points[members, 1], s=16, zorder=3)
    axes.set_aspect("equal")
