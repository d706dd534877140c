"""Which images each step takes, and how they reach the network without leaving the device."""

import numpy as np
import torch
from torch import Tensor, nn

import toporeg
from toporeg_train.data import Examples

SUB_BATCHES = 8
SUB_BATCH_SIZE = 16
SHUFFLED_SIZE = 32


def sub_batches(labels: Tensor, seed: int) -> Tensor:
    """An epoch's indices, a step to a row: every image leads one run of its class."""
    return torch.tensor(list(toporeg.SubBatchSampler(labels, SUB_BATCHES, SUB_BATCH_SIZE, seed)))


def shuffled_batches(labels: Tensor, seed: int) -> Tensor:
    """As many steps as `sub_batches` has, which takes four passes over the images."""
    generator, count = torch.Generator().manual_seed(seed), len(labels)
    passes = [
        torch.randperm(count, generator=generator) for _ in range(SHUFFLED_SIZE // SUB_BATCHES)
    ]
    return torch.cat(passes)[: count // SUB_BATCHES * SHUFFLED_SIZE].view(-1, SHUFFLED_SIZE)


class Standardise(nn.Module):
    """Takes images as they were read, channels last, to the network's input."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("deviation", torch.ones(channels))

    def fit(self, examples: Examples) -> "Standardise":
        mean = examples.images.mean((0, 1, 2), dtype=np.float64)
        squares = sum(np.square(image - mean).mean((0, 1)) for image in examples.images)
        deviation = np.sqrt(squares / len(examples.images))
        self.mean.copy_(torch.from_numpy(mean))
        self.deviation.copy_(torch.from_numpy(np.where(deviation > 0, deviation, 1)))
        return self

    def forward(self, images: Tensor) -> Tensor:
        return ((images - self.mean) / self.deviation).permute(0, 3, 1, 2)


class Feed(nn.Module):
    """The training set. One gather picks a batch, crops it at random and flips half of it."""

    images: Tensor
    labels: Tensor

    def __init__(self, examples: Examples, *, padding: int = 0, flip: bool = False) -> None:
        super().__init__()
        self.padding, self.flip = padding, flip
        self.standardise = Standardise(examples.images.shape[-1]).fit(examples)
        border = (padding, padding)
        padded = torch.from_numpy(np.pad(examples.images, ((0, 0), border, border, (0, 0))))
        self.register_buffer("images", padded, persistent=False)
        self.register_buffer("labels", torch.tensor(examples.labels), persistent=False)

    @property
    def augments(self) -> bool:
        return self.flip or self.padding > 0

    def forward(self, indices: Tensor) -> Tensor:
        picked = self._augmented(indices) if self.augments else self.images.index_select(0, indices)
        images: Tensor = self.standardise(picked)
        return images

    def _augmented(self, indices: Tensor) -> Tensor:
        count, device = len(indices), indices.device
        rows, columns = (
            torch.arange(side - 2 * self.padding, device=device)
            + torch.randint(2 * self.padding + 1, (count, 1), device=device)
            for side in self.images.shape[1:3]
        )
        if self.flip:
            columns = columns.where(torch.rand(count, 1, device=device) < 0.5, columns.flip(1))
        return self.images[indices[:, None, None], rows[:, :, None], columns[:, None, :]]
