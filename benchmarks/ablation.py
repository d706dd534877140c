"""What each part of the separation loss is worth: validation errors on tasks of `toporeg suite`."""

import argparse
import multiprocessing
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import mean

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from timing import print_table
from toporeg.functional import separation_loss
from toporeg.separation import PAPER_TEMPERATURE
from toporeg_train.suite.fit import error, fit
from toporeg_train.suite.sources import Places, read_source
from toporeg_train.suite.tasks import TASKS

FIRST_SPLIT = 2000  # Apart from the suite's own.
MOST_CLASSES = 26

fixed = partial(separation_loss, temperature=PAPER_TEMPERATURE)


def standardised(features: Tensor) -> Tensor:
    variance = features.var(0, correction=0)
    return features / (variance + variance.mean() / 10).sqrt()


def weight(features: Tensor, labels: Tensor) -> Tensor:
    loss, terms = separation_loss(features.detach(), labels, return_terms=True)
    return torch.as_tensor(loss / sum(terms[:3]))


def at_random(features: Tensor, labels: Tensor, generator: torch.Generator | None) -> Tensor:
    """A new generator always gives the same numbers."""
    table = torch.rand(MOST_CLASSES, features.shape[1], generator=generator).argsort()[:, :10]
    return torch.as_tensor(separation_loss(features, labels, class_channels=table))


def shrunk(features: Tensor, labels: Tensor) -> Tensor:
    """All channels, at the distances that 20 of them would give."""
    points = standardised(features) * (20 / features.shape[1]) ** 0.5
    return torch.as_tensor(weight(features, labels) * fixed(points, labels, channels=None))


VARIANTS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "Cross-entropy alone": lambda z, y: torch.zeros(()),
    "The defaults": separation_loss,
    "Neither standardised nor weighed": fixed,
    "Only standardised": lambda z, y: fixed(standardised(z), y),
    "Only weighed": lambda z, y: weight(z, y) * fixed(z, y),
    "All channels": partial(separation_loss, channels=None),
    "All channels, shrunk to the length of 20": shrunk,
    "Ten random channels, kept by each class": lambda z, y: at_random(z, y, torch.Generator()),
    "Ten random channels, new at each step": lambda z, y: at_random(z, y, None),
}


def validation_error(name: str, variant: str, split: int, places: Places) -> float:
    torch.set_num_threads(1)
    task, penalty = TASKS[name], VARIANTS[variant]
    data = read_source(task.source, places)
    training, validation = task.split(data, split)
    torch.manual_seed(split)
    network = task.network(training.images, len(data.classes))
    fit(
        task,
        network,
        training,
        lambda s: cross_entropy(s.logits, s.labels) + penalty(s.features, s.labels),
    )
    return error(network, validation)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="as for toporeg suite")
    parser.add_argument("--splits", type=int, default=3)
    arguments = parser.parse_args()
    names = ["mnist", "wrong-labels", "long-tail", "table"]
    splits = range(FIRST_SPLIT, FIRST_SPLIT + arguments.splits)
    places = Places(arguments.root, None)

    def row(variant: str) -> list[str]:
        jobs = [(name, variant, split, places) for name in names for split in splits]
        errors = (
            torch.tensor(pool.starmap(validation_error, jobs, 1))
            .view(len(names), -1)
            .mean(1)
            .tolist()
        )
        return [variant, *(f"{x:.1f}" for x in [*errors, mean(errors)])]

    header = ["", *(TASKS[name].title for name in names), "Average"]
    with multiprocessing.get_context("spawn").Pool() as pool:
        print_table(
            f"Validation error in %, over {len(splits)} splits.", header, map(row, VARIANTS)
        )


if __name__ == "__main__":
    main()
