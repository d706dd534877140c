"""A convolution block that does an image's work once, however often a batch repeats it."""

from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn.functional import leaky_relu, max_pool2d

import toporeg

SLOPE = 0.1

torch.ops.load_library(Path(toporeg.cmake_prefix_path, "lib/libtoporeg_train.so"))
_ops = torch.ops.toporeg_train


class Repeats(NamedTuple):
    """How distinct images stand for a batch: each one's share of it, and its size."""

    shares: Tensor
    size: int


class PoolingBlock(nn.Module):
    """A 3 × 3 convolution, batch norm, leaky ReLU and a 2 × 2 max pool."""

    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(before, after, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(after)

    def forward(self, images: Tensor, repeats: Repeats | None = None) -> Tensor:
        """`repeats` is for training on the CPU, and rules out second derivatives."""
        maps = self.convolution(images)
        if repeats is None:
            return leaky_relu(max_pool2d(self.norm(maps), 2), SLOPE)  # These two commute.
        pixels = maps.permute(0, 2, 3, 1).contiguous()
        pooled: Tensor = _NormPool.apply(
            pixels, self.norm.weight, self.norm.bias, self.norm, repeats
        )
        return pooled.permute(0, 3, 1, 2)


class _NormPool(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, pixels: Tensor, weight: Tensor, bias: Tensor, norm: Any, repeats: Repeats
    ) -> Any:
        pooled, winners, mean, variance = _ops.norm_pool.default(
            pixels, repeats.shares, weight, bias, norm.eps, SLOPE
        )
        count = repeats.size * pixels.shape[1] * pixels.shape[2]
        norm.running_mean.lerp_(mean, norm.momentum)
        norm.running_var.lerp_(variance * (count / (count - 1)), norm.momentum)
        norm.num_batches_tracked += 1
        context.save_for_backward(pooled, pixels, repeats.shares, weight, winners, mean, variance)
        context.eps = norm.eps
        return pooled

    @staticmethod
    @once_differentiable
    def backward(context: Any, to_pooled: Tensor) -> Any:
        pooled, *saved = context.saved_tensors
        to_normal = torch.ops.aten.leaky_relu_backward.default(to_pooled, pooled, SLOPE, True)
        gradients = _ops.norm_pool_backward.default(to_normal.contiguous(), *saved, context.eps)
        return *gradients, None, None
