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
