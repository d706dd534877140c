"""Times contenders in turns, so that a noisy machine slows them all alike, and prints tables."""

import itertools
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence

import torch
from torch import Tensor

Loss = Callable[[Tensor], Tensor]
Step = Callable[[], object]


def forward_and_backward(loss: Loss, inputs: Sequence[Tensor]) -> Step:
    """Goes round `inputs`: with one, the branch predictor would learn the answers by heart."""
    turns = itertools.cycle(inputs)

    def step() -> object:
        features = next(turns)
        return torch.autograd.grad(loss(features), features)

    return step


def seconds_per_call(step: Step, duration: float) -> float:
    """Calls in growing bursts, and waits for a GPU after each."""
    start, calls = time.perf_counter(), 0
    while calls == 0 or time.perf_counter() - start < duration:
        burst = 1 + calls // 2
        for _ in range(burst):
            step()
        calls += burst
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
    return (time.perf_counter() - start) / calls


def race(steps: Mapping[str, Step], rounds: int = 7, duration: float = 0.1) -> dict[str, float]:
    """The median seconds per call of each step, after a round to warm up."""
    times = [
        {name: seconds_per_call(step, duration) for name, step in steps.items()}
        for _ in range(rounds + 1)
    ]
    return {name: statistics.median(turn[name] for turn in times[1:]) for name in steps}


def show(seconds: float) -> str:
    return f"{seconds * 1e6:.0f} µs" if seconds < 1e-3 else f"{seconds * 1e3:,.1f} ms"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
