import re
from pathlib import Path

import pytest
import torch

import toporeg
from toporeg_train.models import MNIST_WIDTHS, ConvNet

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    "page", ["README.md", "docs/boundary.md", "docs/bounds.md", "docs/clouds.md", "docs/python.md"]
)
def test_the_code_blocks_run(page):
    labels = torch.arange(24) % 4
    names = {
        "torch": torch,
        "toporeg": toporeg,
        "F": torch.nn.functional,
        "cross_entropy": torch.nn.functional.cross_entropy,
        "model": ConvNet(MNIST_WIDTHS),
        "dataset": torch.utils.data.TensorDataset(torch.randn(24, 1, 28, 28), labels),
        "dataset_labels": labels,
        "features": torch.randn(24, 128, requires_grad=True),
        "logits": torch.randn(24, 4),
        "labels": labels,
        "soft_labels": torch.eye(4)[labels],
        "images": torch.rand(24, 1, 28, 28),
        "padded": torch.randn(3, 20, 2),
        "points": torch.randn(20, 2, requires_grad=True),
    }
    for block in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL):
        exec(block, names)
    assert names["s" if page == "docs/bounds.md" else "loss"] > 0
