"""Trains on five of scikit-learn's digits per class, with and without the separation loss."""

from argparse import Namespace
from statistics import mean

import numpy as np
import torch
from sklearn.datasets import load_digits
from tqdm import trange

from toporeg_train.batches import Feed
from toporeg_train.data import Examples
from toporeg_train.loop import Schedule, Trainer
from toporeg_train.methods import METHODS
from toporeg_train.models import ConvNet
from toporeg_train.objectives import OBJECTIVES
from toporeg_train.pictures import draw_features

TRAIN_SIZE, TEST_SIZE = 50, 800
TITLES = {"vanilla": "cross-entropy", "one-line": "with the separation loss"}
WIDTHS = (16, 32, 128)
WEIGHT_DECAY = 0.02  # The better of 0.005 and 0.02 for cross-entropy alone, on validation data.


def main(arguments: Namespace) -> None:
    digits = load_digits()
    everything = Examples(digits.images[..., None].astype(np.uint8), digits.target)
    test, pool = everything.split(TEST_SIZE, seed=0)
    errors: dict[str, list[float]] = {name: [] for name in TITLES.values()}
    features = {}

    print(f"Test error on {TEST_SIZE} digits, after training on {TRAIN_SIZE}:")
    for split in range(arguments.splits):
        training, _ = pool.split(TRAIN_SIZE, seed=split)
        for method, name in TITLES.items():
            error, features[name] = trained(training, method, arguments.steps, split).evaluate(test)
            errors[name].append(error)
        title = f"split {split + 1} of {arguments.splits}"
        report(title, {name: values[-1] for name, values in errors.items()})
    report("mean", {name: mean(values) for name, values in errors.items()})

    draw_features(features, torch.from_numpy(test.labels)).savefig(arguments.picture, dpi=130)
    print(f"The last split's test features and their diagrams are in {arguments.picture}")


def trained(examples: Examples, method: str, steps: int, seed: int) -> Trainer:
    """Every step takes all the examples."""
    torch.manual_seed(seed)
    network = ConvNet(WIDTHS)
    objective = OBJECTIVES[method](METHODS[method].options, network.head)
    schedule = Schedule(steps, 0.1, WEIGHT_DECAY, WEIGHT_DECAY)
    trainer = Trainer(network, Feed(examples), objective, schedule, torch.device("cpu"))
    for step in trange(steps, desc=TITLES[method], leave=False, unit="step", disable=None):
        trainer.train_epoch(torch.arange(TRAIN_SIZE)[None], step, seed)
    return trainer


def report(title: str, errors: dict[str, float]) -> None:
    cells = (f"{name} {error:5.2f}%" for name, error in errors.items())
    print(f"  {title:14}", "   ".join(cells), flush=True)
