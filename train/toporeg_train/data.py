"""Labelled images, and the ways to draw from them."""

from collections.abc import Iterator
from itertools import chain, repeat
from typing import NamedTuple

import torch
from torch import Tensor
from torch.utils.data import BatchSampler, RandomSampler

import toporeg

Batches = Iterator[list[int]]


class Examples(NamedTuple):
    images: Tensor  # [count, 1, height, width]
    labels: Tensor

    def take(self, which: Tensor | list[int]) -> "Examples":
        return Examples(self.images[which], self.labels[which])

    def split(self, per_class: int, seed: int) -> tuple["Examples", "Examples"]:
        """A random subset with `per_class` examples of each class, and the rest."""
        order = torch.randperm(len(self.labels), generator=torch.Generator().manual_seed(seed))
        chosen = torch.zeros(len(order), dtype=torch.bool)
        for label in self.labels.unique():
            chosen[order[self.labels[order] == label][:per_class]] = True
        return self.take(chosen), self.take(~chosen)

    def normalised_by(self, other: "Examples") -> "Examples":
        deviation, mean = torch.std_mean(other.images.float())
        return Examples((self.images.float() - mean) / deviation, self.labels)


def sub_batches(examples: Examples, seed: int) -> Batches:
    """Eight runs of 16 examples of one class, without end."""
    return chain.from_iterable(repeat(toporeg.SubBatchSampler(examples.labels, seed=seed)))


def shuffled_batches(examples: Examples, seed: int, size: int = 32) -> Batches:
    """Ordinary batches, without end."""
    generator = torch.Generator().manual_seed(seed)
    order = RandomSampler(range(len(examples.labels)), generator=generator)
    return chain.from_iterable(repeat(BatchSampler(order, size, drop_last=True)))
