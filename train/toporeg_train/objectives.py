"""What each method minimises."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

import toporeg
from toporeg.separation import PAPER_TEMPERATURE
from toporeg_train import penalties
from toporeg_train.batches import SUB_BATCHES


class Step(NamedTuple):
    images: Tensor
    features: Tensor
    logits: Tensor
    labels: Tensor


class Objective(nn.Module):
    """Cross-entropy, which subclasses add a weighted penalty to."""

    differentiates_images = False

    def __init__(self, options: Mapping[str, float], head: nn.Linear) -> None:
        super().__init__()
        self.options = options
        self.sub_batch_size = int(options.get("sub_batch", 0)) or None

    def start_epoch(self, head: nn.Linear) -> None:
        pass

    def penalty(self, step: Step) -> Tensor | None:
        return None

    def forward(self, step: Step) -> Tensor:
        smoothing = self.options.get("smoothing", 0.0)
        loss = cross_entropy(step.logits, step.labels, label_smoothing=smoothing)
        penalty = self.penalty(step)
        return loss if penalty is None else loss.add(penalty, alpha=self.options["weight"])


class Jacobian(Objective):
    differentiates_images = True

    def penalty(self, step: Step) -> Tensor:
        return penalties.jacobian(step.images, step.logits)


class Variance(Objective):
    def penalty(self, step: Step) -> Tensor:
        return penalties.covariance_squares(step.features, torch.zeros_like(step.labels))[0]


class Covariance(Objective):
    def penalty(self, step: Step) -> Tensor:
        return penalties.covariance_squares(step.features, torch.zeros_like(step.labels))[1]


class ClassVariance(Objective):
    def penalty(self, step: Step) -> Tensor:
        return penalties.covariance_squares(step.features, step.labels)[0]


class ClassCovariance(Objective):
    def penalty(self, step: Step) -> Tensor:
        return penalties.covariance_squares(step.features, step.labels)[1]


class Contrastive(Objective):
    def penalty(self, step: Step) -> Tensor:
        temperature = self.options["temperature"]
        return penalties.supervised_contrastive(step.features, step.labels, temperature)


class Density(Objective):
    def penalty(self, step: Step) -> Tensor:
        total = toporeg.functional.density_loss(
            step.features,
            step.labels,
            length=self.options["length"],
            reduction="sum",
            sub_batch_size=self.sub_batch_size,
        )
        return total / SUB_BATCHES


class Separation(Objective):
    """As the paper trains: each pair once, summed, on channels that are chosen every epoch."""

    table: Tensor

    def __init__(self, options: Mapping[str, float], head: nn.Linear) -> None:
        super().__init__(options, head)
        self.loss = toporeg.TopoSeparationLoss.paper()
        channels = int(options["channels"])
        self.selector = toporeg.ChannelSelector(*head.weight.shape, channels=channels)
        self.register_buffer("table", self.selector.select(head.weight), persistent=False)

    def start_epoch(self, head: nn.Linear) -> None:
        self.table.copy_(self.selector.select(head.weight))

    def penalty(self, step: Step) -> Tensor:
        self.selector.update(step.features, step.labels)
        loss: Tensor = self.loss(
            step.features,
            step.labels,
            sub_batch_size=self.sub_batch_size,
            class_channels=self.table,
        )
        return loss


class OneLine(Objective):
    """As the README trains: the separation loss at its defaults."""

    def __init__(self, options: Mapping[str, float], head: nn.Linear) -> None:
        super().__init__(options, head)
        temperature = None if options.get("adapts") else PAPER_TEMPERATURE
        self.loss = toporeg.TopoSeparationLoss(temperature=temperature)

    def penalty(self, step: Step) -> Tensor:
        loss: Tensor = self.loss(step.features, step.labels)
        return loss


OBJECTIVES: dict[str, type[Objective]] = {
    "vanilla": Objective,
    "jacobian": Jacobian,
    "decov": Covariance,
    "vr": Variance,
    "cw-cr": ClassCovariance,
    "cw-vr": ClassVariance,
    "sub-batches": Objective,
    "label-smoothing": Objective,
    "contrastive": Contrastive,
    "density": Density,
    "separation": Separation,
    "one-line": OneLine,
}
