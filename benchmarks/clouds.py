"""The ops on point clouds on the CPU, through Python, beside their peers at equal thread counts."""

import argparse
import itertools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

import toporeg
from cloud_data import KINDS, points_of
from contenders import equal_groups
from peers import libraries
from timing import (
    Step,
    forward_and_backward,
    in_a_fresh_process,
    peak_megabytes,
    print_table,
    race,
    show,
)

Shape = tuple[int, ...]
Contenders = Mapping[str, Callable[[Tensor], Any]]
Rows = Iterator[Sequence[str]]

BATCHES = [
    (8, 16, 2),
    (8, 16, 128),
    (8, 256, 784),
    (64, 64, 32),
    (256, 256, 3),
    (256, 128, 128),
    (4096, 16, 8),
    (4096, 32, 128),
    (4096, 256, 16),
]
CLOUDS = [
    (1000, 2),
    (1000, 10),
    (1000, 784),
    (10_000, 3),
    (10_000, 32),
    (50_000, 2),
    (50_000, 10),
    (1_000_000, 2),
    (1_000_000, 3),
]
SLOW_CLOUDS = [
    (1_000_000, 5),
    (1_000_000, 10),
    (10_000, 784),
    (50_000, 32),
    (50_000, 128),
    (50_000, 784),
]
ONLY_MNIST = (50_000, 784)  # The peer takes a quarter of an hour of processor time on any data.
# Queries (none if they are the samples), samples, channels, neighbours.
DTMS = [
    (0, 1000, 2, 10),
    (0, 1000, 128, 200),
    (0, 10_000, 3, 2000),
    (0, 10_000, 10, 100),
    (0, 10_000, 32, 10),
    (0, 10_000, 784, 10),
    (0, 5000, 784, 1000),
    (1000, 50_000, 128, 50),
    (1000, 50_000, 784, 50),
    (100_000, 50_000, 3, 100),
    (0, 1_000_000, 2, 10),
]


@dataclass(frozen=True)
class Bench:
    mnist: Path | None
    slow: bool

    def row(
        self, title: str, shape: Shape, contenders: Contenders, backward: bool
    ) -> Sequence[str]:
        """Our time on each kind of data, and the gain over the peer that is fastest on it."""
        cells, others = [], ""
        for kind in KINDS:
            count = 8 if torch.Size(shape).numel() < 100_000 else 1
            drawn = (points_of(kind, shape, self.mnist) for _ in range(count))
            inputs = [points.requires_grad_(backward) for points in drawn if points is not None]
            if not inputs or (shape == ONLY_MNIST and kind != "MNIST"):
                cells.append("")
                continue
            times = race(
                {name: step_on(inputs, op) for name, op in contenders.items()}, rounds=3, patience=3
            )
            ours = times.pop("toporeg")
            best = min(times, key=times.__getitem__)
            cells.append(f"{show(ours)}, **{times[best] / ours:.1f}x** {best}")
            if kind == KINDS[0]:
                others = ", ".join(
                    f"{name} {times[name] / ours:,.0f}x" for name in times if name != best
                )
        return title, *cells, others

    def batches(self) -> Rows:
        for shape in BATCHES:
            contenders = {
                "toporeg": lambda x: toporeg.rips_pd0(x).lifetimes,
                "persist0": libraries.persist0_deaths,
                "PyTorch": libraries.batched_deaths,
            }
            if shape[0] <= 256:  # Its backward pass grows with the square of the batch.
                contenders["torch-topological"] = libraries.torch_topological_deaths
            yield self.row(name_of(shape), shape, contenders, backward=True)

    def single(self) -> Rows:
        for shape in CLOUDS + SLOW_CLOUDS * self.slow:
            contenders = {
                "toporeg": toporeg.rips_pd0,
                "quitefastmst": libraries.quitefastmst_deaths,
            }
            if shape[0] <= 1000:
                contenders |= {"Ripser": libraries.ripser_deaths, "GUDHI": libraries.gudhi_deaths}
            yield self.row(name_of(shape), shape, contenders, backward=False)

    def dtm(self) -> Rows:
        for queries, samples, width, k in DTMS:
            ops = {"toporeg": our_dtm, "GUDHI": libraries.gudhi_dtm}
            if width <= 32:
                ops["SciPy"] = libraries.scipy_dtm
            if (queries or samples) * samples <= 10**9:
                ops["topk"] = libraries.topk_dtm
            contenders = {name: partial(among, op, queries, k) for name, op in ops.items()}
            title = (
                f"{queries:,} among " * bool(queries) + f"{name_of((samples, width))}, k = {k:,}"
            )
            yield self.row(title, (queries + samples, width), contenders, backward=False)

    def others(self) -> Rows:
        for shape, k in ((64, 64, 32), 8), ((4000, 3), 100), ((4000, 784), 10):
            ops = {"toporeg": our_dtm, "topk": libraries.topk_dtm}
            contenders: Contenders = {name: partial(among, op, 0, k) for name, op in ops.items()}
            yield self.row(f"`dtm`, {name_of(shape)}, k = {k}", shape, contenders, backward=True)
        for shape in (128, 128), (64, 64, 32), (2000, 3), (2000, 784):
            contenders = {
                "toporeg": toporeg.pairwise_distances,
                "cdist": lambda x: torch.cdist(x, x),
            }
            yield self.row(
                f"`pairwise_distances`, {name_of(shape)}", shape, contenders, backward=True
            )
        for groups, size, width in (8, 16, 128), (100, 10, 128), (4, 256, 32):
            labels = equal_groups(groups, size)
            contenders = {
                "toporeg": partial(toporeg.TopoDensityLoss(), labels=labels),
                "persist0": partial(libraries.persist0_density_loss, groups=groups),
            }
            title = f"`TopoDensityLoss`, {name_of((groups, size, width))}"
            yield self.row(title, (groups * size, width), contenders, backward=True)
        for size in 32, 128, 512:
            images = torch.rand(size, 784)
            contenders = {
                "toporeg": partial(toporeg.TopoSignatureLoss(), images),
                "persist0": partial(libraries.persist0_signature_loss, images),
            }
            yield self.row(
                f"`TopoSignatureLoss`, {size} × 784 to 2", (size, 2), contenders, backward=True
            )

    def memory(self) -> Rows:
        for shape in (50_000, 128), (1_000_000, 3):
            peaks = [in_a_fresh_process(peak_above_input, shape, k) for k in (0, 50)]
            yield name_of(shape), *(f"{peak:.0f} MB" for peak in peaks)


def name_of(shape: Shape) -> str:
    return " × ".join(f"{size:,}" for size in shape)


def step_on(inputs: Sequence[Tensor], op: Callable[[Tensor], Any]) -> Step:
    if inputs[0].requires_grad:
        return forward_and_backward(lambda points: op(points).sum(), inputs)
    turns = itertools.cycle(inputs)
    return lambda: op(next(turns))


def our_dtm(queries: Tensor, samples: Tensor, k: int) -> Tensor:
    return toporeg.dtm(queries, samples, k / samples.shape[-2])


def among(dtm: Callable[[Tensor, Tensor, int], Any], queries: int, k: int, points: Tensor) -> Any:
    return dtm(points[:queries], points[queries:], k) if queries else dtm(points, points, k)


def peak_above_input(shape: Shape, k: int) -> float:
    points = torch.rand(shape, requires_grad=True)
    op = partial(among, our_dtm, 0, k) if k else lambda x: toporeg.rips_pd0(x).lifetimes
    return peak_megabytes(step_on([points], op))


RACE = (*KINDS, "Other peers, on uniform data")
TABLES = {
    "batches": (
        "`rips_pd0`, forward and backward. Target: 2x.",
        ("Clouds × points × channels", *RACE),
    ),
    "single": ("`rips_pd0` of one cloud, forward. Target: 2x.", ("Points × channels", *RACE)),
    "dtm": ("`dtm`, forward. Target: 2x.", ("Points × channels", *RACE)),
    "others": ("Forward and backward. Target: 2x.", ("", *RACE)),
    "memory": (
        "Peak memory above the input, forward and backward. Target for the first: 300 MB.",
        ("Points × channels", "`rips_pd0`", "`dtm`, k = 50"),
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--mnist", type=Path, help="holds train-images-idx3-ubyte.gz")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--slow", action="store_true", help="add clouds that take a peer minutes")
    arguments = parser.parse_args()
    os.environ["RAYON_NUM_THREADS"] = str(arguments.threads)  # For persist0.
    threadpool_limits(arguments.threads)
    torch.set_num_threads(arguments.threads)
    capability = torch.backends.cpu.get_cpu_capability()
    print(f"PyTorch {torch.__version__}, {capability}, float32, threads: {arguments.threads}")
    bench = Bench(arguments.mnist, arguments.slow)
    for name in arguments.only:
        torch.manual_seed(0)
        print_table(*TABLES[name], getattr(bench, name)())


if __name__ == "__main__":
    main()
