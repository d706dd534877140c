"""The separation loss as a module."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import torch
from torch import Tensor, nn

from toporeg._distributed import Gather
from toporeg._native import ops
from toporeg._separation import NUMBERS, PAPER_TEMPERATURE, evaluate, pack, plain

__all__ = ["PAPER_TEMPERATURE", "TopoSeparationLoss"]

_PAPER: dict[str, Any] = {
    "temperature": PAPER_TEMPERATURE,
    "both_orders": False,
    "reduction": "sum",
}
_OPTIONS = (*NUMBERS, "balance", "channels", "both_orders", "reduction", "ignore_index", "gather")


class TopoSeparationLoss(nn.Module):
    """Draws each class's features together and keeps different classes apart.

    Use it as `cross_entropy(logits, labels) + topo(features, labels)`. Each argument is also an
    attribute that can be set between steps; a number that replaces a number needs no recompilation
    and reaches a captured CUDA graph.

    Args:
        mass: The share of a group, in (0, 1], over which the distance to it is averaged.
        temperature: Divides the difference of two such distances before the softplus. With
            None, the loss adapts to each batch: it standardises the channels, and grows with how
            well they already tell the classes apart. With a number it takes them as they are.
        birth_targets: Where the births of the near group and of the far group should lie.
        margin: How long before the far group's first birth the near group should be connected.
        length: How long each component within a group should live.
        term_weights: The weights of the birth, margin and length terms.
        balance: Whether to make up for softplus's smaller slope at the near target.
        min_distance: Two rows closer than this count as this far apart.
        channels: How many channels each group brings to its pairs, or None for all.
        both_orders: Whether each group of a pair is near once, or only the one that comes first.
        reduction: "sum" over the pairs, or "mean", which divides that by the rows in them.
        ignore_index: Rows with this label are left out and never read.
        gather: Takes the rows of all processes, or of a process group, as one batch.
    """

    # Also for a module that was pickled without them.
    gather: Gather = False
    _adapts = False

    def __init__(
        self,
        *,
        mass: float = 0.2,
        temperature: float | None = None,
        birth_targets: Sequence[float] = (0.1, 2.5),
        margin: float = 1.8,
        length: float = 0.3,
        term_weights: Sequence[float] = (1.0, 1.0, 1.0),
        balance: bool = True,
        min_distance: float = 1e-3,
        channels: int | None = 10,
        both_orders: bool = True,
        reduction: Literal["mean", "sum"] = "mean",
        ignore_index: int = -100,
        gather: Gather = False,
    ) -> None:
        super().__init__()
        self.mass = mass
        self.temperature = temperature
        self.birth_targets = birth_targets
        self.margin = margin
        self.length = length
        self.term_weights = term_weights
        self.balance = balance
        self.min_distance = min_distance
        self.channels = channels
        self.both_orders = both_orders
        self.reduction = reduction
        self.ignore_index = ignore_index
        self.gather = gather
        # Not a buffer: it must stay float64, and it follows the features to their device.
        self._numbers = _checked_numbers(vars(self))

    @classmethod
    def paper(cls, **options: Any) -> "TopoSeparationLoss":
        """The loss as the paper trains, where it has a weight of 0.001. `options` override it."""
        return cls(**_PAPER | options)

    def forward(
        self,
        features: Tensor,
        labels: Tensor,
        *,
        sub_batch_size: int | None = None,
        class_channels: Tensor | None = None,
        return_terms: bool = False,
    ) -> Any:
        """The loss of `features` `[N, d]` with integer `labels` `[N]`.

        Args:
            sub_batch_size: Makes a group of each run of this many rows, instead of each label.
            class_channels: A table `[classes, k]`, indexed by label, that overrides `channels`.
            return_terms: Returns `(loss, SeparationTerms)` instead of the loss alone.
        """
        return evaluate(
            return_terms,
            self.gather,
            self._adapts,
            features,
            labels,
            self._numbers_on(features.device),
            class_channels,
            self.channels,
            sub_batch_size,
            self.ignore_index,
            self.balance,
            self.both_orders,
            self.reduction,
        )

    def __setattr__(self, name: str, value: Any) -> None:
        if name in NUMBERS:
            value = plain(name, value)
        if name in _OPTIONS and "_numbers" in vars(self):
            numbers = _checked_numbers({**vars(self), name: value})
            if self._numbers.is_cuda:
                numbers = numbers.pin_memory()  # Or the copy might wait for the device.
            with torch.inference_mode():  # May write to any tensor, however it was made.
                self._numbers.copy_(numbers, non_blocking=True)
        if name == "temperature":  # A compiled call that read the number would depend on it.
            self._adapts = value is None
        super().__setattr__(name, value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Even a shallow copy gets numbers of its own."""
        super().__setstate__(state | {"_numbers": state["_numbers"].clone()})

    def _numbers_on(self, device: torch.device) -> Tensor:
        # While compiling, the op copies them instead: a graph's outputs may be overwritten.
        if self._numbers.device != device and not torch.compiler.is_compiling():
            self._numbers = _checked_numbers(vars(self)).to(device, non_blocking=True)
        return self._numbers

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        """Makes `to` and `cuda` move the numbers, but never cast them."""
        self._numbers_on(fn(self._numbers).device)
        return super()._apply(fn, recurse)

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in _OPTIONS)


def _checked_numbers(options: dict[str, Any]) -> Tensor:
    numbers = pack(*(options[name] for name in NUMBERS))
    ops._check_separation_options(
        numbers, options["channels"], options["balance"], options["reduction"]
    )
    return numbers
