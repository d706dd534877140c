"""The suite's data sets."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np
from torchvision.datasets.utils import download_url

from toporeg_train.data import Data, Examples
from toporeg_train.errors import reading
from toporeg_train.sources.npz import read_npz
from toporeg_train.sources.published import read_published
from toporeg_train.suite.fit import outputs
from toporeg_train.suite.networks import Pretrained

LETTERS = "letter-recognition.data"
LETTERS_URL = (
    f"https://archive.ics.uci.edu/ml/machine-learning-databases/letter-recognition/{LETTERS}"
)
LETTERS_MD5 = "6a2d740def5d13ea6096272546f6d41e"
LETTERS_POOL = 16_000  # As its makers split it.
CIFAR_POOL, CIFAR_TEST = 4000, 4000  # Running a ResNet on more would be most of the suite's time.
EMBEDDED_SIDE = 96


class Places(NamedTuple):
    root: Path
    cifar10: Path | None  # An .npz to read instead of torchvision's files.


@cache
def read_source(name: str, places: Places) -> Data:
    if name in ("MNIST", "FashionMNIST"):
        return read_published(name, places.root)
    return {"CIFAR10": _cifar10, "embeddings": _embeddings, "letters": _letters}[name](places)


def source_digest(name: str, places: Places) -> str:
    """Embeddings go by their images, as their own last bits depend on the machine."""
    return read_source("CIFAR10" if name == "embeddings" else name, places).digest


def _cifar10(places: Places) -> Data:
    data = (
        read_npz(places.cifar10, None) if places.cifar10 else read_published("CIFAR10", places.root)
    )
    pool, test = data.pool.take(np.s_[:CIFAR_POOL]), data.test.take(np.s_[:CIFAR_TEST])
    return replace(data, pool=pool, test=test)


def _embeddings(places: Places) -> Data:
    data = read_source("CIFAR10", places)
    network = Pretrained(data.pool.images, len(data.classes), EMBEDDED_SIDE)
    pool, test = (x._replace(images=outputs(network, x)[0].numpy()) for x in (data.pool, data.test))
    return replace(data, pool=pool, test=test)


def _letters(places: Places) -> Data:
    path = places.root / LETTERS
    with reading(path):
        download_url(LETTERS_URL, places.root, md5=LETTERS_MD5)
    cells = np.loadtxt(path, np.float32, delimiter=",", converters={0: ascii_uppercase.index})
    rows = Examples(cells[:, 1:], cells[:, 0].astype(np.int64))
    pool, test = rows.take(np.s_[:LETTERS_POOL]), rows.take(np.s_[LETTERS_POOL:])
    return Data("letters", list(ascii_uppercase), pool, test)
