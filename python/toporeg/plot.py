"""Pictures of diagrams. They need Matplotlib, which comes with the `plot` extra."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from toporeg.diagram import Diagram

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["barcode", "diagram"]

Groups = Mapping[str, Tensor] | None


def diagram(diagram: Diagram, *, groups: Groups = None, axes: "Axes | None" = None) -> "Axes":
    """Each interval of positive length as a point; those that never end lie on a line marked ∞.

    Args:
        diagram: Of one cloud, grid or graph.
        groups: Masks over the vertices, each drawn in a colour and named in a legend.
        axes: Where to draw; by default, pyplot's current axes.
    """
    axes = axes or _current_axes()
    intervals, low, infinity = _intervals(diagram, groups)
    drawn = [axes.scatter(rows[:, 0], rows[:, 1], s=16, alpha=0.75, zorder=2) for rows in intervals]
    births = torch.cat(intervals)[:, 0].tolist() or [low]
    margin = max(max(births) - low, infinity / 20 - low / 20) / 8
    axes.axline((low, low), slope=1, color="grey", linewidth=0.8)
    axes.axhline(infinity, color="grey", linewidth=0.8, linestyle="--")
    axes.annotate(
        "∞", (1, infinity), (3, 0), axes.get_yaxis_transform(), "offset points", va="center"
    )
    axes.set(xlabel="birth", ylabel="death", xlim=(low - margin, max(births) + margin))
    _name(axes, drawn, groups)
    return axes


def barcode(diagram: Diagram, *, groups: Groups = None, axes: "Axes | None" = None) -> "Axes":
    """The same intervals as bars, the longest at the top. Those that never end leave the frame."""
    axes = axes or _current_axes()
    intervals, low, infinity = _intervals(diagram, groups)
    heights = torch.cat(intervals).diff().flatten().argsort(stable=True).argsort()
    drawn = [
        axes.hlines(
            its_heights.numpy(), rows[:, 0].numpy(), rows[:, 1].numpy(), colors=f"C{colour}"
        )
        for colour, (rows, its_heights) in enumerate(
            zip(intervals, heights.split([len(rows) for rows in intervals]), strict=True)
        )
    ]
    axes.set(xlabel="from birth to death", xlim=(low - (infinity - low) / 30, infinity), yticks=[])
    _name(axes, drawn, groups)
    return axes


def _intervals(diagram: Diagram, groups: Groups) -> tuple[list[Tensor], float, float]:
    """Each group's rows, the first birth, and the value past all others that stands for ∞."""
    if diagram.killers.dim() != 2:
        raise ValueError(
            f"diagram must be of one cloud or field, but is a batch, {list(diagram.births.shape)}:"
            " pick one with Diagram(*(field[i] for field in diagram))"
        )
    rows = torch.stack([diagram.births, diagram.deaths], -1).detach().cpu().double()
    if rows.isnan().any():
        raise ValueError("diagram holds NaN, which cannot be drawn")
    lives = rows[..., 1] > rows[..., 0]
    values = rows[lives][rows[lives].isfinite()].tolist() or [0]
    low, high = min(values), max(values)
    infinity = high + ((high - low) or 1) / 8
    intervals = []
    for name, members in (groups or {"": lives}).items():
        mask = torch.as_tensor(members, device="cpu")
        if mask.dtype != torch.bool or mask.shape != lives.shape:
            raise ValueError(
                f"groups[{name!r}] must be booleans of the shape {list(lives.shape)},"
                f" but is {mask.dtype} of the shape {list(mask.shape)}"
            )
        intervals.append(rows[lives & mask].clamp(max=infinity))
    return intervals, low, infinity


def _name(axes: "Axes", drawn: list[Any], groups: Groups) -> None:
    if groups:
        legend = axes.legend(drawn, ["?"] * len(groups))  # It would drop names that start with _.
        for text, name in zip(legend.get_texts(), groups, strict=True):
            text.set(text=str(name), parse_math=False)


def _current_axes() -> "Axes":
    try:
        from matplotlib import pyplot
    except ModuleNotFoundError as missing:
        raise ModuleNotFoundError(
            "toporeg.plot needs matplotlib; install the extra: pip install '.[plot]'"
        ) from missing
    return pyplot.gca()
