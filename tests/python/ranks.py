"""Run by torchrun for test_distributed.py. Each rank compares itself with one process alone."""

import copy
from datetime import timedelta

import pytest
import torch
from torch import distributed, nn

import toporeg
from support import assert_near

SIZES = [5, 0, 14]
LOSSES = [
    lambda gather: toporeg.TopoSeparationLoss(channels=2, gather=gather),
    lambda gather: toporeg.TopoSeparationLoss(channels=None, reduction="sum", gather=gather),
    lambda gather: toporeg.TopoDensityLoss(gather=gather),
    lambda gather: lambda z, labels: toporeg.TopoSignatureLoss(gather=gather)(z.cos(), z),
]


def check_gradients(make_loss, x, labels, own, *, compiled=False):
    alone = nn.Sequential(nn.Linear(4, 6), nn.Tanh()).double()
    model = nn.parallel.DistributedDataParallel(copy.deepcopy(alone))
    topo = torch.compile(make_loss(True), backend="aot_eager") if compiled else make_loss(True)
    found, wanted = topo(model(x[own]), labels[own]), make_loss(False)(alone(x), labels)
    assert_near(found, wanted)
    (found + wanted).backward()
    assert_near(*([p.grad for p in each.parameters()] for each in (model, alone)))


def check_terms_and_flaws(x, labels, own):
    topo = toporeg.TopoSeparationLoss(gather=True)
    wanted = toporeg.TopoSeparationLoss()(x, labels, return_terms=True)
    assert_near(topo(x[own], labels[own].to(torch.uint8), return_terms=True), wanted)
    assert topo(x.index_fill(0, torch.tensor(0), torch.nan)[own].half(), labels[own]).isnan()
    with pytest.raises(ValueError, match="as many rows on each rank"):
        topo(x[own], labels[own][:13])


def check_a_smaller_group(x, labels, own):
    group = distributed.new_group([0, 1])
    if distributed.get_rank() < 2:
        found = toporeg.TopoSeparationLoss(gather=group)(x[own], labels[own])
        assert_near(found, toporeg.TopoSeparationLoss()(x[:5], labels[:5]))


def check_selector(x, labels, own):
    together, alone = (toporeg.ChannelSelector(5, 4, gather=gather) for gather in (True, False))
    together.update(x[own], labels[own])
    alone.update(x, labels)
    assert_near(together.state_dict(), alone.state_dict())


def check_sampler(sampler):
    batches = [None] * len(SIZES)
    sampler.set_epoch(3)
    distributed.all_gather_object(batches, list(sampler))
    alone = toporeg.SubBatchSampler(sampler.labels, 2 * len(SIZES), 4, world_size=1)
    alone.set_epoch(3)
    assert [[i for part in step for i in part] for step in zip(*batches, strict=True)] == list(
        alone
    )
    assert len(sampler) == len(alone) == 3


def main():
    torch.manual_seed(0)
    x, labels = torch.randn(sum(SIZES), 4, dtype=torch.float64), torch.arange(sum(SIZES)) % 5
    sampler = toporeg.SubBatchSampler(labels, 2, 4)
    distributed.init_process_group("gloo", timeout=timedelta(seconds=60))
    rank = distributed.get_rank()
    own = slice(sum(SIZES[:rank]), sum(SIZES[: rank + 1]))
    for make_loss in LOSSES:
        check_gradients(make_loss, x, labels, own)
    check_gradients(LOSSES[0], x, labels, own, compiled=True)
    check_terms_and_flaws(x, labels, own)
    check_a_smaller_group(x, labels, own)
    check_selector(x, labels, own)
    check_sampler(sampler)
    distributed.barrier()
    distributed.destroy_process_group()
    print("agreed")


if __name__ == "__main__":
    main()
