"""The point clouds of the benchmarks, in float32."""

import gzip
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

KINDS = ("uniform", "clustered", "MNIST")
MNIST_WIDTH = 784


@cache
def mnist_pixels(folder: Path) -> Tensor:
    content = bytearray(gzip.decompress((folder / "train-images-idx3-ubyte.gz").read_bytes()))
    return torch.frombuffer(content, dtype=torch.uint8, offset=16).view(-1, MNIST_WIDTH) / 255


@cache
def mnist_features(folder: Path, width: int) -> Tensor:
    """The pixels or, if fewer channels are wanted, their principal components."""
    pixels = mnist_pixels(folder)
    if width == MNIST_WIDTH:
        return pixels
    axes: Tensor = torch.linalg.eigh(pixels.T.cov()).eigenvectors
    return pixels @ axes[:, -width:].flip(1)


def points_of(kind: str, shape: tuple[int, ...], mnist: Path | None) -> Tensor | None:
    """Nothing if MNIST is wanted but missing, or has fewer images than a cloud has points."""
    *batch, width = shape
    if kind == "uniform":
        return torch.rand(shape)
    if kind == "clustered":
        centres = 20 * torch.rand(10, width)
        return centres[torch.randint(10, batch)] + torch.randn(shape) * min(width / 10, 1)
    if mnist is None or batch[-1] > len(rows := mnist_features(mnist, width)):
        return None
    order = torch.randperm(len(rows))
    return rows[order[torch.arange(torch.Size(batch).numel()) % len(rows)]].view(shape)
