import copy
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
import timm
import torch
import torchvision
from torch import nn

from support import assert_identical, assert_near
from toporeg import TopoSeparationLoss, WithFeatures

IMAGES = torch.randn(4, 3, 32, 32)


@pytest.mark.parametrize(
    ("name", "options"),
    [("test_resnet", {}), ("test_vit", {"img_size": 32}), ("test_convnext", {})],
)
def test_timm_models_give_their_own_features(name, options):
    model = timm.create_model(name, num_classes=3, **options).eval()
    wanted = model.forward_head(model.forward_features(IMAGES), pre_logits=True), model(IMAGES)
    assert_identical(WithFeatures(model)(IMAGES), wanted)


def test_a_torchvision_model_trains_through_its_features_and_stays_as_it_was():
    model = torchvision.models.shufflenet_v2_x0_5(num_classes=3)
    features, logits = WithFeatures(model)(IMAGES)
    assert_identical(model.fc(features), logits)
    TopoSeparationLoss()(features, torch.arange(4) % 2).backward()
    assert model.conv1[0].weight.grad.any()
    assert not model.fc._forward_pre_hooks
    copy.deepcopy(model)


def test_it_compiles_whole():
    model = WithFeatures(
        nn.Sequential(nn.Flatten(), nn.Linear(3072, 5), nn.ReLU(), nn.Linear(5, 2))
    )
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
    for images in IMAGES, 2 * IMAGES:
        assert_near(compiled(images), model(images), 1e-6)


def test_threads_get_their_own_features():
    both_inside = Barrier(2)
    model = nn.Sequential(nn.Identity(), nn.Linear(1, 1))
    model[0].register_forward_hook(lambda *_: both_inside.wait(10) * 0 or None)
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(WithFeatures(model), torch.tensor([[[1.0]], [[2.0]]]))
        assert [features.item() for features, _ in results] == [1, 2]


def test_a_layer_can_be_named_and_must_run_once():
    convolution = nn.Conv2d(3, 3, 1)
    model = nn.Sequential(nn.AdaptiveAvgPool2d(1), convolution)
    assert WithFeatures(model, "1")(IMAGES)[0].shape == (4, 3)
    with pytest.raises(ValueError, match=r"no nn\.Linear"):
        WithFeatures(model)
    with pytest.raises(AttributeError, match="head"):
        WithFeatures(model, "head")
    with pytest.raises(ValueError, match="called 2 times"):
        WithFeatures(model.append(convolution), "1")(IMAGES)
