"""The density loss and the signature loss."""

import pytest
import torch

from peers import formulas, gudhi_loop
from support import assert_identical, assert_near, random_batch, value_and_gradient
from toporeg import TopoDensityLoss, TopoSignatureLoss
from toporeg.functional import density_loss, signature_loss


def deaths_by_gudhi(points):
    return gudhi_loop.deaths_of(formulas.exact_distances(points, points), 0 * points[:, 0])[1:]


def signature_by_scipy(x, z):
    from scipy.sparse.csgraph import minimum_spanning_tree

    matrices = [formulas.exact_distances(rows, rows) for rows in (x, z)]
    trees = [minimum_spanning_tree(matrix.detach().numpy()).nonzero() for matrix in matrices]
    return sum((matrices[0] - matrices[1])[tree].square().sum() for tree in trees) / 2


@pytest.mark.parametrize("reduction", ["mean", "sum"])
@pytest.mark.parametrize("sub_batch_size", [None, 6])
def test_density_is_gudhis(sub_batch_size, reduction):
    def by_gudhi(features):
        groups = gudhi_loop.groups_of(labels, -100, sub_batch_size)
        deaths = torch.cat([deaths_by_gudhi(features[group]) for group in groups])
        return getattr(torch, reduction)((deaths - 2.5).abs())

    features, labels = random_batch([1, 2, 30, 9], 7)
    if sub_batch_size:
        labels = labels[::6].repeat_interleave(6)
    labels[::5], features[::5] = -100, torch.nan
    topo = TopoDensityLoss(length=2.5, reduction=reduction)
    found = value_and_gradient(topo, features, labels, sub_batch_size=sub_batch_size)
    assert_near(found, value_and_gradient(by_gudhi, features))


def test_density_by_hand(device):
    features = torch.tensor([[0.0], [9], [1], [7], [4]], device=device)
    topo, labels = TopoDensityLoss(length=2, reduction="sum"), torch.tensor([7, 10**9, 7, 10**9, 7])
    value, gradient = value_and_gradient(topo, features, labels)
    assert (value, gradient.flatten().tolist()) == (2, [1, 0, -2, 0, 1])
    topo.length, topo.reduction = 0, "mean"
    assert topo(features, labels.to(torch.int32)).item() == pytest.approx(2)
    assert topo(features, torch.full((5,), 156, dtype=torch.uint8)) == 9 / 4


@pytest.mark.parametrize("labels", [[], [-100, -100], [1, 2, 3]])
def test_density_without_a_death_is_zero(labels, device):
    features = torch.randn(len(labels), 3, device=device)
    results = value_and_gradient(density_loss, features, torch.tensor(labels, dtype=torch.int64))
    assert not any(part.any() for part in results)


def test_density_names_bad_input():
    features, labels = torch.zeros(4, 2), torch.tensor([0, 1, 1, 1])
    for options, message in (
        ({"length": -1}, "length must be finite and not negative, but got -1"),
        ({"reduction": "none"}, "reduction must be 'mean' or 'sum', but got 'none'"),
        ({"sub_batch_size": 3}, "sub_batch_size must divide the 4 rows"),
        ({"sub_batch_size": 2}, "labels must be the same within each run"),
    ):
        with pytest.raises(ValueError, match=message):
            density_loss(features, labels, **options)


def test_signature_is_scipys_also_on_images_and_batches():
    x = torch.randn(3, 25, 1, 4, 5, dtype=torch.float64, requires_grad=True)
    z = torch.randn(3, 25, 2, dtype=torch.float64, requires_grad=True)
    wanted = [signature_by_scipy(*cloud) for cloud in zip(x.flatten(2), z, strict=True)]
    assert_near(TopoSignatureLoss()(x[0], z[0]), wanted[0])
    results = signature_loss(x, z), sum(wanted)
    assert_near(*results)
    assert_near(*(torch.autograd.grad(result, (x, z)) for result in results))


@pytest.mark.parametrize("count", [0, 1, 9])
def test_signature_of_the_same_points_is_zero_even_on_duplicates(count, device):
    points = torch.randn(3, 4, device=device)[torch.arange(count) % 3]
    assert not any(part.any() for part in value_and_gradient(signature_loss, points, points))


def test_signature_names_bad_input():
    with pytest.raises(ValueError, match=r"x must have shape \[5\], as z has.* \[4, 3\]"):
        signature_loss(torch.zeros(4, 3), torch.zeros(5, 2))
    with pytest.raises(TypeError, match=r"x must be floating point.* uint8"):
        signature_loss(torch.zeros(5, 3, dtype=torch.uint8), torch.zeros(5, 2))


@pytest.fixture(params=["density", "signature"])
def loss(request, device):
    labels, inputs = torch.arange(12, device=device) % 3, torch.randn(12, 6, device=device)
    if request.param == "density":
        return lambda features: density_loss(features, labels)
    return lambda features: signature_loss(inputs, features)


def test_gradcheck(loss, device):
    features = torch.randn(12, 3, dtype=torch.float64, device=device, requires_grad=True)
    assert torch.autograd.gradcheck(loss, features)


@pytest.mark.parametrize("flaw", [torch.nan, torch.inf])
def test_a_flaw_gives_a_nan_loss_and_gradient(flaw, loss, device):
    features = torch.randn(12, 3, device=device)
    features[4, 1] = flaw
    assert all(part.isnan().any() for part in value_and_gradient(loss, features))


def test_half_precision_and_autocast_give_the_float32_result(loss, device):
    features = torch.randn(3, 12, device=device).bfloat16().T
    value, gradient = value_and_gradient(loss, features.float().contiguous())
    with torch.autocast(device.type):
        assert_identical(value_and_gradient(loss, features), (value, gradient.bfloat16()))
