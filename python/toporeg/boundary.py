"""The boundary loss of a model."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

import torch
from torch import Tensor, nn

from toporeg._native import bindings, is_transforming, ops
from toporeg.functional import boundary_loss

Model = Callable[[Tensor], Tensor]


class TopoBoundaryLoss(nn.Module):
    """Removes the spurious pieces of a classifier's decision boundary (Chen et al., 2019).

    The model scores a whole domain without gradient. Only the few critical vertices then go through
    it again, so its backward pass sees no others.

    Args:
        points: The training inputs, `[N, ...]`, as the model takes them.
        domain: A "grid" over their box, in up to three dimensions, or the "graph" that joins each
            to its nearest others. "auto" is a grid for one or two features.
        resolution: The grid's vertices along each axis: 300, or 45 in three dimensions.
        neighbours: Of each point in the graph.
        keep: This many pieces of each class's boundary cost nothing.
        batch_size: The most vertices in one call of the model.
    """

    vertices: Tensor
    """`[V, ...]`; those of a grid are in row-major order."""
    edges: Tensor | None
    """`[2, E]`, or None for a grid."""

    def __init__(
        self,
        points: Tensor,
        *,
        domain: Literal["auto", "grid", "graph"] = "auto",
        resolution: int | None = None,
        neighbours: int = 3,
        keep: int = 1,
        batch_size: int = 8192,
    ) -> None:
        super().__init__()
        vertices, edges, shape = bindings.boundary_domain(
            torch.as_tensor(points), domain, resolution, neighbours, keep, batch_size
        )
        self.register_buffer("vertices", vertices, persistent=False)
        self.register_buffer("edges", edges, persistent=False)
        self.shape: tuple[int, ...] = tuple(shape)
        self.keep = keep
        self.batch_size = batch_size

    def forward(self, model: Model, *, scores: Tensor | None = None) -> Tensor:
        """The loss of `model`, which gives each row a score whose sign is its class, or K scores.

        A module is in evaluation mode for the call, so that batch norm learns nothing from the
        domain. Any other function must score each row by itself.

        Args:
            scores: The model's outputs on all `vertices`, if they are at hand.
        """
        with _evaluating(model):
            # These need fixed shapes, and the number of critical vertices varies.
            if torch.compiler.is_compiling() or is_transforming():
                margins = ops.class_margins(_call(model, self.vertices.clone()), len(self.vertices))
                fields = margins.unflatten(1, self.shape)
                return boundary_loss(fields, self.edges, keep=self.keep, ndim=len(self.shape))
            critical, weights = bindings.critical_vertices(
                self._scan(model) if scores is None else scores, self.edges, self.shape, self.keep
            )
            loss: Tensor = bindings.critical_loss(_call(model, self.vertices[critical]), weights)
        return loss

    @torch.no_grad()
    def _scan(self, model: Model) -> Tensor:
        parts = [_call(model, part.clone()) for part in self.vertices.split(self.batch_size)]
        torch.clear_autocast_cache()  # Or the weights that it cast just now would get no gradient.
        return torch.cat(parts)

    def extra_repr(self) -> str:
        domain = "grid" if self.edges is None else "graph"
        return f"{domain} of {' × '.join(map(str, self.shape))} vertices, keep={self.keep}"


def _call(model: Model, rows: Tensor) -> Tensor:
    scores = model(rows)
    if not isinstance(scores, Tensor):
        raise TypeError(
            f"the model must return a tensor of scores, but got {type(scores).__name__}"
        )
    return scores


@contextmanager
def _evaluating(model: Model) -> Iterator[None]:
    training = [x for x in model.modules() if x.training] if isinstance(model, nn.Module) else []
    try:
        for module in training:
            module.training = False
        yield
    finally:
        for module in training:
            module.training = True
