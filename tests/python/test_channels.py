import pytest
import torch

from support import assert_identical, assert_near, random_batch
from toporeg import ChannelSelector


def test_it_ranks_by_class_mean_times_weight(device):
    features, labels = random_batch([30, 7, 12], 16, device, torch.float32)
    weight = torch.randn(3, 16, device=device, requires_grad=True)
    selector = ChannelSelector(3, 16, channels=4).to(device)
    for rows, classes in zip(features.split(10), labels.split(10), strict=True):
        selector.update(rows.requires_grad_(), classes)
    means = torch.stack([features[labels == label].mean(0) for label in range(3)])
    assert_near(selector.means, means, 1e-6)
    assert_identical(selector.select(weight), (means * weight).topk(4).indices)


def test_each_epoch_starts_afresh_but_for_unseen_classes():
    selector, weight = ChannelSelector(2, 3, channels=1), torch.ones(2, 3)
    assert selector.select(weight).tolist() == [[0], [0]]
    selector.update(torch.tensor([[0.0, 90, 0], [0, 0, 5]]), torch.tensor([0, 1]))
    assert selector.select(weight).tolist() == [[1], [2]]
    selector.update(torch.tensor([[0.0, 0, 1]]), torch.tensor([0]))
    assert selector.select(weight).tolist() == [[2], [2]]


def test_ignored_and_flawed_rows_are_left_out():
    selector = ChannelSelector(1, 2)
    rows = torch.tensor([[1, 2], [torch.nan, 0], [torch.inf, 0], [9, 9]], dtype=torch.float16)
    selector.update(rows, torch.tensor([0, 0, 0, -100]))
    assert selector.means.tolist() == [[1, 2]]
    assert selector.select(torch.ones(1, 2)).tolist() == [[1, 0]]


def test_it_resumes_from_its_state_dict_and_compiles():
    features, labels = random_batch([5, 5], 4, dtype=torch.float32)
    whole, resumed = ChannelSelector(2, 4), ChannelSelector(2, 4)
    whole.update(features[:4], labels[:4])
    resumed.load_state_dict(whole.state_dict())
    whole.update(features[4:], labels[4:])
    torch.compile(resumed.update, backend="aot_eager", fullgraph=True)(features[4:], labels[4:])
    assert_identical(resumed.state_dict(), whole.state_dict())


def test_bad_input_is_named():
    selector = ChannelSelector(2, 3)
    with pytest.raises(ValueError, match="the selector's 2 classes, but got label 2"):
        selector.update(torch.zeros(1, 3), torch.tensor([2]))
    with pytest.raises(ValueError, match="the selector's 3 channels, but got 4"):
        selector.update(torch.zeros(1, 4), torch.tensor([0]))
    with pytest.raises(ValueError, match=r"weight must have shape \[2, 3\].* \[3, 2\]"):
        selector.select(torch.zeros(3, 2))
    with pytest.raises(ValueError, match="channels must be at least 1, but got 0"):
        ChannelSelector(2, 3, channels=0)


def test_a_cast_of_the_model_leaves_the_means_exact():
    selector = ChannelSelector(1, 1).bfloat16()
    for value in [1.0] * 300 + [2.0] * 300:
        selector.update(torch.tensor([[value]], dtype=torch.bfloat16), torch.tensor([0]))
    assert selector.means.item() == pytest.approx(1.5, abs=1e-4)
