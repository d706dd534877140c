"""Labelled images, and stratified ways to split them."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

MOST_VALIDATION = 10_000


class Examples(NamedTuple):
    images: Array  # [count, height, width, channels], as they were read.
    labels: Array  # From 0.

    def take(self, which: Array | slice) -> "Examples":
        return Examples(self.images[which], self.labels[which])

    def split(self, size: int, seed: int, most_left: int | None = None) -> list["Examples"]:
        """A random subset with every class, in their proportions, and such a subset of the rest."""
        order = _stratified_order(self.labels, seed)
        return [self.take(order[:size]), self.take(order[size:][:most_left])]


def _stratified_order(labels: Array, seed: int) -> Array:
    """Spreads each class evenly along the order, so that any stretch of it is stratified."""
    # NumPy promises that this older generator's numbers never change.
    shuffled = np.random.RandomState(seed).permutation(len(labels))
    grouped = shuffled[np.argsort(labels[shuffled], kind="stable")]
    sizes = np.bincount(labels)
    rank = np.arange(len(labels)) - np.repeat(sizes.cumsum() - sizes, sizes)
    place = np.empty(len(labels))
    place[grouped] = np.where(rank == 0, 0, (rank + 0.5) / np.repeat(sizes, sizes))
    return shuffled[np.argsort(place[shuffled], kind="stable")]


@dataclass(frozen=True)
class Data:
    """Each split trains on a part of `pool`, and validates on the rest or on `validation`."""

    name: str
    classes: list[str]
    pool: Examples
    test: Examples
    validation: Examples | None = None
    holds_out_test: bool = False

    def split(self, size: int, seed: int) -> tuple[Examples, Examples]:
        training, rest = self.pool.split(size, seed, MOST_VALIDATION)
        return training, self.validation or rest

    @cached_property
    def digest(self) -> str:
        """Tells changed data from that of earlier runs."""
        digest = hashlib.sha256()
        for array in *self.pool, *self.test, *(self.validation or ()):
            digest.update(f"{array.shape}".encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]
