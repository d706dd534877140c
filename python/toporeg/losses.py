"""The losses on plain Rips diagrams, as modules."""

from typing import Literal

from torch import Tensor, nn

from toporeg._distributed import Gather
from toporeg.functional import density_loss, signature_loss


class TopoDensityLoss(nn.Module):
    """Makes each class's features connect at one `length` (Hofer et al., 2020).

    Each argument is also an attribute that can be set between steps.

    Args:
        length: The target for every edge of a group's spanning tree, β in the paper.
        reduction: The "mean" or the "sum" of |death − length| over those edges.
        ignore_index: Rows with this label are left out and never read.
        gather: Takes the rows of all processes, or of a process group, as one batch.
    """

    gather: Gather = False  # Also for a module that was pickled without it.

    def __init__(
        self,
        *,
        length: float = 0.7,
        reduction: Literal["mean", "sum"] = "mean",
        ignore_index: int = -100,
        gather: Gather = False,
    ) -> None:
        super().__init__()
        self.length = length
        self.reduction = reduction
        self.ignore_index = ignore_index
        self.gather = gather

    def forward(
        self, features: Tensor, labels: Tensor, *, sub_batch_size: int | None = None
    ) -> Tensor:
        """The loss of `features` `[N, d]` with integer `labels` `[N]`.

        A group is all rows of one label or, with `sub_batch_size`, each run of that many rows.
        """
        return density_loss(
            features,
            labels,
            length=self.length,
            reduction=self.reduction,
            ignore_index=self.ignore_index,
            gather=self.gather,
            sub_batch_size=sub_batch_size,
        )

    def extra_repr(self) -> str:
        names = ("length", "reduction", "ignore_index", "gather")
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in names)


class TopoSignatureLoss(nn.Module):
    """Makes an autoencoder's codes connect as their inputs do (Moor et al., 2020).

    Args:
        gather: Joins the first axis of all processes' inputs, or of a process group's.
    """

    gather: Gather = False

    def __init__(self, *, gather: Gather = False) -> None:
        super().__init__()
        self.gather = gather

    def forward(self, x: Tensor, z: Tensor) -> Tensor:
        """Half the squared differences of edge lengths, over the spanning trees of both spaces.

        `z` is `[..., n, d]`. The axes of `x` after `[..., n]` are flattened, so it may be images.
        """
        return signature_loss(x, z, gather=self.gather)
