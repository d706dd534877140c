"""Times contenders in turns, so that a noisy machine slows them all alike, and prints tables."""

import itertools
import math
import multiprocessing
import re
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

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


def race(
    steps: Mapping[str, Step], rounds: int = 7, duration: float = 0.1, patience: float = math.inf
) -> dict[str, float]:
    """The median seconds per call of each step, after a round to warm up.

    A step sits out once it has had `patience` seconds, so a very slow one is timed only once.
    """
    times: dict[str, list[float]] = {name: [] for name in steps}
    for _ in range(rounds + 1):
        for name, step in steps.items():
            if sum(times[name]) < patience:
                times[name].append(seconds_per_call(step, duration))
    return {name: statistics.median(turns[1:] or turns) for name, turns in times.items()}


def show(seconds: float) -> str:
    if seconds >= 10:
        return f"{seconds:.1f} s"
    return f"{seconds * 1e6:.0f} µs" if seconds < 1e-3 else f"{seconds * 1e3:,.1f} ms"


def peak_megabytes(step: Step) -> float:
    """How far a step raises the resident memory. It should be the first in its process."""

    def resident(field: str) -> float:
        status = Path("/proc/self/status").read_text()
        return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) * 1024 / 1e6

    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = resident("VmRSS")
    step()
    return resident("VmHWM") - before


def in_a_fresh_process(function: Callable[..., float], *arguments: object) -> float:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
