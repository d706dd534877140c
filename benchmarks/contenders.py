"""The batches and the losses that the CPU and the GPU benchmarks share."""

from functools import partial

import torch
from torch import Tensor

import toporeg
from peers import batched
from peers.formulas import Options
from timing import Loss


def equal_groups(groups: int, size: int) -> Tensor:
    return torch.arange(groups).repeat_interleave(size)


def uneven_labels() -> dict[str, Tensor]:
    zipf = 1 / torch.arange(1.0, 101)
    return {
        "128 rows, 10 classes, shuffled": torch.randint(10, (128,)),
        "256 rows, 100 classes, Zipf": torch.multinomial(zipf, 256, replacement=True),
        "1,024 rows, 100 classes, Zipf": torch.multinomial(zipf, 1024, replacement=True),
        "512 rows of one class, 64 classes of 8": equal_groups(128, 8).clamp_min(63),
        "1,024 rows drawn from 1,000 classes": torch.randint(1000, (1024,)),
    }


def ours(labels: Tensor) -> dict[str, Loss]:
    return {
        "default": partial(toporeg.TopoSeparationLoss(), labels=labels),
        "all": partial(toporeg.TopoSeparationLoss(channels=None), labels=labels),
    }


def batched_peer(groups: int) -> Loss:
    return partial(batched.separation_loss, groups=groups, options=Options())
