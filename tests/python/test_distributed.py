from pathlib import Path

import pytest
import torch

import toporeg
from support import assert_identical, assert_near, random_batch, torchrun, value_and_gradient


def test_three_unequal_ranks_agree_with_one_process():
    result = torchrun(3, Path(__file__).with_name("ranks.py"))
    assert result.stdout.count("agreed") == 3, result.stderr


def test_without_a_process_group_a_process_is_alone():
    batch = random_batch([3, 4], 5)
    assert_identical(*(toporeg.TopoSeparationLoss(gather=x)(*batch) for x in (True, False)))


def share(features, labels, channels, rank, ranks):
    numbers = toporeg.TopoSeparationLoss()._numbers
    rules = channels, None, -100, True, True, "mean", rank, ranks
    return torch.ops.toporeg.separation_loss(features, labels, numbers, None, *rules)[0]


@pytest.mark.parametrize("channels", [None, 3])
@pytest.mark.parametrize("sizes", [[4, 5], [3] * 20, [1, 30, 7, 7, 18]], ids=len)
def test_the_shares_add_up(sizes, channels, device):
    features, labels = random_batch(sizes, 9, device)
    parts = [value_and_gradient(share, features, labels, channels, rank, 4) for rank in range(4)]
    whole = value_and_gradient(share, features, labels, channels, 0, 1)
    assert_near(tuple(map(sum, zip(*parts, strict=True))), whole)
    if len(sizes) == 20:
        assert all(0.2 < loss / whole[0] < 0.3 for loss, _ in parts)
    assert torch.autograd.gradgradcheck(
        lambda x: share(x, labels, channels, 0, 4),
        features.requires_grad_(),
        fast_mode=True,
        nondet_tol=1e-9,
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rank": 2, "world_size": 2}, "rank must be .*2 of 2"),
        ({"world_size": 0}, "world_size must be .*0"),
        ({"world_size": 3}, "at most the 6 examples .* each process"),
    ],
)
def test_a_bad_place_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        toporeg.SubBatchSampler(torch.arange(20) % 2, **options)
