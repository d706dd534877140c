"""Which images each step takes, and how they reach the network without leaving the device."""

import numpy as np
import torch
from torch import Tensor, nn

import toporeg
from toporeg_train.data import Array, Examples

SUB_BATCHES = 8
SHUFFLED_SIZE = 32


def epoch_batches(labels: Tensor, sub_batch_size: int | None, seed: int) -> Tensor:
    """Indices, a step to a row: in sub-batches, one led by each image, or else shuffled.

    Both make the same number of steps, for which shuffling takes four passes over the images.
    """
    if sub_batch_size:
        sampler = toporeg.SubBatchSampler(labels, SUB_BATCHES, sub_batch_size, seed)
        return torch.tensor(list(sampler))
    generator, count = torch.Generator().manual_seed(seed), len(labels)
    passes = [
        torch.randperm(count, generator=generator) for _ in range(SHUFFLED_SIZE // SUB_BATCHES)
    ]
    return torch.cat(passes)[: count // SUB_BATCHES * SHUFFLED_SIZE].view(-1, SHUFFLED_SIZE)


class Standardise(nn.Module):
    """Takes images as they were read, channels last, to the network's input."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.shape = shape
        self.register_buffer("mean", torch.zeros(shape[-1]))
        self.register_buffer("deviation", torch.ones(shape[-1]))

    def fit(self, images: Array) -> "Standardise":
        mean = images.mean((0, 1, 2), dtype=np.float64)
        squares = sum(np.square(image - mean).mean((0, 1)) for image in images)
        deviation = np.sqrt(squares / len(images))
        self.mean.copy_(torch.from_numpy(mean))
        self.deviation.copy_(torch.from_numpy(np.where(deviation > 0, deviation, 1)))
        return self

    def forward(self, images: Tensor) -> Tensor:
        if images.shape[1:] != self.shape:  # The networks would take any size, and guess badly.
            raise ValueError(
                f"the model takes a batch of images of {list(self.shape)}, channels last,"
                f" but got {list(images.shape)}"
            )
        return ((images - self.mean) / self.deviation).permute(0, 3, 1, 2)


class Feed(nn.Module):
    """The training set. One gather picks a batch, crops it at random and flips half of it."""

    images: Tensor
    labels: Tensor

    def __init__(self, examples: Examples, *, padding: int = 0, flip: bool = False) -> None:
        super().__init__()
        self.padding, self.flip = padding, flip
        self.standardise = Standardise(examples.images.shape[1:]).fit(examples.images)
        images = torch.from_numpy(examples.images)
        padded = nn.functional.pad(images, (0, 0, *[padding] * 4)) if padding else images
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
