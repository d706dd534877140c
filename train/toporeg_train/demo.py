"""Trains on five of scikit-learn's digits per class, with and without the separation loss."""

from itertools import repeat
from pathlib import Path
from statistics import mean

import torch
from sklearn.datasets import load_digits

import toporeg
from toporeg_train.data import Examples
from toporeg_train.loop import evaluate, train
from toporeg_train.models import ConvNet
from toporeg_train.pictures import draw_features

PER_CLASS = 5
TEST_PER_CLASS = 80
WIDTHS = (16, 32, 128)
WEIGHT_DECAY = 0.02  # The better of 0.005 and 0.02 for cross-entropy alone, on validation data.


def run(splits: int, steps: int, picture: Path) -> None:
    digits = load_digits()
    everything = Examples(torch.tensor(digits.images).unsqueeze(1), torch.tensor(digits.target))
    test, pool = everything.split(TEST_PER_CLASS, seed=0)
    methods = {"cross-entropy": None, "with the separation loss": toporeg.TopoSeparationLoss()}
    errors: dict[str, list[float]] = {name: [] for name in methods}
    features = {}

    print(f"Test error on {len(test.labels)} digits, after training on {10 * PER_CLASS}:")
    for split in range(splits):
        subset, _ = pool.split(PER_CLASS, seed=split)
        training, title = subset.normalised_by(subset), f"split {split + 1} of {splits}"
        for name, regulariser in methods.items():
            torch.manual_seed(split)
            model = ConvNet(WIDTHS)
            whole = repeat(list(range(len(training.labels))))
            train(
                model,
                training,
                whole,
                regulariser,
                steps=steps,
                weight_decay=WEIGHT_DECAY,
                title=f"{title}, {name}",
            )
            error, features[name] = evaluate(model, test.normalised_by(subset))
            errors[name].append(error)
        report(title, {name: values[-1] for name, values in errors.items()})
    report("mean", {name: mean(values) for name, values in errors.items()})

    draw_features(features, test.labels).savefig(picture, dpi=130)
    print(f"The last split's test features and their diagrams are in {picture}")


def report(title: str, errors: dict[str, float]) -> None:
    cells = (f"{name} {error:5.2f}%" for name, error in errors.items())
    print(f"  {title:14}", "   ".join(cells), flush=True)
