"""The methods by name, with their default options. This imports nothing slow."""

from collections.abc import Callable
from typing import NamedTuple


class Method(NamedTuple):
    title: str
    uses_sub_batches: bool
    options: dict[str, float]


# The rivals' options did best in short validation runs on MNIST-250.
METHODS = {
    "vanilla": Method("Vanilla", False, {}),
    "jacobian": Method("Jacobian", False, {"weight": 1e-2}),
    "decov": Method("DeCov", False, {"weight": 1e-2}),
    "vr": Method("VR", False, {"weight": 1e-2}),
    "cw-cr": Method("cw-CR", False, {"weight": 1e-5}),
    "cw-vr": Method("cw-VR", False, {"weight": 1e-4}),
    "sub-batches": Method("Sub-batches alone", True, {}),
    "label-smoothing": Method("Label smoothing", True, {"smoothing": 0.2}),
    "contrastive": Method("Supervised contrastive", True, {"weight": 3, "temperature": 0.1}),
    "density": Method("Hofer's density loss", True, {"weight": 0.1, "length": 0.7}),
    "separation": Method("Separation loss", True, {"weight": 1e-3, "channels": 10}),
    "one-line": Method("Separation loss, one line", False, {"weight": 1}),
}

OPTION_RANGES: dict[str, tuple[str, Callable[[float], bool]]] = {
    "weight": ("at least 0", lambda value: value >= 0),
    "smoothing": ("from 0 to 1", lambda value: 0 <= value <= 1),
    "temperature": ("positive", lambda value: value > 0),
    "length": ("at least 0", lambda value: value >= 0),
    "channels": ("a whole number from 1", lambda value: value >= 1 and value.is_integer()),
}
