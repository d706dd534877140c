"""Forward plus backward on a GPU: the separation loss beside its peer and CNN-13, and diagrams."""

from collections.abc import Iterator, Sequence
from functools import partial

import torch
from torch.nn.functional import cross_entropy
from torch.profiler import ProfilerActivity, profile

import toporeg
from contenders import batched_peer, equal_groups, ours, uneven_labels
from peers import formulas
from timing import Loss, Step, forward_and_backward, print_table, race, show
from toporeg.separation import PAPER_TEMPERATURE
from toporeg_train.models import Cnn13

DEVICE = "cuda"
BATCHED = "Batched PyTorch"
CALLS = 8  # In a graph, each on other features.


def eager(loss: Loss, rows: int, width: int) -> Step:
    inputs = [torch.randn(rows, width, device=DEVICE, requires_grad=True) for _ in range(CALLS)]
    return forward_and_backward(loss, inputs)


def replayed_seconds(step: Step) -> float:
    """Per call, when replayed in a graph."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(CALLS):
            step()
    with torch.cuda.graph(graph, stream=stream):
        for _ in range(CALLS):
            step()
    return race({"": graph.replay}, rounds=2, duration=0.02)[""] / CALLS


def launches(step: Step) -> int:
    with profile(activities=[ProfilerActivity.CUDA]) as trace:
        step()
        torch.cuda.synchronize()
    return sum(event.device_type.name == "CUDA" for event in trace.events() or ())


def workspace_megabytes(step: Step) -> float:
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    step()
    return (torch.cuda.max_memory_allocated() - before) / 1e6


def cnn13_step() -> Step:
    """With PyTorch's default precision, on 128 images."""
    model = Cnn13().to(DEVICE)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9, nesterov=True)
    images, labels = torch.randn(128, 3, 32, 32, device=DEVICE), equal_groups(8, 16).to(DEVICE)

    def step() -> None:
        optimiser.zero_grad()
        cross_entropy(model(images)[1], labels).backward()
        optimiser.step()

    return step


def headline() -> Iterator[Sequence[str]]:
    labels = equal_groups(8, 16).to(DEVICE)
    losses = {f"toporeg, {name} channels": loss for name, loss in ours(labels).items()}
    fixed = toporeg.TopoSeparationLoss(temperature=PAPER_TEMPERATURE)
    losses["toporeg, with a temperature"] = partial(fixed, labels=labels)
    losses[BATCHED] = batched_peer(8)
    steps = {name: eager(loss, 128, 128) for name, loss in losses.items()}
    replayed = {name: replayed_seconds(step) for name, step in steps.items()}
    times = race(steps | {"network": cnn13_step()})
    for name, step in steps.items():
        yield (
            name,
            str(launches(step)),
            show(times[name]),
            show(replayed[name]),
            f"{replayed[BATCHED] / replayed[name]:.1f}x",
            f"{replayed[name] / times['network']:.2%}",
        )


def larger() -> Iterator[Sequence[str]]:
    batches = {"256 × 16 × 512": (equal_groups(256, 16), 512)}
    batches["4,096 rows drawn from 256 classes, 512 channels"] = torch.randint(256, (4096,)), 512
    batches |= {f"2 × {size} × 128": (equal_groups(2, size), 128) for size in (64, 512)}
    batches |= {name: (labels, 128) for name, labels in uneven_labels().items()}
    for name, (labels, width) in batches.items():
        steps = [eager(loss, len(labels), width) for loss in ours(labels.to(DEVICE)).values()]
        yield (
            name,
            *(f"{show(replayed_seconds(x))}, {workspace_megabytes(x):.0f} MB" for x in steps),
        )


def eager_seconds(ops: Sequence[Loss], values: torch.Tensor) -> list[float]:
    steps = {
        str(i): forward_and_backward(op, [values.requires_grad_()]) for i, op in enumerate(ops)
    }
    return list(race(steps, rounds=3, duration=0.03).values())


def clouds() -> Iterator[Sequence[str]]:
    ops: list[Loss] = [
        lambda x: toporeg.rips_pd0(x).lifetimes.sum(),
        lambda x: toporeg.dtm(x, x, 0.1).sum(),
        lambda x: formulas.dtm(torch.cdist(x, x), 0.1).sum(),
        lambda x: toporeg.pairwise_distances(x).sum(),
        lambda x: torch.cdist(x, x).sum(),
    ]
    for shape in (4096, 32, 128), (64, 256, 16), (1, 1000, 64), (1, 10_000, 3), (1, 10_000, 128):
        rips, *others = eager_seconds(ops, torch.rand(shape, device=DEVICE))
        pairs = zip(others[::2], others[1::2], strict=True)
        cells = (f"{show(own)} ({peer / own:.1f}x)" for own, peer in pairs)
        yield " × ".join(map(str, shape)), show(rips), *cells


def grids() -> Iterator[Sequence[str]]:
    ops: list[Loss] = [
        lambda x: toporeg.grid_pd0(x).lifetimes.sum(),
        lambda x: toporeg.functional.boundary_loss(x, ndim=2),
    ]
    for shape in (1, 300, 300), (64, 256, 256), (1, 2048, 2048):
        times = eager_seconds(ops, torch.randn(shape, device=DEVICE))
        yield " × ".join(map(str, shape)), *map(show, times)


def main() -> None:
    torch.manual_seed(0)
    print(f"PyTorch {torch.__version__}, {torch.cuda.get_device_name()}, float32")
    print_table(
        "8 groups × 16 rows × 128 channels. Targets on an H100: 5 launches, 40 µs in a graph, "
        "10x batched PyTorch, 2% of a CNN-13 step.",
        ("", "Launches", "Eager", "In a graph", "Against batched", "Of a CNN-13 step"),
        headline(),
    )
    print_table(
        "In a graph, and peak memory. Targets for the first, on default channels: 1 ms, 256 MB.",
        ("Batch", "Default channels", "All channels"),
        larger(),
    )
    print_table(
        "Point clouds, and the gain over torch.cdist with or without topk. Target: 2x.",
        ("Clouds × points × channels", "`rips_pd0`", "`dtm`", "`pairwise_distances`"),
        clouds(),
    )
    print_table("Noise.", ("Grids × rows × columns", "`grid_pd0`", "`boundary_loss`"), grids())


if __name__ == "__main__":
    main()
