"""The data sets of Chen, Ni, Bai and Wang (2019), and the errors that they published."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.datasets import make_blobs, make_moons

from toporeg_train.errors import InputError
from toporeg_train.tables.read import Layout, Table, read_table

#: The paper has one column for kernel logistic regression, under either norm.
PUBLISHED_COLUMNS = ("k-NN", "Logistic", "SVM", "Elastica", "Volume", "KLR-L2", "Topological")


class Problem(NamedTuple):
    title: str
    table: Table
    label_noise: float = 0  # The share of the training labels that are changed.
    published: tuple[float, ...] = ()


def moons(rows: int, seed: int) -> Table:
    """The best possible error is 18.1%."""
    points, labels = make_moons(rows, noise=0.5, random_state=seed)
    return Table(points, labels, ["0", "1"], ["x", "y"])


def blobs(rows: int, seed: int) -> Table:
    """The best possible error is 7.0%."""
    centres = np.outer([0, 2.95], np.full(5, 5**-0.5))
    points, labels = make_blobs(rows, centers=centres, random_state=seed)
    return Table(points, labels, ["0", "1"], list("abcde"))


def synthetic(seed: int) -> Iterator[Problem]:
    yield Problem("Blobs, 500", blobs(500, seed), 0, (7.61, 8.20, 7.61, 8.41, 7.41, 7.80, 7.20))
    yield Problem(
        "Moons, 500", moons(500, seed), 0, (20.62, 20.00, 19.80, 19.00, 19.01, 18.83, 18.63)
    )
    for noise, published in {
        0: (19.30, 19.59, 19.89, 17.90, 19.20, 17.80, 17.60),
        0.05: (21.60, 19.29, 19.59, 22.00, 22.30, 19.00, 19.00),
        0.1: (21.10, 19.19, 19.89, 24.40, 26.30, 20.00, 19.70),
        0.2: (23.00, 19.79, 19.40, 30.60, 30.20, 19.50, 19.40),
    }.items():
        yield Problem(f"Moons, 1,000, {noise:.0%} noise", moons(1000, seed), noise, published)


FIRST, LAST, ENERGY = Layout("1", header=False), Layout("7"), Layout("Y1", ["Y2"], "mean")
SPECT = ["SPECT.train", "SPECT.test"]
UCI = [
    ("SPECT", SPECT, FIRST, (17.57, 17.20, 18.68, 16.38, 23.92, 18.31, 17.54)),
    ("Congress", ["house-votes-84.data"], FIRST, (5.04, 4.13, 4.59, 4.59, 4.80, 4.12, 4.58)),
    ("Promoters", ["promoters.data"], FIRST, (24.54, 19.10, 19.79, 17.25, 16.32, 19.10, 12.62)),
    ("Cancer", ["breast-cancer.data"], FIRST, (29.36, 28.65, 28.64, 28.68, 31.42, 29.00, 28.31)),
    ("Vertebral", ["column_2C.dat"], LAST, (15.47, 15.46, 23.23, 17.15, 13.56, 12.56, 12.24)),
    ("Energy", ["ENB2012_data.xlsx"], ENERGY, (0.78, 0.65, 0.65, 0.91, 0.78, 0.52, 0.52)),
]


def uci(folder: Path) -> Iterator[Problem]:
    if lacking := [x for _, files, _, _ in UCI for x in files if not (folder / x).is_file()]:
        raise InputError(f"--root {folder} lacks the UCI repository's {', '.join(lacking)}")
    for title, files, layout, published in UCI:
        yield Problem(title, read_table([folder / name for name in files], layout), 0, published)
