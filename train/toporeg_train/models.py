"""Classifiers that hand back their features."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

MNIST_WIDTHS = (8, 32, 64, 128)


class ConvNet(nn.Module):
    """Blocks that each halve a grey image until one pixel is left, then one linear layer."""

    def __init__(self, widths: Sequence[int], classes: int = 10) -> None:
        super().__init__()
        self.body = nn.Sequential()
        for before, after in pairwise((1, *widths)):
            self.body += nn.Sequential(
                nn.Conv2d(before, after, 3, padding=1),
                nn.BatchNorm2d(after),
                nn.MaxPool2d(2),  # Commutes with the activation, which then has less to do.
                nn.LeakyReLU(0.1),
            )
        self.head = nn.Linear(widths[-1], classes)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The features and the logits."""
        features = self.body(images).flatten(1)
        return features, self.head(features)


class Cnn13(nn.Module):
    """The separation paper's network for 32 × 32 colour images."""

    def __init__(self, classes: int = 10) -> None:
        super().__init__()

        def block(before: int, after: int, size: int = 3, padding: int = 1) -> nn.Sequential:
            convolution = nn.Conv2d(before, after, size, padding=padding)
            return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.LeakyReLU(0.1))

        def stage(before: int, after: int) -> nn.Sequential:
            blocks = (block(width, after) for width in (before, after, after))
            return nn.Sequential(*blocks, nn.MaxPool2d(2), nn.Dropout(0.5))

        self.body = nn.Sequential(
            stage(3, 128),
            stage(128, 256),
            block(256, 512, padding=0),
            block(512, 256, size=1, padding=0),
            block(256, 128, size=1, padding=0),
            nn.AvgPool2d(6),
        )
        self.head = nn.Linear(128, classes)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The features and the logits."""
        features = self.body(images).flatten(1)
        return features, self.head(features)
