"""Rows from all processes of data-parallel training, with exact gradients."""

from typing import TYPE_CHECKING, Any, TypeAlias

import torch
from torch import Tensor, distributed

if TYPE_CHECKING:
    from torch.distributed import ProcessGroup

#: Whether to gather over all processes, or the group of those to gather over.
Gather: TypeAlias = "bool | ProcessGroup"


def place(gather: Gather) -> tuple[int, int]:
    """This process's rank and the world's size. Without a process group, it is alone."""
    if gather is False or not (distributed.is_available() and distributed.is_initialized()):
        return 0, 1
    return distributed.get_rank(_group(gather)), distributed.get_world_size(_group(gather))


def summed(values: Tensor, gather: Gather) -> Tensor:
    # Traced by PyTorch 2.11, the Function silently loses its gradient.
    apply = torch.compiler.disable(_Sum.apply) if torch.compiler.is_compiling() else _Sum.apply
    total: Tensor = apply(values, _group(gather))
    return total


def gathered(gather: Gather, first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """All ranks' rows of both, in rank order.

    Every rank goes on to back-propagate the whole loss, so a row's gradient is the world's size
    times its true one. The average that data-parallel training takes then makes it exact.
    """
    rank, ranks = place(gather)
    if ranks == 1:
        return first, second
    shapes = torch.zeros(ranks, 4, dtype=torch.int64)
    shapes[rank] = torch.tensor([n for x in (first, second) for n in (len(x), x.shape[1:].numel())])
    table = summed(shapes.to(first.device), gather).tolist()
    # From the same table, every rank raises the same error and none is left waiting.
    if any(row[0] != row[2] or row[1::2] != table[0][1::2] for row in table):
        raise ValueError(
            "to be gathered, both arguments need as many rows on each rank, and the same width on"
            f" all; by rank, their rows and widths are {table}"
        )
    before, after = (sum(row[0] for row in rows) for rows in (table[:rank], table[rank + 1 :]))

    def of_all(rows: Tensor) -> Tensor:
        # Adding zeros gathers unequal sizes in one collective, which is its own backward pass.
        working = (
            torch.promote_types(rows.dtype, torch.float32)
            if rows.is_floating_point()
            else torch.int64
        )
        padding = (0, 0) * (rows.dim() - 1) + (before, after)
        return summed(torch.nn.functional.pad(rows.to(first.device, working), padding), gather)

    return of_all(first), of_all(second)


def _group(gather: Gather) -> "ProcessGroup | None":
    return None if isinstance(gather, bool) else gather


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, group: "ProcessGroup | None") -> Tensor:
        ctx.group = group
        total = values.clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(total, group=group)
        return total

    @staticmethod
    def backward(ctx: Any, by_total: Tensor) -> tuple[Tensor, None]:
        return _Sum.apply(by_total, ctx.group), None
