"""Trains on 250 MNIST images, with and without the separation loss, and tests on all 10,000."""

import argparse
import gzip
import struct
import sys
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

import toporeg
from toporeg_train.data import Examples, shuffled_batches, sub_batches
from toporeg_train.loop import evaluate, train
from toporeg_train.models import MNIST_WIDTHS, ConvNet

STEPS_PER_EPOCH = 250 // 8


def read_idx(path: Path) -> Tensor:
    try:
        content = bytearray(gzip.decompress(path.read_bytes()))
        shape = struct.unpack_from(f">{content[3]}I", content, 4)
        return torch.frombuffer(content, dtype=torch.uint8, offset=4 + 4 * len(shape)).view(shape)
    except Exception as error:  # Each of the three steps has errors of its own.
        sys.exit(f"{path} cannot be read as a gzipped IDX file: {error}")


def read_mnist(folder: Path, part: str) -> Examples:
    images = read_idx(folder / f"{part}-images-idx3-ubyte.gz")
    return Examples(images.unsqueeze(1), read_idx(folder / f"{part}-labels-idx1-ubyte.gz").long())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds MNIST's four *-ubyte.gz files")
    parser.add_argument("--shuffled", action="store_true", help="batches of 32, not sub-batches")
    parser.add_argument("--epochs", type=int, default=310, help="of 31 steps")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    subset, _ = read_mnist(arguments.folder, "train").split(25, arguments.seed)
    training = subset.normalised_by(subset)
    test = read_mnist(arguments.folder, "t10k").normalised_by(subset)
    draw = shuffled_batches if arguments.shuffled else sub_batches
    topo = partial(toporeg.TopoSeparationLoss(), sub_batch_size=None if arguments.shuffled else 16)

    for title, regulariser in ("cross-entropy", None), ("with the separation loss", topo):
        torch.manual_seed(arguments.seed)
        model = ConvNet(MNIST_WIDTHS)
        batches, steps = draw(training, arguments.seed), arguments.epochs * STEPS_PER_EPOCH
        train(model, training, batches, regulariser, steps=steps, title=title)
        print(f"{title}: test error {evaluate(model, test)[0]:.2f}%", flush=True)


if __name__ == "__main__":
    main()
