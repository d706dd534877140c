"""What a user's `.npz` file and image folder share once they are read."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from toporeg_train.data import Array, Data, Examples
from toporeg_train.errors import InputError

MOST_BYTES = 16 << 30
DEFAULT_SIDE = 32
TEST_SHARE = 0.2

#: The names that people give to the parts of their data.
PARTS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}


def words_in(name: str) -> list[str]:
    """Of X_train, trainX or "Training set", for instance."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)]


def check_size(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(
            f"{path} takes {size / 2**30:.0f} GiB; the limit is {MOST_BYTES >> 30} GiB"
        )


def assemble(path: Path, name: str, parts: Mapping[str, tuple[Array, Array]]) -> Data:
    """Numbers the classes of each part's images and labels, and holds out a test set if need be."""
    classes = np.unique(parts["train"][1])
    if not 2 <= len(classes) <= len(parts["train"][1]) / 2:
        raise InputError(
            f"{path} needs two classes or more, with two images a class on average, but its"
            f" {len(parts['train'][1])} training images have {len(classes)} different labels"
        )
    if parts["train"][0].min() == parts["train"][0].max():
        raise InputError(f"{path}: every pixel of every training image is the same")
    examples = {}
    for part, (images, labels) in parts.items():
        if len(unknown := labels[~np.isin(labels, classes)]):
            raise InputError(f"{path}: the class '{unknown[0]}' is in {part}, but not in train")
        examples[part] = Examples(images, np.searchsorted(classes, labels))

    pool = examples["train"]
    if "test" not in examples:
        kept = len(pool.labels) - int(np.ceil(TEST_SHARE * len(pool.labels)))
        pool, examples["test"] = pool.split(kept, seed=0)
    names = [_printable(str(label)) for label in classes]
    test, validation = examples["test"], examples.get("validation")
    return Data(_printable(name), names, pool, test, validation, holds_out_test="test" not in parts)


def _printable(name: str) -> str:
    """A file's name need not be UTF-8, but a result's JSON must."""
    return name.encode(errors="backslashreplace").decode()
