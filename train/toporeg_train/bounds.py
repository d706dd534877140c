"""`toporeg bounds`: the separation paper's figures 1 to 5."""

from argparse import Namespace

import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from toporeg.bounds import other_mass, own_mass, phi

SIZE, RATE, STEPS = 8, 0.95, 2  # b, c and l, where a figure holds them fixed.
SIZES = (5, 8, 16, 32)
RATES = (0.8, 0.9, 0.95, 0.99)
MASSES = torch.logspace(-4, 0, 600, dtype=torch.float64)


def main(arguments: Namespace) -> None:
    figure = Figure(figsize=(13, 7.5), layout="constrained")
    panels = figure.subplot_mosaic("111222;334455")
    draw_onset(panels["1"])
    draw_phi(panels["2"])
    for c in RATES:
        panels["3"].plot(MASSES, other_mass(MASSES, SIZE, c), label=f"c = {c}")
        panels["4"].plot(MASSES, bound_from_ball(SIZE, c), label=f"c = {c}")
    for b in SIZES:
        panels["5"].plot(MASSES, bound_from_ball(b, RATE), label=f"b = {b}")
    panels["3"].set(title=f"3. T(q), for b = {SIZE}", xlabel="q, the grown ball's own mass")
    panels["4"].set(
        title=f"4. G(p), for b = {SIZE} and l = {STEPS}", xlabel="p, the ball's own mass"
    )
    panels["5"].set(
        title=f"5. G(p), for c = {RATE} and l = {STEPS}", xlabel="p, the ball's own mass"
    )
    for name in "345":
        panels[name].set(ylabel="most of the other class, s", xscale="log", yscale="log")
        panels[name].set(xlim=(1e-3, 1), ylim=(8e-4, 1.3))
    for axes in panels.values():
        axes.legend(loc="upper right", framealpha=1)
    figure.savefig(arguments.picture, dpi=110)
    print(f"The figures are in {arguments.picture}")


def bound_from_ball(b: int, c: float) -> torch.Tensor:
    bound: torch.Tensor = other_mass(own_mass(MASSES, b, c, STEPS), b, c)
    return bound


def draw_onset(axes: Axes) -> None:
    """Past the marked mass, a ball must hold less of the other class than of its own."""
    for b in SIZES:
        onset = 1 - (1 - (1 - RATE) ** 0.5) ** (1 / b)
        (line,) = axes.plot(MASSES, phi(MASSES, MASSES, b), label=f"b = {b}: q = {onset:.3f}")
        axes.plot(onset, phi(onset, onset, b), "o", color=line.get_color())
    mark_level(axes)
    axes.set(title="1. Where separation sets in", xlabel="q", ylabel="Φ(q, q; b)", xlim=(0, 0.12))


def draw_phi(axes: Axes) -> None:
    for q in 0.02, 0.05, 0.1, 0.5:
        most = other_mass(q, SIZE, RATE)
        (line,) = axes.plot(MASSES, phi(q, MASSES, SIZE), label=f"q = {q}: s ≤ {most:.3f}")
        axes.plot(most, phi(q, most, SIZE), "o", color=line.get_color())
    mark_level(axes)
    axes.set(title="2. More of one class, less of the other", xlim=(0, 0.08))
    axes.set(xlabel="s", ylabel=f"Φ(q, s; {SIZE})")


def mark_level(axes: Axes) -> None:
    axes.axhline(1 - RATE, color="grey", linestyle="--", label=f"1 − c, for c = {RATE}")
    axes.set(ylim=(0, 0.25))
