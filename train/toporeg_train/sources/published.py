"""MNIST, Fashion-MNIST, SVHN and CIFAR-10, through torchvision."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from filelock import FileLock
from torchvision import datasets
from torchvision.datasets.mnist import read_image_file, read_label_file
from torchvision.datasets.utils import check_integrity

from toporeg_train.data import Data, Examples
from toporeg_train.errors import InputError, reading

DIGITS = [str(digit) for digit in range(10)]


def read_published(name: str, root: Path) -> Data:
    """From torchvision's layout under `root`, to which whatever is missing is downloaded."""
    readers: dict[str, tuple[Callable[..., Data], Callable[[Path], list[Path]]]] = {
        "MNIST": (partial(_mnist, name), partial(_missing_mnist_files, name)),
        "FashionMNIST": (partial(_mnist, name), partial(_missing_mnist_files, name)),
        "SVHN": (_svhn, _faulty_svhn_files),
        "CIFAR10": (_cifar10, _faulty_cifar10_files),
    }
    read, faulty_files = readers[name]
    if faulty := faulty_files(root):
        root.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(root / f"{name}.lock"):  # Under torchrun, every process gets here.
                return read(root, download=True)
        except (OSError, RuntimeError) as error:
            raise InputError(
                f"{faulty[0]} is missing or damaged, and downloading it failed: {error}"
            ) from error
    return read(root, download=False)


def _mnist_files(name: str, root: Path) -> list[Path]:
    kinds = "images-idx3", "labels-idx1"
    return [root / name / f"raw/{part}-{x}-ubyte" for part in ("train", "t10k") for x in kinds]


def _missing_mnist_files(name: str, root: Path) -> list[Path]:
    return [path for path in _mnist_files(name, root) if not path.is_file()]


def _mnist(name: str, root: Path, *, download: bool) -> Data:
    if download:
        getattr(datasets, name)(root, download=True)

    def part(image_file: Path, label_file: Path) -> Examples:
        advice = "Delete it to have it downloaded again"
        with reading(image_file, advice):
            images = read_image_file(str(image_file)).numpy()
        with reading(label_file, advice):
            labels = read_label_file(str(label_file)).numpy()
            if len(labels) != len(images) or labels.max() >= len(DIGITS):
                raise ValueError(f"it does not hold {len(images)} digits, one for each image")
        return Examples(images[..., None], labels)

    files = _mnist_files(name, root)
    return Data(name, DIGITS, part(*files[:2]), part(*files[2:]))


def _faulty_svhn_files(root: Path) -> list[Path]:
    files = (datasets.SVHN.split_list[split] for split in ("train", "test"))
    return [root / name for _, name, md5 in files if not check_integrity(root / name, md5)]


def _svhn(root: Path, *, download: bool) -> Data:
    parts = (datasets.SVHN(root, split, download=download) for split in ("train", "test"))
    pool, test = (Examples(part.data.transpose(0, 2, 3, 1), part.labels) for part in parts)
    return Data("SVHN", DIGITS, pool, test)


def _faulty_cifar10_files(root: Path) -> list[Path]:
    cifar = datasets.CIFAR10
    files = *cifar.train_list, *cifar.test_list, (cifar.meta["filename"], cifar.meta["md5"])
    paths = ((root / cifar.base_folder / name, md5) for name, md5 in files)
    return [path for path, md5 in paths if not check_integrity(path, md5)]


def _cifar10(root: Path, *, download: bool) -> Data:
    """These files are pickles, which torchvision opens only if they have the official checksums."""
    parts = [datasets.CIFAR10(root, train, download=download) for train in (True, False)]
    pool, test = (Examples(part.data, np.array(part.targets)) for part in parts)
    return Data("CIFAR10", parts[0].classes, pool, test)
