"""Classifiers that hand back their features."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

from toporeg_train.blocks import SLOPE, PoolingBlock, Repeats

MNIST_WIDTHS = (8, 32, 64, 128)
FEATURES = 128


class ConvNet(nn.Module):
    """Blocks that each halve the image, then the mean of what is left and one linear layer."""

    def __init__(self, widths: Sequence[int], classes: int = 10, channels: int = 1) -> None:
        super().__init__()
        self.body = nn.ModuleList(PoolingBlock(*pair) for pair in pairwise((channels, *widths)))
        self.head = nn.Linear(widths[-1], classes)

    def forward(self, images: Tensor, repeats: Repeats | None = None) -> tuple[Tensor, Tensor]:
        """The features and the logits."""
        for block in self.body:
            images = block(images, repeats)
        features = images.mean((2, 3))
        return features, self.head(features)


class Cnn13(nn.Module):
    """The separation paper's network for 32 × 32 colour images; `width` scales hidden layers."""

    def __init__(self, classes: int = 10, channels: int = 3, width: float = 1) -> None:
        super().__init__()

        def block(before: int, after: int, size: int = 3, padding: int = 1) -> nn.Sequential:
            convolution = nn.Conv2d(before, after, size, padding=padding, bias=False)
            return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.LeakyReLU(SLOPE, True))

        def stage(before: int, after: int) -> nn.Sequential:
            blocks = (block(inputs, after) for inputs in (before, after, after))
            return nn.Sequential(*blocks, nn.MaxPool2d(2), nn.Dropout(0.5))

        small, medium, large = _scaled((128, 256, 512), width)
        self.body = nn.Sequential(
            stage(channels, small),
            stage(small, medium),
            block(medium, large, padding=0),
            block(large, medium, size=1, padding=0),
            block(medium, FEATURES, size=1, padding=0),
        )
        self.head = nn.Linear(FEATURES, classes)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The features and the logits."""
        features = self.body(images).mean((2, 3))
        return features, self.head(features)


Network = ConvNet | Cnn13


def make_network(name: str, width: float, classes: int, channels: int) -> Network:
    if name == "cnn13":
        return Cnn13(classes, channels, width)
    return ConvNet((*_scaled(MNIST_WIDTHS[:-1], width), FEATURES), classes, channels)


def _scaled(widths: Sequence[int], factor: float) -> list[int]:
    return [max(1, round(factor * width)) for width in widths]
