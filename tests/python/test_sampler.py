import pickle

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from toporeg import SubBatchSampler

LABELS = torch.arange(250) % 10 * 10**9


def test_each_example_leads_at_most_one_sub_batch_of_its_class():
    sampler = SubBatchSampler(LABELS)
    sub_batches = torch.tensor(list(sampler)).view(-1, 16)
    assert len(sampler) == 31
    assert len(sub_batches[:, 0].unique()) == len(sub_batches) == 31 * 8
    assert (LABELS[sub_batches] == LABELS[sub_batches[:, :1]]).all()


def test_fillers_are_uniform_within_the_class():
    sampler = SubBatchSampler([0, 0, 0, 0, 1], sub_batches=5, sub_batch_size=2001)
    counts = torch.tensor(list(sampler)).flatten().bincount()
    assert counts[4] == 2001
    assert (counts[:4] - 2001).abs().max() < 160


def test_seed_and_epoch_decide_the_batches():
    sampler = SubBatchSampler(LABELS, seed=3)
    first, second = list(sampler), list(sampler)
    assert first != second
    assert list(SubBatchSampler(LABELS.numpy(), seed=np.int64(3))) == first
    assert list(SubBatchSampler(LABELS, seed=4)) not in (first, second)
    sampler.set_epoch(np.int64(1))
    assert list(pickle.loads(pickle.dumps(sampler))) == second


@pytest.mark.parametrize("workers", [0, 1])
def test_a_data_loader_goes_through_the_epochs_in_turn(workers):
    loader = DataLoader(range(250), batch_sampler=SubBatchSampler(LABELS), num_workers=workers)
    twin = SubBatchSampler(LABELS)
    for _ in range(2):
        assert [batch.tolist() for batch in loader] == list(twin)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match=r"sub_batches must be at most the 3 examples.* 8"):
        SubBatchSampler([0, 1, 1])
    with pytest.raises(ValueError, match="sub_batch_size must be at least 1, but got 0"):
        SubBatchSampler(LABELS, sub_batch_size=0)
    with pytest.raises(TypeError, match="labels must be integers"):
        SubBatchSampler(LABELS.float())
