"""Maps ten small spheres inside a large one from 101 dimensions to two, as in Moor et al. (2020).

It trains an autoencoder with and without the signature loss, and draws both maps.
"""

import argparse
from pathlib import Path

import torch
from matplotlib.figure import Figure
from torch import Tensor, nn

import toporeg

WIDTH, SPHERES, BATCH = 101, 10, 64


def draw_spheres(centres: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Points and the sphere of each. Half of them lie on the large one, which comes last."""
    sphere = torch.randint(2 * SPHERES, (count,)).clamp_max(SPHERES)
    radii = torch.where(sphere == SPHERES, 25, 5)[:, None]
    return centres[sphere] + radii * nn.functional.normalize(torch.randn(count, WIDTH)), sphere


def network(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        *(nn.Linear(inputs, 32), nn.BatchNorm1d(32), nn.ReLU()),
        *(nn.Linear(32, 32), nn.BatchNorm1d(32), nn.ReLU()),
        nn.Linear(32, outputs),
    )


def train_encoder(points: Tensor, weight: float, steps: int) -> nn.Module:
    encoder, decoder = network(WIDTH, 2), network(2, WIDTH)
    optimiser = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], lr=3e-3)
    topo = toporeg.TopoSignatureLoss()
    for _ in range(steps):
        x = points[torch.randint(len(points), (BATCH,))]
        z = encoder(x)
        # The loss compares lengths, so x is brought to the scale at which z starts.
        loss = nn.functional.mse_loss(decoder(z), x) + weight * topo(x / 25, z) / BATCH
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return encoder.eval()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=4000)
    parser.add_argument("--picture", type=Path, default=Path("toporeg-autoencoder.png"))
    arguments = parser.parse_args()

    torch.manual_seed(0)
    centres = torch.cat([torch.randn(SPHERES, WIDTH), torch.zeros(1, WIDTH)])
    training, _ = draw_spheres(centres, 10_000)
    test, sphere = draw_spheres(centres, 2000)
    figure = Figure(figsize=(10, 5), layout="constrained")
    weights = {"reconstruction alone": 0.0, "with the signature loss": 5.0}
    for (title, weight), axes in zip(weights.items(), figure.subplots(1, 2), strict=True):
        torch.manual_seed(1)
        codes = train_encoder(training, weight, arguments.steps)(test).detach()
        distances = torch.stack([toporeg.pairwise_distances(x).flatten() for x in (test, codes)])
        print(f"{title}: distances correlate by {distances.corrcoef()[0, 1]:.2f}")
        colours = ["lightgrey" if own == SPHERES else f"C{own}" for own in sphere.tolist()]
        axes.scatter(codes[:, 0], codes[:, 1], s=6, c=colours)
        axes.set(title=title, xticks=[], yticks=[], aspect="equal", adjustable="datalim")
    figure.savefig(arguments.picture)
    print(f"Saved {arguments.picture}")


if __name__ == "__main__":
    main()
