"""Loads the compiled library, which registers `torch.ops.toporeg`, and calls its ops."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.compiler import is_compiling

from toporeg import _torch_build
from toporeg._transforms import transformed

PACKAGE = Path(__file__).parent

_torch_build.require((PACKAGE / "built_for.txt").read_text())
bindings = import_module("toporeg._C")
ops = torch.ops.toporeg


def is_transforming() -> bool:
    return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


def call(name: str, *arguments: Any, unbatched: Sequence[Any] | None = None) -> Any:
    """Calls an op. `unbatched` lets `vmap` make one call of it; see `transformed`."""
    if is_compiling():
        return getattr(ops, name).default(*arguments)
    # The bindings spare torch.ops's parsing, a tenth of a small call, but know no subclass.
    direct = getattr(bindings, name, None) if type(arguments[0]) is Tensor else None
    op = direct or getattr(ops, name).default
    return transformed(op, arguments, unbatched) if is_transforming() else op(*arguments)


def plain_number(name: str, value: Any) -> float:
    if isinstance(value, (float, int, torch.SymFloat)):
        return value  # type: ignore[return-value]
    if not hasattr(value, "__float__") or getattr(value, "requires_grad", False):
        raise TypeError(
            f"{name} must be a plain number, which takes no gradient, but got {value!r}"
        )
    return float(value)


def scalar(name: str, value: Any) -> Tensor:
    """A number that may follow a schedule, in a tensor, so that changing it recompiles nothing."""
    number = plain_number(name, value)
    if is_compiling():  # A float stays symbolic in a product, but not in a tensor's constructor.
        return torch.ones((), dtype=torch.float64, device="cpu") * number
    return torch.scalar_tensor(number, dtype=torch.float64, device="cpu")
