import math

import pytest
import torch

from support import METRICS, assert_identical, assert_near, padded_with_nan, value_and_gradient
from toporeg import dtm, pairwise_distances, rips_pd0, weighted_rips_pd0

INF = math.inf


def cloud(rows, device, dtype=torch.float64):
    return torch.tensor(rows, dtype=dtype, device=device).view(len(rows), -1)


def total_lifetime(points):
    return rips_pd0(points).lifetimes.sum()


@pytest.mark.parametrize("p", [1, 2, INF])
@pytest.mark.parametrize("metric", [*METRICS, "precomputed"])
def test_gradcheck(metric, p, device):
    def diagrams(points, weights):
        options = {"metric": metric, "lengths": [7, 5]}
        weighted = weighted_rips_pd0(points, weights, p=p, **options)
        return rips_pd0(points, **options).lifetimes, weighted.lifetimes, weighted.births

    points = torch.rand(2, 7, 7, dtype=torch.float64, device=device, requires_grad=True)
    weights = (0.1 if metric == "cosine" else 0.6) * torch.rand_like(points[..., 0])
    assert torch.autograd.gradcheck(diagrams, (points, weights.requires_grad_()))


def test_points_on_a_line(device):
    diagram = rips_pd0(cloud([0, 1, 3, 7], device))
    assert diagram.births.tolist() == [0, 0, 0, 0]
    assert diagram.deaths.tolist() == [INF, 1, 2, 4]
    assert diagram.killers.tolist() == [[-1, -1], [0, 1], [1, 2], [2, 3]]
    assert diagram.finite.tolist() == [False, True, True, True]
    assert diagram.lifetimes.tolist() == [0, 1, 2, 4]


def test_points_weighted_by_their_dtm(device):
    points = cloud([0, 1, 3], device)
    weights = dtm(points, points, 2 / 3)
    wanted = torch.tensor([[0.7071, INF], [0.7071, 1.2071], [1.4142, 2.0607]])
    assert_near(weighted_rips_pd0(points, weights).intervals(), wanted, 1e-4)


@pytest.mark.parametrize("p", [1, 2, INF])
def test_zero_weights_give_half_of_rips(p, device):
    points = torch.randn(20, 3, device=device)
    halves = weighted_rips_pd0(points, points.new_zeros(20), p=p).deaths
    assert_identical(2 * halves, rips_pd0(points).deaths)


def test_duplicates_die_at_zero_with_zero_gradient(device):
    points = cloud([[0, 0], [0, 0], [3, 4]], device)
    assert rips_pd0(points).deaths.tolist() == [INF, 0, 5]
    assert rips_pd0(points).intervals().tolist() == [[0, INF], [0, 5]]
    wanted = cloud([[-0.6, -0.8], [0, 0], [0.6, 0.8]], device)
    assert_near(value_and_gradient(total_lifetime, points)[1], wanted)
    assert not value_and_gradient(total_lifetime, torch.ones(5, 2, device=device))[1].any()


def test_a_short_edge_keeps_its_length_in_company(device):
    points = torch.randn(32, 8, device=device)
    points[1] = points[0] + 4e-4 / math.sqrt(8)
    assert rips_pd0(points).deaths[1] == rips_pd0(points[:2]).deaths[1]
    assert rips_pd0(points).deaths[1].item() == pytest.approx(4e-4, rel=1e-3)


@pytest.mark.parametrize("scale", [2.0**-100, 2.0**100])
def test_extreme_scales(scale, device):
    points = torch.randn(12, 3, device=device)
    total, gradient = value_and_gradient(total_lifetime, points)
    assert_identical(value_and_gradient(total_lifetime, points * scale), (total * scale, gradient))


@pytest.mark.parametrize("count", [12, 3000])
def test_an_outlier_costs_the_other_edges_no_digits(count, device):
    points = torch.randn(count, 3, device=device)
    joined = torch.cat([points, torch.full_like(points[:1], 1e30)])
    assert_identical(rips_pd0(joined).deaths[:-1], rips_pd0(points).deaths)


def test_ties_go_by_index(device):
    diagram = rips_pd0(cloud([[0, 0], [1, 0], [1, 1], [0, 1]], device))
    assert diagram.deaths.tolist() == [INF, 1, 1, 1]
    assert diagram.killers.tolist() == [[-1, -1], [0, 1], [1, 2], [0, 3]]


def test_a_batch_equals_single_calls(device):
    points = torch.randn(7, 8, 5, 13, device=device).mT
    batch, singles = rips_pd0(points), [rips_pd0(one) for one in points.flatten(0, 1)]
    assert_identical(batch.deaths.flatten(0, 1), torch.stack([one.deaths for one in singles]))
    assert_identical(batch.intervals()[1][2], singles[10].intervals())
    gradients = [value_and_gradient(total_lifetime, one)[1] for one in points.flatten(0, 1)]
    found = value_and_gradient(total_lifetime, points)[1]
    assert_identical(found.flatten(0, 1), torch.stack(gradients))


@pytest.mark.parametrize("p", [None, 1, 2, INF])
@pytest.mark.parametrize("metric", [*METRICS, "precomputed"])
def test_padding_has_no_effect_and_no_gradient(metric, p, device):
    def results(inputs, **options):
        inputs = inputs.detach().requires_grad_()
        points, weights = inputs[..., 1:], inputs[..., 0]
        if metric == "precomputed":
            points = points[..., : points.shape[-2]]
        if p is None:
            diagram = rips_pd0(points, metric=metric, **options)
        else:
            diagram = weighted_rips_pd0(points, weights, p=p, metric=metric, **options)
        # Gradient that arrives at padding or at an infinite death is dropped, even if it is NaN.
        slopes = torch.ones_like(weights).where(diagram.finite, torch.nan)
        ends = (diagram.deaths, diagram.lifetimes)
        return *diagram, *torch.autograd.grad(ends, inputs, (slopes, slopes))

    lengths = [0, 1, 2, 5]
    inputs = padded_with_nan(torch.rand(4, 5, 6, device=device), lengths)
    batch = results(inputs, lengths=torch.tensor(lengths, dtype=torch.int32))
    assert batch[3].sum(1).tolist() == [0, 0, 1, 4]
    for index, length in enumerate(lengths):
        single = results(inputs[index, :length])
        assert_identical([part[index, :length] for part in batch], list(single))
        for part, filler in zip(batch, (0, 0, -1, False, 0), strict=True):
            assert (part[index, length:] == filler).all()


def test_a_padded_batch_of_large_clouds(device):
    lengths = [2500, 900, 3]
    points = padded_with_nan(torch.randn(3, 2500, 2, device=device), lengths)
    weights = dtm(points, points, 0.01, lengths=lengths)
    found = weighted_rips_pd0(points, weights, lengths=lengths).intervals()
    for intervals, rows, length in zip(found, points, lengths, strict=True):
        rows = rows[:length]
        assert_identical(intervals, weighted_rips_pd0(rows, dtm(rows, rows, 0.01)).intervals())


@pytest.mark.parametrize("count", [40, 2500])
@pytest.mark.parametrize("metric", METRICS)
def test_precomputed_distances_give_the_same_bits(metric, count, device):
    points = (3 * torch.randn(count, 3, device=device)).round() / 10
    distances = pairwise_distances(points, metric=metric)
    assert_identical(rips_pd0(distances, metric="precomputed"), rips_pd0(points, metric=metric))


def test_a_precomputed_edge_is_the_larger_entry_and_at_least_zero(device):
    def deaths_and_gradient(rows):
        matrix = cloud(rows, device).requires_grad_()
        diagram = rips_pd0(matrix, metric="precomputed")
        return diagram.deaths.tolist(), torch.autograd.grad(diagram.lifetimes.sum(), matrix)[
            0
        ].tolist()

    assert deaths_and_gradient([[0, 2], [2, 0]]) == ([INF, 2], [[0, 0.5], [0.5, 0]])
    assert deaths_and_gradient([[math.nan, 0], [2, INF]]) == ([INF, 2], [[0, 0], [1, 0]])
    assert deaths_and_gradient([[0, -1e-7], [-1e-7, 0]]) == ([INF, 0], [[0, 0], [0, 0]])
    assert all(map(math.isnan, deaths_and_gradient([[0, 1], [math.nan, 0]])[0]))


def test_an_infinite_distance_is_no_edge(device):
    matrix = cloud([[0, INF, 1], [INF, 0, INF], [1, INF, 0]], device)
    diagram = rips_pd0(matrix, metric="precomputed")
    assert diagram.deaths.tolist() == [INF, INF, 1]
    assert diagram.finite.tolist() == [False, False, True]
    assert diagram.killers.tolist() == [[-1, -1], [-1, -1], [0, 2]]


@pytest.mark.parametrize("shape", [(0, 3), (1, 3), (0, 4, 3), (2, 0, 3)])
def test_nothing_to_merge(shape, device):
    points = torch.randn(shape, device=device)
    assert rips_pd0(points).deaths.shape == shape[:-1]
    assert not any(part.any() for part in value_and_gradient(total_lifetime, points))


def test_many_tiny_clouds(device):
    points = torch.randn(70_000, 2, 3, device=device)
    wanted = value_and_gradient(lambda x: (x[:, 0] - x[:, 1]).norm(dim=1).sum(), points)
    assert_near(value_and_gradient(total_lifetime, points), wanted, 1e-5)


def test_one_large_cloud(device):
    points = torch.randperm(50_000).float().to(device)[:, None]
    total, gradient = value_and_gradient(total_lifetime, points)
    assert total == 49_999
    assert_identical(gradient, (points == 49_999).float() - (points == 0).float())


def test_gradient_at_an_infinite_death_is_dropped(device):
    points = cloud([0, 2], device).requires_grad_()
    rips_pd0(points).deaths.backward(points.new_tensor([torch.nan, 1]))
    assert points.grad.tolist() == [[-1], [1]]


@pytest.mark.parametrize("flaw", [torch.nan, torch.inf])
def test_a_flawed_cloud_gives_nan_and_spares_the_others(flaw, device):
    points = torch.randn(2, 6, 2, device=device)
    points[0, 3, 1] = flaw
    assert rips_pd0(points).lifetimes.isnan().all(1).tolist() == [True, False]
    assert_identical(rips_pd0(points).deaths[1], rips_pd0(points[1]).deaths)
    assert value_and_gradient(total_lifetime, points)[1][0].isnan().all()
    assert weighted_rips_pd0(points[1], points[0, :, 1]).deaths.isnan().all()


def test_half_precision_gives_the_float32_result(device):
    points = torch.randn(9, 4, device=device).bfloat16()
    total, gradient = value_and_gradient(total_lifetime, points.float())
    assert_identical(value_and_gradient(total_lifetime, points), (total, gradient.bfloat16()))


def test_autocast_changes_nothing(device):
    def total(points):
        weights = dtm(points, points, 0.4, metric="cosine")
        return weighted_rips_pd0(points, weights, metric="cosine").lifetimes.sum()

    points = torch.randn(9, 4, device=device)
    with torch.autocast(device.type):
        found = value_and_gradient(total, points)
    assert_identical(found, value_and_gradient(total, points))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "precomputed"])
@pytest.mark.parametrize("weighted", [False, True])
def test_opcheck(weighted, metric, device):
    points = torch.rand(2, 6, 6, device=device, requires_grad=True)
    weights = torch.rand(2, 6, device=device, requires_grad=True) if weighted else None
    lengths = torch.tensor([6, 4], device=device) if weighted else None
    torch.library.opcheck(torch.ops.toporeg.rips_pd0, (points, weights, 2.0, lengths, metric))


def test_bad_input_is_named():
    with pytest.raises(ValueError, match=r"points must have shape .* \[4\]"):
        rips_pd0(torch.zeros(4))
    with pytest.raises(TypeError, match=r"points must be floating point.*int64"):
        rips_pd0(torch.zeros(4, 1, dtype=torch.int64))
    with pytest.raises(ValueError, match=r"weights must have shape \[4\].* \[3\]"):
        weighted_rips_pd0(torch.zeros(4, 2), torch.zeros(3))
    with pytest.raises(TypeError, match="weights must be a tensor"):
        weighted_rips_pd0(torch.zeros(4, 2), None)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"p": 3}, ValueError, "p must be 1, 2 or inf, but got 3"),
        ({"p": 2}, ValueError, "weights must not be negative for p=2, but got -1"),
        ({"metric": "l2"}, ValueError, "metric must be .* but got 'l2'"),
        ({"metric": "precomputed"}, ValueError, r"points must be square .* \[2, 4, 3\]"),
        ({"lengths": [1]}, ValueError, r"lengths must have shape \[2\].* \[1\]"),
        ({"lengths": [1, 5]}, ValueError, "lengths must be between 0 and the 4 points.* 5"),
        ({"lengths": [-1, 1]}, ValueError, "lengths must be between 0 and the 4 points.* -1"),
        ({"lengths": [1.0, 2.0]}, TypeError, "lengths must be integers.* float32"),
        ({"lengths": [True, False]}, TypeError, "lengths must be integers.* bool"),
    ],
)
def test_bad_options_are_named(options, error, message):
    with pytest.raises(error, match=message):
        weighted_rips_pd0(torch.zeros(2, 4, 3), -torch.ones(2, 4), **options)
