"""The methods by name, with their default options. This imports nothing slow."""

from collections.abc import Callable
from typing import NamedTuple


class Method(NamedTuple):
    title: str
    options: dict[str, float]


# `sub_batch` is the size of each sub-batch; where it is 0 or absent, batches are shuffled.
# The rivals' options did best in short validation runs on MNIST-250.
METHODS = {
    "vanilla": Method("Vanilla", {}),
    "jacobian": Method("Jacobian", {"weight": 1e-2}),
    "decov": Method("DeCov", {"weight": 1e-2}),
    "vr": Method("VR", {"weight": 1e-2}),
    "cw-cr": Method("cw-CR", {"weight": 1e-5}),
    "cw-vr": Method("cw-VR", {"weight": 1e-4}),
    "sub-batches": Method("Sub-batches alone", {"sub_batch": 16}),
    "label-smoothing": Method("Label smoothing", {"smoothing": 0.2, "sub_batch": 0}),
    "contrastive": Method(
        "Supervised contrastive", {"weight": 3, "temperature": 0.1, "sub_batch": 0}
    ),
    "density": Method("Hofer's density loss", {"weight": 0.1, "length": 0.7, "sub_batch": 16}),
    "separation": Method("Separation loss", {"weight": 1e-3, "channels": 10, "sub_batch": 16}),
    "one-line": Method("Separation loss, one line", {"weight": 1, "adapts": 1, "sub_batch": 0}),
}

# What `toporeg suite` tries on each task. Our loss is taken as it comes.
SUITE_CANDIDATES: dict[str, list[dict[str, float]]] = {
    "vanilla": [{}],
    "label-smoothing": [{"smoothing": x} for x in (0.05, 0.15, 0.4, 0.7)],
    "contrastive": [{"weight": x} for x in (0.1, 0.3, 1, 3, 10)],
    "one-line": [{}],
}

OPTION_RANGES: dict[str, tuple[str, Callable[[float], bool]]] = {
    "weight": ("from 0 to 1e30", lambda value: 0 <= value <= 1e30),
    "smoothing": ("from 0 to 1", lambda value: 0 <= value <= 1),
    "temperature": ("from 1e-6 to 1e30", lambda value: 1e-6 <= value <= 1e30),
    "length": ("from 0 to 1e30", lambda value: 0 <= value <= 1e30),
    "adapts": ("0 or 1", lambda value: value in (0, 1)),
    "channels": ("a whole number from 1 to 128", lambda value: value in range(1, 129)),
    "sub_batch": ("0, or a whole number from 2 to 128", lambda value: value in (0, *range(2, 129))),
}
