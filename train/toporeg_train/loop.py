"""The training loop and the test."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from tqdm import trange

from toporeg_train.data import Batches, Examples
from toporeg_train.models import ConvNet

Regulariser = Callable[[Tensor, Tensor], Tensor]


def train(
    model: ConvNet,
    examples: Examples,
    batches: Batches,
    regulariser: Regulariser | None,
    *,
    steps: int,
    weight_decay: float = 1e-3,
    title: str = "",
) -> None:
    """SGD with Nesterov momentum and a cosine schedule, as in the separation paper."""
    model.to(memory_format=torch.channels_last).train()
    optimiser = torch.optim.SGD(
        model.parameters(),
        lr=0.1,
        momentum=0.9,
        nesterov=True,
        weight_decay=weight_decay,
        fused=True,
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in trange(steps, desc=title, unit="step", leave=False):
        images, labels = examples.take(next(batches))
        features, logits = model(images)
        loss = cross_entropy(logits, labels)
        if regulariser is not None:
            loss = loss + regulariser(features, labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()


@torch.no_grad()
def evaluate(model: ConvNet, examples: Examples) -> tuple[float, Tensor]:
    """The error in percent, and the features."""
    model.eval()
    outputs = [model(images) for images in examples.images.split(500)]
    features, logits = (torch.cat(parts) for parts in zip(*outputs, strict=True))
    return 100 * (logits.argmax(1) != examples.labels).double().mean().item(), features
