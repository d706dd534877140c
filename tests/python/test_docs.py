import re
import shlex
from pathlib import Path

import pytest
import torch

import toporeg
from toporeg_train.cli import make_parser
from toporeg_train.models import MNIST_WIDTHS, ConvNet

ROOT = Path(__file__).parents[2]


PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def test_the_commands_parse():
    lines = [line for page in PAGES for block in blocks(page, "sh") for line in block.splitlines()]
    commands = [x for line in lines for x in re.findall(r"(?:^|&& )toporeg ([^&#\\]+)", line)]
    assert len(commands) > 10
    for command in commands:
        make_parser().parse_args(shlex.split(command))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in (re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in titles)


@pytest.mark.parametrize("page", [x for x in PAGES if blocks(x, "python")], ids=lambda x: x.name)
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
        "result_file": next((ROOT / "tests/python/train/format-1/test").glob("*.json")),
        "pixels": torch.rand(2, 16, 16, 1),
    }
    for block in blocks(page, "python"):
        exec(block, names)
    result = {"bounds.md": "s", "boundary.md": "on_grids", "training.md": "features"}
    assert torch.as_tensor(names[result.get(page.name, "loss")]).max() > 0
