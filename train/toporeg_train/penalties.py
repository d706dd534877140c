"""The rival regularisers. No shape depends on the labels, so a CUDA graph can hold them."""

import torch
from torch import Tensor
from torch.nn.functional import normalize


def covariance_squares(features: Tensor, groups: Tensor) -> tuple[Tensor, Tensor]:
    """The squares on and off the diagonal of each group's biased covariance, summed over groups."""
    together = (groups[:, None] == groups).to(features.dtype)
    averaging = together / together.sum(1, keepdim=True)
    centred = features - averaging @ features
    diagonal = (averaging.diagonal() * (averaging @ centred.square()).square().sum(1)).sum()
    # A covariance matrix and its rows' Gram matrix have the same norm.
    return diagonal, (averaging * (centred @ centred.T)).square().sum() - diagonal


def jacobian(images: Tensor, logits: Tensor) -> Tensor:
    """Estimates half the mean of ‖∂logits/∂image‖² from one random direction for each image."""
    directions = normalize(torch.randn_like(logits))
    (slopes,) = torch.autograd.grad(logits, images, directions, create_graph=True)
    return logits.shape[1] * slopes.square().sum() / (2 * len(images))


def supervised_contrastive(features: Tensor, labels: Tensor, temperature: float) -> Tensor:
    """The "out" form of Khosla et al., over the rows that have another of their class."""
    itself = torch.eye(len(labels), dtype=torch.bool, device=labels.device)
    directions = normalize(features)
    scores = directions @ directions.T / temperature
    positives = (labels[:, None] == labels) & ~itself
    everything = scores.masked_fill(itself, -torch.inf).logsumexp(1)
    counts = positives.sum(1)
    losses = everything - (scores * positives).sum(1) / counts.clamp(min=1)
    return (losses * (counts > 0)).sum() / counts.count_nonzero().clamp(min=1)
