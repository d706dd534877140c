"""Steps per second of `toporeg train`, beside a plain DataLoader loop with the batched loss."""

import argparse
import copy
from collections.abc import Iterator, Sequence
from itertools import chain, count, repeat
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms
from torchvision.transforms.functional import to_pil_image

import toporeg
from peers import batched
from peers.formulas import Options
from timing import Step, print_table, race
from toporeg_train.batches import SUB_BATCHES, epoch_batches
from toporeg_train.blocks import SLOPE
from toporeg_train.data import Examples
from toporeg_train.methods import METHODS
from toporeg_train.models import ConvNet, Network
from toporeg_train.run import make_trainer
from toporeg_train.settings import PRESETS, Protocol, Run

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")

#: The title, a preset, changes to its protocol, and the steps in a turn.
CASES: list[tuple[str, str, dict[str, Any], int]] = [
    ("MNIST-250", "mnist-250", {}, 31),
    ("The same on 2,500 images, so few repeats", "mnist-250", {"train_size": 2500}, 31),
    ("CIFAR10-500, CNN-13 an eighth as wide", "cifar10-500", {"width": 1 / 8}, 8),
    ("CIFAR10-500", "cifar10-500", {}, 62 if DEVICE.type == "cuda" else 1),
]


class Transformed(Dataset[tuple[Tensor, int]]):
    """One image at a time through Pillow, as in torchvision's own data sets."""

    def __init__(self, examples: Examples, protocol: Protocol) -> None:
        self.examples = examples
        steps = [transforms.RandomCrop(32, protocol.padding)] if protocol.padding else []
        steps += [transforms.RandomHorizontalFlip()] if protocol.flip else []
        steps += [transforms.ToTensor(), transforms.Normalize(0.5, 0.3)]
        self.transform = transforms.Compose(steps)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        image = to_pil_image(self.examples.images[index])
        return self.transform(image), self.examples.labels[index]


def plain_body(network: Network) -> nn.Module:
    """In the order of the paper's layers."""
    body: nn.Module = network.body
    if isinstance(network, ConvNet):
        blocks: Any = network.body
        layers = ((b.convolution, b.norm, nn.LeakyReLU(SLOPE), nn.MaxPool2d(2)) for b in blocks)
        body = nn.Sequential(*chain.from_iterable(layers))
    return copy.deepcopy(body).to(memory_format=torch.contiguous_format)


def plain_loop(network: Network, examples: Examples, protocol: Protocol, steps: int) -> Step:
    body, head = plain_body(network), copy.deepcopy(network.head)
    parameters = [*body.parameters(), *head.parameters()]
    optimiser = torch.optim.SGD(parameters, 0.01, 0.9, weight_decay=1e-3, nesterov=True)
    on_gpu = DEVICE.type == "cuda"  # On a CPU, workers would take cores from the training.
    loader = DataLoader(
        Transformed(examples, protocol),
        batch_sampler=toporeg.SubBatchSampler(torch.from_numpy(examples.labels)),
        num_workers=4 * on_gpu,
        pin_memory=on_gpu,
        persistent_workers=on_gpu,
    )
    batches = chain.from_iterable(repeat(loader))

    def turn() -> None:
        for _ in range(steps):
            images, labels = (part.to(DEVICE, non_blocking=True) for part in next(batches))
            features = body(images).mean((2, 3))
            penalty = batched.separation_loss(features, SUB_BATCHES, Options())
            optimiser.zero_grad()
            (cross_entropy(head(features), labels) + penalty).backward()
            optimiser.step()

    return turn


def row(title: str, preset: str, changes: dict[str, Any], steps: int) -> Sequence[str]:
    protocol = PRESETS[preset].protocol.model_copy(update=changes)
    shape = (protocol.train_size, *((28, 28, 1) if protocol.network == "small" else (32, 32, 3)))
    images = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    examples = Examples(images, np.arange(protocol.train_size) % 10)
    options = METHODS["separation"].options
    run = Run(
        data="", data_digest="", protocol=protocol, method="separation", options=options, split=0
    )
    trainer, seeds = make_trainer(run, examples, 10, DEVICE), count()
    plain = plain_loop(trainer.network, examples, protocol, steps)

    def ours() -> None:
        seed = next(seeds)
        trainer.train_epoch(epoch_batches(trainer.feed.labels, 16, seed)[:steps], 0, seed)

    times = race({"plain": plain, "ours": ours}, rounds=5, patience=15)
    rates = (f"{steps / seconds:,.2f}" for seconds in times.values())
    return title, *rates, f"{times['plain'] / times['ours']:.2f}x"


def rows(threads: Sequence[int]) -> Iterator[Sequence[str]]:
    for case in CASES:
        for number in threads:
            torch.set_num_threads(number)
            title, *cells = row(*case)
            yield title, str(number), *cells


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, torch.get_num_threads()])
    header = ["Training", "Threads", "Plain loop", "toporeg", "Gain"]
    print_table(f"Steps per second on {DEVICE}", header, rows(parser.parse_args().threads))
