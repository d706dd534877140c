"""Forward plus backward of the separation loss on the CPU, through Python, beside its peers."""

import argparse
from collections.abc import Iterator, Sequence
from functools import partial

import torch
from torch import Tensor

from contenders import batched_peer, equal_groups, ours, uneven_labels
from peers import gudhi_loop
from peers.formulas import Options
from timing import (
    Loss,
    Step,
    forward_and_backward,
    in_a_fresh_process,
    peak_megabytes,
    print_table,
    race,
    show,
)

# Groups, rows in each, channels.
SHAPES = [
    (2, 2, 2),
    (2, 16, 128),
    (3, 5, 7),
    (10, 3, 33),
    (50, 3, 17),
    (100, 1, 128),
    (32, 4, 128),
    (100, 5, 65),
    (100, 10, 128),
    (13, 37, 100),
    (8, 128, 128),
    (2, 512, 2),
    (8, 16, 2048),
    (32, 32, 512),
    (100, 10, 2048),
    (2, 512, 2048),
]


def steps_on(losses: dict[str, Loss], rows: int, width: int) -> dict[str, Step]:
    count = 32 if rows * width < 100_000 else 4
    inputs = [torch.randn(rows, width, requires_grad=True) for _ in range(count)]
    return {name: forward_and_backward(loss, inputs) for name, loss in losses.items()}


def gram(features: Tensor) -> Tensor:
    return (features @ features.T).sum()


def headline() -> Iterator[Sequence[str]]:
    labels = equal_groups(8, 16)
    peers: dict[str, Loss] = {
        "Batched PyTorch": batched_peer(8),
        "Batched PyTorch, compiled": torch.compile(batched_peer(8)),
        "GUDHI loop": lambda z: gudhi_loop.separation_loss(z, labels, Options(channels=None)),
        "`torch.cdist(z, z).sum()`": lambda z: torch.cdist(z, z).sum(),
        "`z.sum()`, autograd's floor": torch.sum,
    }
    times = race(steps_on(ours(labels) | peers, 128, 128), rounds=15)
    for name, seconds in times.items():
        ratios = (f"{seconds / times[own]:.2f}x" for own in ("default", "all"))
        yield name if name in peers else f"toporeg, {name} channels", show(seconds), *ratios


def shapes() -> Iterator[Sequence[str]]:
    for groups, size, width in SHAPES:
        losses = ours(equal_groups(groups, size)) | {"batched": batched_peer(groups), "gram": gram}
        times = race(steps_on(losses, groups * size, width), rounds=3)
        yield (
            f"{groups} × {size} × {width}",
            *(
                f"{show(times[own])} ({times['batched'] / times[own]:.0f}x)"
                for own in ("default", "all")
            ),
            show(times["batched"]),
            f"{times['all'] / times['gram']:.1f}",
        )


def uneven() -> Iterator[Sequence[str]]:
    for name, labels in uneven_labels().items():
        times = race(steps_on(ours(labels), len(labels), 128), rounds=3)
        yield name, show(times["default"]), show(times["all"])


def on_threads(count: int, step: Step) -> None:
    if torch.get_num_threads() != count:
        torch.set_num_threads(count)
    step()


def threads() -> Iterator[Sequence[str]]:
    sizes = [(3, 5, 7), (8, 16, 128), (100, 10, 128), (8, 128, 128), (32, 32, 512), (2, 512, 128)]
    batches = {f"{g} × {n} × {d}": (equal_groups(g, n), d) for g, n, d in sizes}
    batches |= {name: (labels, 128) for name, labels in uneven_labels().items()}
    for name, (labels, width) in batches.items():
        gains = []
        for step in steps_on(ours(labels), len(labels), width).values():
            times = race({str(count): partial(on_threads, count, step) for count in (1, 2)})
            gains.append(f"{times['1'] / times['2']:.2f}x")
        yield name, *gains


def peak_above_input(which: str) -> float:
    features = torch.randn(4096, 512, requires_grad=True)
    loss = ours(equal_groups(256, 16))[which]
    return peak_megabytes(forward_and_backward(loss, [features]))


def memory() -> Iterator[Sequence[str]]:
    peaks = [in_a_fresh_process(peak_above_input, which) for which in ("default", "all")]
    yield "256 × 16 × 512", *(f"{peak:.0f} MB" for peak in peaks)


OURS = ("Default channels", "All channels")
TABLES = {
    headline: (
        "8 groups × 16 rows × 128 channels. Targets: 40x batched, 400x GUDHI, 1x cdist.",
        ("", "Time", "÷ default", "÷ all"),
    ),
    shapes: (
        "Other shapes. Target: 20x batched or, if arithmetic dominates, at most 2 z @ z.T.",
        ("Groups × rows × channels", *OURS, "Batched PyTorch", "All ÷ `z @ z.T`"),
    ),
    uneven: ("Uneven groups, 128 channels.", ("Batch", *OURS)),
    threads: ("Two threads against one. Targets: 1x, and 1.6x when large.", ("Batch", *OURS)),
    memory: ("Peak memory above the input. Target: 200 MB.", ("Batch", *OURS)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[table.__name__ for table in TABLES])
    only = parser.parse_args().only
    print(f"PyTorch {torch.__version__}, {torch.backends.cpu.get_cpu_capability()}, float32")
    for table, (title, header) in TABLES.items():
        if not only or table.__name__ in only:
            torch.manual_seed(0)
            torch.set_num_threads(1)
            print_table(title, header, table())


if __name__ == "__main__":
    main()
