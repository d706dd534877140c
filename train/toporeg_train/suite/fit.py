"""An ordinary training loop: shuffled batches of 32 and a cosine schedule."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from toporeg_train.batches import SHUFFLED_SIZE
from toporeg_train.data import Examples
from toporeg_train.loop import TEST_BATCH
from toporeg_train.objectives import Step
from toporeg_train.suite.tasks import Task


def fit(task: Task, network: nn.Module, examples: Examples, loss: Callable[[Step], Tensor]) -> None:
    inputs, labels = map(torch.from_numpy, examples)
    optimiser = task.optimiser(network.parameters())
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, task.steps)
    network.train()
    for indices in shuffled(len(labels), task.steps):
        batch = inputs[indices]
        features, logits = network(batch)
        optimiser.zero_grad()
        loss(Step(batch, features, logits, labels[indices])).backward()
        optimiser.step()
        schedule.step()


def shuffled(count: int, steps: int) -> Tensor:
    passes = [torch.randperm(count) for _ in range(steps * SHUFFLED_SIZE // count + 1)]
    return torch.cat(passes)[: steps * SHUFFLED_SIZE].view(steps, SHUFFLED_SIZE)


@torch.no_grad()
def outputs(network: nn.Module, examples: Examples) -> tuple[Tensor, ...]:
    """The features and the logits."""
    network.eval()
    parts = map(network, torch.from_numpy(examples.images).split(TEST_BATCH))
    return tuple(torch.cat(output) for output in zip(*parts, strict=True))


def error(network: nn.Module, examples: Examples) -> float:
    """In percent."""
    wrong = outputs(network, examples)[1].argmax(1) != torch.from_numpy(examples.labels)
    return 100 * int(wrong.sum()) / len(wrong)
