"""What these examples share: 100 of scikit-learn's digits, and a perceptron."""

import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import TensorDataset

_digits = load_digits()
images, labels = torch.from_numpy(_digits.data).float() / 16, torch.from_numpy(_digits.target)
training = TensorDataset(images[:100], labels[:100])


def make_model() -> nn.Module:
    """Like most published models, it returns only logits."""
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(64, 128), nn.BatchNorm1d(128), nn.ReLU(), nn.Linear(128, 10))


@torch.no_grad()
def report(model: nn.Module) -> None:
    wrong = model.cpu().eval()(images[100:]).argmax(1) != labels[100:]
    print(f"test error {wrong.float().mean():.1%}")
