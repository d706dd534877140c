import pytest
import torch

from support import (
    KINDS,
    METRICS,
    assert_identical,
    assert_near,
    assert_relative,
    awkward_points,
    plain_distances,
    scipy_distances,
    value_and_gradient,
)
from toporeg import pairwise_distances


def total(a, b=None, **options):
    return pairwise_distances(a, b, **options).sum()


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kind", KINDS)
def test_they_are_scipys(kind, metric):
    a, b = awkward_points(kind, 150, 19).split([83, 67])
    floor = 1e-14 * (metric == "cosine")
    for other in a, b:
        found = pairwise_distances(a, other, metric=metric)
        assert_relative(found, scipy_distances(a, other, metric), floor=floor)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("shapes", [((2, 1, 9, 3), (4, 70, 3)), ((3, 77, 60), None)])
def test_gradients_are_autograds_also_when_broadcast(shapes, metric, device):
    inputs = [
        torch.randn(shape, dtype=torch.float64).to(device).requires_grad_()
        for shape in shapes
        if shape
    ]
    results = (
        pairwise_distances(*inputs, metric=metric),
        plain_distances(inputs[0], inputs[-1], metric),
    )
    assert_near(*results)
    slopes = torch.randn_like(results[0])
    assert_near(*(torch.autograd.grad(result, inputs, slopes) for result in results))


@pytest.mark.parametrize("metric", METRICS)
def test_gradcheck_and_opcheck(metric, device):
    a, b = (
        torch.randn(n, 3, dtype=torch.float64, device=device, requires_grad=True) for n in (4, 5)
    )
    assert torch.autograd.gradcheck(lambda a, b: pairwise_distances(a, b, metric=metric), (a, b))
    for other in b, None:
        torch.library.opcheck(torch.ops.toporeg.pairwise_distances, (a, other, metric))


@pytest.mark.parametrize("metric", METRICS)
def test_duplicates_are_at_zero_with_zero_gradient(metric, device):
    points = torch.randn(1, 50, device=device).expand(30, 50)
    assert not any(part.any() for part in value_and_gradient(total, points, metric=metric))


def test_near_duplicates_keep_their_digits(device):
    points = torch.tensor([[1.0, 0.0], [1.0, 1e-10]], device=device)
    found = [pairwise_distances(points, metric=metric)[0, 1].item() for metric in METRICS]
    assert found == pytest.approx([1e-10, 1e-10, 5e-21], rel=1e-6, abs=0)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("scale", [2.0**-100, 2.0**100])
def test_extreme_scales(scale, metric, device):
    points = torch.randn(12, 3, device=device)
    value, gradient = value_and_gradient(total, points, metric=metric)
    wanted = (value, gradient / scale) if metric == "cosine" else (value * scale, gradient)
    assert_identical(value_and_gradient(total, points * scale, metric=metric), wanted)


def test_multiples_of_a_vector_are_at_cosine_zero(device):
    points = torch.arange(1.0, 30, device=device)[:, None] * torch.tensor([1, 3, -7], device=device)
    assert not pairwise_distances(points, metric="cosine").any()


def test_the_cosine_of_a_zero_vector(device):
    points = torch.tensor([[0.0, 0.0], [0.0, 0.0], [0.0, 3.0]], device=device)
    assert pairwise_distances(points, metric="cosine").tolist() == [[0, 0, 1], [0, 0, 1], [1, 1, 0]]
    assert not value_and_gradient(total, points, metric="cosine")[1].any()


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("flaw", [torch.nan, torch.inf])
def test_a_flaw_spoils_only_its_own_row(flaw, metric, device):
    a, b = torch.randn(2, 5, 3, device=device)
    wanted = pairwise_distances(a[1:], b, metric=metric)
    a[0, 1] = flaw
    assert_identical(pairwise_distances(a, b, metric=metric)[1:], wanted)
    assert not pairwise_distances(a, b, metric=metric)[0].isfinite().any()
    assert not value_and_gradient(total, a, b, metric=metric)[1][0].isfinite().all()


@pytest.mark.parametrize("shapes", [((0, 3), (4, 3)), ((4, 3), (0, 3)), ((0, 2, 3), (5, 3))])
def test_empty_input(shapes, device):
    a, b = (torch.randn(shape, device=device) for shape in shapes)
    assert pairwise_distances(a, b).shape == torch.cdist(a, b).shape
    assert not value_and_gradient(total, a, b)[1].any()


def test_half_precision_and_strides(device):
    points = torch.randn(4, 18, device=device).half().T[::2]
    value, gradient = value_and_gradient(total, points.float().contiguous())
    assert_identical(value_and_gradient(total, points), (value, gradient.half()))


def test_bad_input_is_named():
    with pytest.raises(ValueError, match=r"b must have the 3 channels of a.* \[5, 2\]"):
        pairwise_distances(torch.zeros(4, 3), torch.zeros(5, 2))
    with pytest.raises(ValueError, match=r"broadcast with its shape \[2, 4, 3\].* \[3, 4, 3\]"):
        pairwise_distances(torch.zeros(2, 4, 3), torch.zeros(3, 4, 3))
    with pytest.raises(ValueError, match="only the diagrams take"):
        pairwise_distances(torch.zeros(3, 3), metric="precomputed")
