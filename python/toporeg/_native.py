"""Loads the compiled library, which registers `torch.ops.toporeg`."""

from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from toporeg import _torch_build

PACKAGE = Path(__file__).parent

_torch_build.require((PACKAGE / "built_for.txt").read_text())
bindings = import_module("toporeg._C")
ops = torch.ops.toporeg


def ops_for(first: torch.Tensor) -> Any:
    """The bindings, which are faster, unless a compiler or a subclass must see the op."""
    return bindings if not torch.compiler.is_compiling() and type(first) is torch.Tensor else ops
