"""The suite's tasks: what each trains, on which examples, and how."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from toporeg_train.data import Array, Data, Examples
from toporeg_train.suite import networks

Optimiser = Callable[[Iterable[nn.Parameter]], torch.optim.Optimizer]

SGD = partial(torch.optim.SGD, lr=0.1, momentum=0.9, nesterov=True, weight_decay=1e-3, fused=True)
ADAMW = partial(torch.optim.AdamW, fused=True)


def unspoilt(examples: Examples, seed: int) -> Examples:
    return examples


def with_wrong_labels(examples: Examples, seed: int) -> Examples:
    """A fifth of the labels become another class."""
    random, labels = np.random.RandomState(seed), examples.labels.copy()
    classes = labels.max() + 1
    wrong = random.permutation(len(labels))[: len(labels) // 5]
    labels[wrong] = (labels[wrong] + random.randint(1, classes, len(wrong))) % classes
    return Examples(examples.images, labels)


def with_long_tail(examples: Examples, seed: int) -> Examples:
    """The classes, in a random order, keep from 80 examples down to 4."""
    classes = np.random.RandomState(seed).permutation(examples.labels.max() + 1)
    sizes = np.geomspace(80, 4, len(classes)).round().astype(int)
    kept = (np.flatnonzero(examples.labels == c)[:n] for c, n in zip(classes, sizes, strict=True))
    return examples.take(np.concatenate(list(kept)))


class Task(NamedTuple):
    title: str
    source: str
    size: int  # Of a split, before it is spoilt.
    network: Callable[
        [Array, int], networks.Classifier
    ]  # From the training inputs and the classes.
    optimiser: Optimiser
    steps: int
    spoil: Callable[[Examples, int], Examples] = unspoilt
    tuning_splits: int = 2

    def split(self, data: Data, seed: int) -> tuple[Examples, Examples]:
        training, validation = data.split(self.size, seed)
        return self.spoil(training, seed), validation


_MNIST = Task("MNIST-250", "MNIST", 250, networks.SmallConvNet, SGD, 1240)

TASKS = {
    "mnist": _MNIST,
    "wrong-labels": _MNIST._replace(title="With 20% wrong labels", spoil=with_wrong_labels),
    "long-tail": _MNIST._replace(title="With a long tail", size=1000, spoil=with_long_tail),
    "embeddings": Task(
        "A head on embeddings",
        "embeddings",
        500,
        partial(networks.Perceptron, widths=[256]),
        partial(ADAMW, lr=1e-3),
        600,
    ),
    "table": Task(
        "A perceptron on a table",
        "letters",
        520,
        partial(networks.Perceptron, widths=[256, 128]),
        partial(ADAMW, lr=1e-2),
        1600,
    ),
    "fashion": _MNIST._replace(title="Fashion-MNIST-250", source="FashionMNIST"),
    "fine-tuning": Task(
        "Fine-tuning ResNet-18",
        "CIFAR10",
        500,
        networks.Pretrained,
        partial(ADAMW, lr=1e-3),
        160,
        tuning_splits=1,
    ),
}
