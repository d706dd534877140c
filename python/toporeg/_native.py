"""Loads the compiled library, which registers `torch.ops.toporeg`."""

from importlib import import_module
from pathlib import Path

import torch

from toporeg import _torch_build

PACKAGE = Path(__file__).parent

_torch_build.require((PACKAGE / "built_for.txt").read_text())
bindings = import_module("toporeg._C")
ops = torch.ops.toporeg
