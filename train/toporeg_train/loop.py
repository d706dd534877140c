"""The training loop and the test."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from toporeg_train.batches import Feed
from toporeg_train.blocks import Repeats
from toporeg_train.data import Examples
from toporeg_train.models import ConvNet, Network
from toporeg_train.objectives import Objective, Step

WARM_UP_STEPS = 3
TEST_BATCH = 200


class Schedule(NamedTuple):
    steps: int
    learning_rate: float
    weight_decay: float
    head_weight_decay: float


class Trainer(nn.Module):
    """SGD with Nesterov momentum and a cosine schedule, as in the separation paper.

    On a GPU, a step is one CUDA graph, in bfloat16 where the GPU has it.
    """

    def __init__(
        self,
        network: Network,
        feed: Feed,
        objective: Objective,
        schedule: Schedule,
        device: torch.device,
    ) -> None:
        super().__init__()
        self.network, self.feed, self.objective = network, feed, objective
        self.schedule, self.device = schedule, device
        self.to(device)
        network.to(memory_format=torch.channels_last)
        on_gpu = device.type == "cuda"
        self.in_bfloat16 = on_gpu and torch.cuda.is_bf16_supported(including_emulation=False)
        self.merges_repeats = isinstance(network, ConvNet) and not (
            on_gpu or feed.augments or objective.differentiates_images
        )

        self.learning_rate = torch.zeros((), device=device)  # A graph would freeze a float.
        groups = [
            {"params": network.body.parameters(), "weight_decay": schedule.weight_decay},
            {"params": network.head.parameters(), "weight_decay": schedule.head_weight_decay},
        ]
        self.optimiser = torch.optim.SGD(
            groups, lr=self.learning_rate, momentum=0.9, nesterov=True, fused=True
        )
        for parameter in network.parameters():
            self.optimiser.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
        self.graph: tuple[torch.cuda.CUDAGraph, Tensor] | None = None

    def state(self) -> dict[str, Tensor]:
        """Every tensor that training changes. They are the live ones, not copies."""
        return self.state_dict() | {
            f"momentum.{name}": self.optimiser.state[parameter]["momentum_buffer"]
            for name, parameter in self.network.named_parameters()
        }

    def restore(self, saved: Mapping[str, Tensor]) -> None:
        for name, tensor in self.state().items():
            tensor.copy_(saved[name].view(tensor.shape))

    def is_finite(self) -> bool:
        return all(tensor.isfinite().all() for tensor in self.network.state_dict().values())

    def train_epoch(self, batches: Tensor, first_step: int, seed: int) -> None:
        """A step for each row of indices. All its randomness follows from `seed`."""
        self.train()
        batches = batches.to(self.device)
        if self.device.type == "cuda" and self.graph is None:
            self.graph = self._capture(batches[0].clone())
        torch.manual_seed(seed)
        self.objective.start_epoch(self.network.head)
        for step, indices in enumerate(batches, first_step):
            cosine = (1 + math.cos(math.pi * step / self.schedule.steps)) / 2
            self.learning_rate.fill_(self.schedule.learning_rate * cosine)
            if self.graph is None:
                self._step(indices)
            else:
                graph, its_indices = self.graph
                its_indices.copy_(indices)
                graph.replay()

    @torch.no_grad()
    def evaluate(self, examples: Examples) -> tuple[float, Tensor]:
        """The error in percent, and the features."""
        self.eval()
        outputs = [
            self.network(self.feed.standardise(images.to(self.device)))
            for images in torch.from_numpy(examples.images).split(TEST_BATCH)
        ]
        features, logits = (torch.cat(parts).cpu() for parts in zip(*outputs, strict=True))
        wrong = int((logits.argmax(1) != torch.from_numpy(examples.labels)).sum())
        return 100 * wrong / len(logits), features

    def _step(self, indices: Tensor) -> None:
        self.optimiser.zero_grad()
        self.objective(self._forward(indices)).backward()
        self.optimiser.step()

    def _forward(self, indices: Tensor) -> Step:
        labels = self.feed.labels[indices]
        if self.merges_repeats:
            # Sub-batches draw with replacement: on MNIST-250, a third of a batch is repeats.
            distinct, places, counts = indices.unique(return_inverse=True, return_counts=True)
            images = self.feed(distinct)
            outputs = self.network(images, Repeats(counts / len(indices), len(indices)))
            features, logits = (output.index_select(0, places) for output in outputs)
            return Step(images, features, logits, labels)
        images = self.feed(indices).requires_grad_(self.objective.differentiates_images)
        with torch.autocast(
            self.device.type, torch.bfloat16, enabled=self.in_bfloat16, cache_enabled=False
        ):
            features, logits = self.network(images)
        return Step(images, features.float(), logits.float(), labels)

    def _capture(self, indices: Tensor) -> tuple[torch.cuda.CUDAGraph, Tensor]:
        """Undoes the steps that warm up, so that a resumed run takes the same ones as any other."""
        before = {name: tensor.clone() for name, tensor in self.state().items()}
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(WARM_UP_STEPS):
                self._step(indices)
        with torch.cuda.graph(graph, stream=stream):
            self._step(indices)
        self.restore(before)
        return graph, indices
