"""Batches made of sub-batches of one class each."""

from collections.abc import Iterator, Sequence
from operator import index
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import Sampler

from toporeg._distributed import place
from toporeg._native import bindings


class SubBatchSampler(Sampler[list[int]]):
    """A `batch_sampler` for `DataLoader`: `sub_batches` runs of `sub_batch_size` rows of one class.

    In an epoch each example leads one sub-batch, which is filled up from its class with
    replacement. Leaders too few for a whole batch sit that epoch out. Each pass is a new epoch.

    Args:
        rank, world_size: Processes with the same `seed` take turns at an epoch's batches, and all
            get equally many. By default these are torch.distributed's, if it is running.
    """

    rank: int | None = None  # Also for a sampler that was pickled without them.
    world_size: int | None = None

    def __init__(
        self,
        labels: Tensor | Sequence[int],
        sub_batches: int = 8,
        sub_batch_size: int = 16,
        seed: int = 0,
        *,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        self.labels = torch.as_tensor(labels, device="cpu").clone()
        self.sub_batches = sub_batches
        self.sub_batch_size = sub_batch_size
        self.seed = seed
        self.rank = rank
        self.world_size = world_size
        self.epoch = 0
        self._native()  # Checks the arguments.

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass that of `epoch`, for instance to resume a run."""
        self.epoch = epoch

    def __len__(self) -> int:
        return int(self._native().size())

    def __iter__(self) -> Iterator[list[int]]:
        # As a generator, this starts no epoch for the iterators that DataLoader makes and drops.
        batches = self._native().batches(index(self.epoch) % 2**64)
        self.epoch += 1
        for batch in batches:
            yield batch.tolist()

    def _native(self) -> Any:
        """Made afresh, so that the sampler can be pickled, and made before the process group."""
        rank, ranks = place(self.world_size != 1)
        return bindings.SubBatchSampler(
            self.labels,
            self.sub_batches,
            self.sub_batch_size,
            index(self.seed) % 2**64,
            rank if self.rank is None else self.rank,
            ranks if self.world_size is None else self.world_size,
        )
