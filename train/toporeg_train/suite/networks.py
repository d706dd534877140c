"""The suite's classifiers. Each takes inputs as they were read to features and logits."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import timm
import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from torch import Tensor, nn

from toporeg_train.batches import Standardise
from toporeg_train.blocks import Repeats
from toporeg_train.data import Array
from toporeg_train.errors import reading
from toporeg_train.models import MNIST_WIDTHS, ConvNet

RESNET, RESNET_FEATURES = "resnet18.a1_in1k", 512


class Classifier(nn.Module):
    head: nn.Linear


class SmallConvNet(Classifier):
    """The separation paper's network for MNIST."""

    def __init__(self, images: Array, classes: int) -> None:
        super().__init__()
        self.standardise = Standardise(images.shape[1:]).fit(images)
        self.network = ConvNet(MNIST_WIDTHS, classes, images.shape[-1])
        self.head = self.network.head
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        count = len(images)
        fused = Repeats(torch.full((count,), 1 / count), count) if self.training else None
        outputs: tuple[Tensor, Tensor] = self.network(self.standardise(images), fused)
        return outputs


class Perceptron(Classifier):
    def __init__(self, rows: Array, classes: int, widths: Sequence[int]) -> None:
        super().__init__()
        inputs = torch.from_numpy(rows)
        self.mean, self.deviation = inputs.mean(0), inputs.var(0).mean().sqrt()
        layers = (nn.Linear(*pair) for pair in pairwise((rows.shape[1], *widths)))
        self.body = nn.Sequential(*(nn.Sequential(layer, nn.ReLU()) for layer in layers))
        self.head = nn.Linear(widths[-1], classes)

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        features = self.body((rows - self.mean) / self.deviation)
        return features, self.head(features)


class Pretrained(Classifier):
    """ResNet-18 from ImageNet, with a new head. It scales images up, and trains on flips too."""

    def __init__(self, images: Array, classes: int, side: int = 64) -> None:
        super().__init__()
        self.side = side
        self.standardise = Standardise(images.shape[1:]).fit(images)
        self.body = timm.create_model(
            RESNET,
            pretrained=True,
            pretrained_cfg_overlay={"file": _resnet_weights()},
            num_classes=0,
        )
        self.head = nn.Linear(RESNET_FEATURES, classes)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        if self.training:
            images = images.where(torch.rand(len(images), 1, 1, 1) < 0.5, images.flip(2))
        scaled = nn.functional.interpolate(self.standardise(images), self.side, mode="bilinear")
        with torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported()):
            features = self.body(scaled)
        return features.float(), self.head(features.float())


def _resnet_weights() -> str:
    """timm would ask the hub again for every training, and one failure would stop them all."""
    file = f"timm/{RESNET}", "model.safetensors"
    with reading(Path(*file)):
        return str(try_to_load_from_cache(*file) or hf_hub_download(*file))
