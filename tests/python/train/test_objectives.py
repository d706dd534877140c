import pytest
import torch
from torch import nn
from torch.nn.functional import cosine_similarity, cross_entropy

import toporeg
from support import assert_near
from toporeg_train import cli, penalties
from toporeg_train.methods import METHODS
from toporeg_train.objectives import OBJECTIVES, Step
from toporeg_train.settings import PRESETS

LABELS = torch.tensor([0, 1, 0, 2, 3, 1, 4, 2]).repeat_interleave(16)


@pytest.fixture
def step():
    features = torch.randn(128, 24, dtype=torch.float64)
    return Step(None, features, torch.randn(128, 5, dtype=torch.float64), LABELS)


def penalty(method, step, **options):
    objective = OBJECTIVES[method](
        METHODS[method].options | {"weight": 2} | options, nn.Linear(24, 5)
    )
    return (objective(step) - cross_entropy(step.logits, step.labels)) / 2


def test_the_lists_of_names_agree():
    assert list(OBJECTIVES) == list(METHODS)
    assert tuple(PRESETS) == cli.PRESETS


def test_the_covariance_penalties_follow_their_formulas(step):
    labels = torch.cat([torch.randint(3, (127,)), torch.tensor([4])])
    step = step._replace(labels=labels)
    whole = [step.features]
    by_class = [step.features[labels == label] for label in labels.unique()]
    for on, off, groups in ("vr", "decov", whole), ("cw-vr", "cw-cr", by_class):
        squares = sum(torch.cov(rows.T, correction=0).square() for rows in groups)
        assert_near(penalty(on, step), squares.trace())
        assert_near(penalty(off, step), squares.sum() - squares.trace())


def test_the_jacobian_penalty_and_its_gradient_are_right_on_average():
    images, layer = torch.randn(40_000, 6, requires_grad=True), nn.Linear(6, 4)
    found = penalties.jacobian(images, layer(images))
    assert_near(found, layer.weight.square().sum() / 2, 0.01)
    assert_near(torch.autograd.grad(found, layer.weight)[0], layer.weight, 0.01)


def test_the_contrastive_loss_follows_its_formula(step):
    labels = LABELS.where(LABELS != 4, 3)
    labels[127] = 4  # Alone in its class, so it is no anchor.

    def of_anchor(anchor):
        others = torch.arange(128) != anchor
        scores = cosine_similarity(step.features[anchor], step.features[others]) / 0.3
        return -scores.log_softmax(0)[labels[others] == labels[anchor]].mean()

    wanted = sum(map(of_anchor, range(127))) / 127
    assert_near(penalty("contrastive", step._replace(labels=labels), temperature=0.3), wanted)


def test_label_smoothing_mixes_in_the_uniform_target(step):
    targets = 0.8 * torch.eye(5).double()[LABELS] + 0.2 / 5
    found = OBJECTIVES["label-smoothing"]({"smoothing": 0.2}, nn.Linear(24, 5))(step)
    assert_near(found, cross_entropy(step.logits, targets))


def test_hofers_loss_is_a_mean_over_sub_batches(step):
    deaths = toporeg.rips_pd0(step.features.view(8, 16, -1)).deaths[:, 1:]
    assert_near(penalty("density", step, length=5.5), (deaths - 5.5).abs().sum(1).mean())
