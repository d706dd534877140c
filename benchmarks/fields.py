"""Diagrams of grids and graphs on one thread of the CPU, through Python, beside their peers."""

import argparse
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from scipy.ndimage import gaussian_filter
from torch import Tensor, nn

import toporeg
from peers import sublevel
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
Rows = Iterator[Sequence[str]]

SQUARES = [(300, 300), (512, 512), (1024, 1024), (2048, 2048)]
OTHER_SHAPES = [(28, 28), (1_000_000,), (64, 64, 64)]
KINDS = ("Noise", "Smooth", "Blurred noise", "The same in 256 levels")


def field(kind: str, shape: Shape) -> Tensor:
    """A smooth field has a few waves along each axis; blurred noise has a hill every few pixels."""
    if kind == "Noise":
        return torch.randn(shape)
    if kind == "Smooth":
        places = torch.cartesian_prod(*(torch.linspace(0, 1, size) for size in shape))
        phases = places.view(*shape, -1) @ (8 * torch.randn(len(shape), 5)) + 6 * torch.rand(5)
        return phases.sin().sum(-1)
    blurred = torch.from_numpy(gaussian_filter(torch.randn(shape).numpy(), 3))
    if kind == "Blurred noise":
        return blurred
    return (255 * (blurred - blurred.min()) / (blurred.max() - blurred.min())).round()


def fields(kind: str, shape: Shape) -> list[Tensor]:
    return [field(kind, shape) for _ in range(4 if torch.Size(shape).numel() < 500_000 else 1)]


def in_turns(op: Callable[[Tensor], Any], inputs: Sequence[Tensor]) -> Step:
    turns = itertools.cycle(inputs)
    return lambda: op(next(turns))


def duel(ours: Step, peer: Step) -> str:
    times = race({"ours": ours, "peer": peer}, rounds=5, patience=2)
    return f"{show(times['ours'])}, **{times['peer'] / times['ours']:.1f}x**"


def name_of(shape: Shape) -> str:
    return " × ".join(f"{size:,}" for size in shape)


def grids() -> Rows:
    for shape in SQUARES + OTHER_SHAPES:
        ops = partial(toporeg.grid_pd0, ndim=len(shape), connectivity="full"), sublevel.gudhi_grid
        inputs = (fields(kind, shape) for kind in KINDS)
        yield name_of(shape), *(duel(*(in_turns(op, x) for op in ops)) for x in inputs)


def total_lifetime(values: Tensor) -> Tensor:
    return toporeg.grid_pd0(values, connectivity="axis").lifetimes.sum()


def gradients() -> Rows:
    losses = total_lifetime, lambda values: sublevel.cripser_lifetimes(values).sum()
    for shape in SQUARES:
        inputs = ([x.requires_grad_() for x in fields(kind, shape)] for kind in KINDS)
        yield name_of(shape), *(duel(*(forward_and_backward(f, x) for f in losses)) for x in inputs)


def graph_cases(size: int) -> Iterator[tuple[Tensor, Tensor]]:
    yield torch.randn(size), torch.randint(size, (2, 3 * size))
    points = torch.rand(size, 3)
    edges = toporeg.TopoBoundaryLoss(points, neighbours=5).edges
    assert edges is not None
    yield torch.randn(size), edges
    yield (points @ (8 * torch.randn(3, 5))).sin().sum(1), edges


def graphs() -> Rows:
    for size in 1000, 30_000, 1_000_000:
        ops = toporeg.graph_pd0, sublevel.gudhi_graph
        yield f"{size:,}", *(duel(*(partial(op, *x) for op in ops)) for x in graph_cases(size))


def model_steps(features: int, classes: int) -> Mapping[str, Step]:
    model = nn.Sequential(nn.Linear(features, 64), nn.Tanh(), nn.Linear(64, classes))
    topo = toporeg.TopoBoundaryLoss(torch.randn(2000, features) * 10)
    return {
        "loss": lambda: topo(model).backward(),
        "scan": torch.no_grad()(lambda: [model(x) for x in topo.vertices.split(topo.batch_size)]),
        "dense": lambda: model(topo.vertices).square().sum().backward(),
    }


def models() -> Rows:
    for features, classes in (2, 1), (2, 5), (20, 1), (20, 5):
        times = race(model_steps(features, classes))
        yield f"{features} features, {classes} scores", *map(show, times.values())


def bytes_per_vertex(shape: Shape, edges_each: int) -> float:
    values = torch.randn(shape)
    edges = torch.randint(len(values), (2, edges_each * len(values)))
    op = partial(toporeg.graph_pd0, edges=edges) if edges_each else toporeg.grid_pd0
    return 1e6 * peak_megabytes(partial(op, values)) / values.numel()


def memory() -> Rows:
    for shape, edges in ((2048, 2048), 0), ((6500, 6500), 0), ((10**6,), 3), ((10**7,), 3):
        title = f"A {'graph' if edges else 'grid'} of {name_of(shape)}"
        yield title, f"{in_a_fresh_process(bytes_per_vertex, shape, edges):.0f}"


TABLES = {
    grids: ("`grid_pd0` against GUDHI's `CubicalPersistence`. Target: 2x.", ("Grid", *KINDS)),
    gradients: ("Forward and backward, against cripser. Target: 5x.", ("Grid", *KINDS)),
    graphs: (
        "`graph_pd0` against GUDHI's simplex tree. Target: 10x.",
        ("Vertices", "3 random edges each, noise", "5 nearest neighbours, noise", "And smooth"),
    ),
    models: (
        "`TopoBoundaryLoss` of a perceptron with 64 hidden units, on 2,000 points.",
        ("", "Forward and backward", "The model's scan alone", "The model's backward on all"),
    ),
    memory: ("Peak memory above the input, on noise.", ("", "Bytes per vertex")),
}


def main() -> None:
    names = [table.__name__ for table in TABLES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    chosen = parser.parse_args().only
    torch.set_num_threads(1)
    print(f"PyTorch {torch.__version__}, {torch.backends.cpu.get_cpu_capability()}, float32")
    for table, (title, header) in TABLES.items():
        if table.__name__ in chosen:
            torch.manual_seed(0)
            print_table(title, header, table())


if __name__ == "__main__":
    main()
