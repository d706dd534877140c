"""Chooses each class's channels once an epoch, as the separation paper does."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from toporeg._distributed import Gather, gathered
from toporeg._native import ops


class ChannelSelector(nn.Module):
    """Makes the `class_channels` table from each class's mean features and classifier weights.

    Call `update` at every step and `select` before every epoch. Its state is in buffers, so move
    it and save it with the model.

    Args:
        classes: The number of classes; labels run from 0.
        width: The number of channels in the features.
        channels: How many of them each class gets.
        ignore_index: Rows with this label are left out.
        gather: Takes the rows of all processes, or of a process group, so that their tables agree.
    """

    means: Tensor
    counts: Tensor
    gather: Gather = False  # Also for a module that was pickled without it.

    def __init__(
        self,
        classes: int,
        width: int,
        *,
        channels: int = 10,
        ignore_index: int = -100,
        gather: Gather = False,
    ) -> None:
        super().__init__()
        for name, value in ("classes", classes), ("width", width), ("channels", channels):
            if value < 1:
                raise ValueError(f"{name} must be at least 1, but got {value}")
        self.channels = channels
        self.ignore_index = ignore_index
        self.gather = gather
        self.register_buffer("means", torch.ones(classes, width))
        self.register_buffer("counts", torch.zeros(classes, dtype=torch.int64))

    def update(self, features: Tensor, labels: Tensor) -> None:
        """Adds the rows of a batch to their classes' means, but for ignored and non-finite ones."""
        ops.update_class_means(
            self.means,
            self.counts,
            *gathered(self.gather, features.detach(), labels),
            self.ignore_index,
        )

    def select(self, weight: Tensor) -> Tensor:
        """Each class's channels of highest mean × `weight` `[classes, width]`; starts new means.

        A class keeps its last mean until it is seen again. The first means are all ones.
        """
        table: Tensor = ops.select_channels(self.means, self.counts, weight, self.channels)
        return table

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        """Casts leave the buffers alone: a running mean in half precision soon stops moving."""
        return super()._apply(lambda buffer: _uncast(buffer, fn(buffer)), recurse)


def _uncast(before: Tensor, after: Tensor) -> Tensor:
    return after if after.dtype == before.dtype else before.to(after.device)
