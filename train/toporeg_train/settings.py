"""Everything that decides a run's result, and the paper's values for it."""

import hashlib
import json
from collections.abc import Mapping
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

Amount = Annotated[float, Field(ge=0, le=1e30)]


class Record(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True
    )


class Protocol(Record):
    """What the methods in one column of the table share."""

    network: Literal["small", "cnn13"] = "small"
    width: float = Field(default=1, gt=0, le=8)
    train_size: int = Field(default=250, ge=8)
    epochs: int = Field(default=310, ge=1)
    learning_rate: float = Field(default=0.1, gt=0, le=1e30)
    weight_decay: Amount = 1e-3
    head_weight_decay: Amount = 1e-3
    padding: int = Field(default=0, ge=0, le=64)
    flip: bool = False


class Run(Record):
    data: str
    data_digest: str
    protocol: Protocol
    method: str
    options: dict[str, Amount]
    split: int = Field(ge=0)

    def digest(self) -> str:
        """Names the run's files. A field that is added must stay out of it while at its default."""
        settings = json.dumps(self.model_dump(), sort_keys=True)
        return hashlib.sha256(settings.encode()).hexdigest()[:10]


def describe_options(options: Mapping[str, float]) -> str:
    return " ".join(f"{name}={value:.12g}" for name, value in options.items())


class Preset(NamedTuple):
    data: str
    protocol: Protocol
    options: dict[str, dict[str, float]]  # By method, where they are not its defaults.


_CIFAR = Protocol(network="cnn13", train_size=500, learning_rate=0.5, padding=4, flip=True)

PRESETS = {
    "mnist-250": Preset("MNIST", Protocol(), {"density": {"length": 1.1}}),
    "svhn-250": Preset("SVHN", _CIFAR.model_copy(update={"train_size": 250, "flip": False}), {}),
    "cifar10-500": Preset("CIFAR10", _CIFAR, {}),
    "cifar10-1k": Preset(
        "CIFAR10", _CIFAR.model_copy(update={"train_size": 1000, "head_weight_decay": 5e-4}), {}
    ),
}
