"""Trains a perceptron on moons with a fifth of the labels wrong, with and without regularisers."""

import argparse

import torch
from sklearn.datasets import make_moons
from torch import Tensor, nn

import toporeg


def moons(rows: int, seed: int) -> tuple[Tensor, Tensor]:
    points, labels = make_moons(rows, noise=0.3, random_state=seed)
    return 3 * (torch.from_numpy(points).float() - 0.4), torch.from_numpy(labels).float()


def train(points: Tensor, labels: Tensor, weight: float, decay: float, steps: int) -> nn.Module:
    model = nn.Sequential(
        nn.Linear(2, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 1)
    )
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=decay)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    topo = toporeg.TopoBoundaryLoss(points, resolution=50)
    for _ in range(steps):
        loss = nn.functional.binary_cross_entropy_with_logits(model(points)[:, 0], labels)
        if weight:
            loss = loss + weight * topo(model)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--weights", type=float, nargs="+", default=[10])
    parser.add_argument("--decays", type=float, nargs="+", default=[0, 0.01])
    arguments = parser.parse_args()

    for weight, decay in [(0, x) for x in arguments.decays] + [(x, 0) for x in arguments.weights]:
        errors = []
        for seed in arguments.seeds:
            torch.manual_seed(seed)
            points, labels = moons(300, 2 * seed)
            labels[::5] = 1 - labels[::5]
            model = train(points, labels, weight, decay, arguments.steps)
            fresh, truth = moons(10_000, 2 * seed + 1)
            errors.append(100 * ((model(fresh)[:, 0] >= 0) != truth).float().mean().item())
        listed = ", ".join(f"{error:.1f}" for error in errors)
        title = f"boundary loss {weight:g}, weight decay {decay:g}"
        print(f"{title}: test error {sum(errors) / len(errors):.1f}% ({listed})")


if __name__ == "__main__":
    main()
