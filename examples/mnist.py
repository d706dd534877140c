"""A plain training loop on 250 MNIST images, with and without the separation loss."""

import argparse
import gzip
import struct
import sys
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, TensorDataset
from tqdm import trange

import toporeg
from toporeg_train.models import MNIST_WIDTHS, ConvNet

PER_CLASS = 25


def read_idx(path: Path) -> Tensor:
    try:
        content = bytearray(gzip.decompress(path.read_bytes()))
        shape = struct.unpack_from(f">{content[3]}I", content, 4)
        return torch.frombuffer(content, dtype=torch.uint8, offset=4 + 4 * len(shape)).view(shape)
    except Exception as error:  # Each of the three steps has errors of its own.
        sys.exit(f"{path} cannot be read as a gzipped IDX file: {error}")


def read_mnist(folder: Path, part: str) -> tuple[Tensor, Tensor]:
    images = read_idx(folder / f"{part}-images-idx3-ubyte.gz").unsqueeze(1)
    return (images / 255 - 0.13) / 0.31, read_idx(folder / f"{part}-labels-idx1-ubyte.gz").long()


def train(examples: TensorDataset, with_topo: bool, arguments: argparse.Namespace) -> ConvNet:
    torch.manual_seed(arguments.seed)
    if arguments.shuffled:
        loader = DataLoader(examples, batch_size=32, shuffle=True)
        passes, sub_batch_size = 4 * arguments.epochs, None  # About as many steps.
    else:
        sampler = toporeg.SubBatchSampler(examples.tensors[1], seed=arguments.seed)
        loader = DataLoader(examples, batch_sampler=sampler)
        passes, sub_batch_size = arguments.epochs, 16

    model = ConvNet(MNIST_WIDTHS).to(memory_format=torch.channels_last)
    topo = toporeg.TopoSeparationLoss()
    optimiser = torch.optim.SGD(model.parameters(), 0.1, 0.9, weight_decay=1e-3, nesterov=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, passes)
    for _ in trange(passes, leave=False):
        for images, labels in loader:
            features, logits = model(images)
            loss = cross_entropy(logits, labels)
            if with_topo:
                loss = loss + topo(features, labels, sub_batch_size=sub_batch_size)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        schedule.step()
    return model.eval()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds MNIST's four *-ubyte.gz files")
    parser.add_argument("--shuffled", action="store_true", help="batches of 32, not sub-batches")
    parser.add_argument("--epochs", type=int, default=310, help="of 31 steps")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    images, labels = read_mnist(arguments.folder, "train")
    test_images, test_labels = read_mnist(arguments.folder, "t10k")
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(arguments.seed))
    chosen = torch.cat([order[labels[order] == digit][:PER_CLASS] for digit in range(10)])

    for title, with_topo in ("cross-entropy", False), ("with the separation loss", True):
        model = train(TensorDataset(images[chosen], labels[chosen]), with_topo, arguments)
        with torch.no_grad():
            guesses = torch.cat([model(some)[1].argmax(1) for some in test_images.split(500)])
        print(f"{title}: test error {(guesses != test_labels).double().mean():.2%}", flush=True)


if __name__ == "__main__":
    main()
