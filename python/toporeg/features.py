"""The features of a model that returns only its predictions."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import get_ident
from typing import Any

import torch
from torch import Tensor, nn


class WithFeatures(nn.Module):
    """Makes a `model` return `(features, outputs)`, and leaves the model itself as it is.

    Args:
        layer: The name of the submodule whose input the features are; by default, the last
            `nn.Linear`. All axes of that input but the first are flattened.
    """

    def __init__(self, model: nn.Module, layer: str | None = None) -> None:
        super().__init__()
        if layer is None:
            linear = [name for name, x in model.named_modules() if isinstance(x, nn.Linear)]
            if not linear:
                raise ValueError("the model has no nn.Linear, so name the layer that classifies")
            layer = linear[-1]
        model.get_submodule(layer)  # Says if there is none.
        self.model = model
        self.layer = layer

    def forward(self, *arguments: Any, **options: Any) -> tuple[Tensor, Any]:
        seen: list[Tensor] = []
        with _watching(self.model.get_submodule(self.layer), seen):
            outputs = self.model(*arguments, **options)
        if len(seen) != 1:
            raise ValueError(
                f"the layer {self.layer!r} must be called once with the features, but was called"
                f" {len(seen)} times; name another"
            )
        return seen[0].flatten(1), outputs

    def extra_repr(self) -> str:
        return f"layer={self.layer!r}"


@contextmanager
def _watching(layer: nn.Module, seen: list[Tensor]) -> Iterator[None]:
    """Notes the input of each call that this thread makes."""
    if torch.compiler.is_compiling():  # It cannot follow `register_forward_pre_hook`.
        hooks = layer._forward_pre_hooks
        layer._forward_pre_hooks = {**hooks, -1: lambda _, inputs: seen.extend(inputs[:1])}
        yield
        layer._forward_pre_hooks = hooks
        return
    own = get_ident()
    with layer.register_forward_pre_hook(
        lambda _, inputs: seen.extend(inputs[: get_ident() == own])
    ):
        yield
