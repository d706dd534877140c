import pytest
import torch

from support import (
    KINDS,
    METRICS,
    assert_identical,
    assert_near,
    assert_relative,
    awkward_points,
    padded_with_nan,
    plain_distances,
    scipy_distances,
    value_and_gradient,
)
from toporeg import dtm, pairwise_distances


def by_sorting(queries, samples, mass, power, metric):
    distances = plain_distances(queries, samples, metric).sort(stable=True).values
    k = mass * samples.shape[-2]
    shares = (k - torch.arange(samples.shape[-2]).to(distances)).clamp(0, 1) / k
    return (distances * shares ** (1 / power)).norm(power, dim=-1)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("shape", "k", "power"), [((1024, 2), 8, 2), ((512, 40), 128, 3)])
def test_whole_neighbours_agree_with_gudhi(shape, k, power, kind, metric):
    from gudhi.point_cloud.dtm import DistanceToMeasure

    samples, others = awkward_points(kind, shape[0] + 99, shape[1]).split([shape[0], 99])
    oracle = DistanceToMeasure(k, q=power, metric="precomputed").fit(samples.numpy())
    for queries in samples, others:
        wanted = torch.from_numpy(
            oracle.transform(scipy_distances(queries, samples, metric).numpy())
        )
        found = dtm(queries, samples, k / shape[0], power=power, metric=metric)
        assert_relative(found, wanted, floor=1e-14 * (metric == "cosine"))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("mass", "power"), [(0.001, 2), (0.034, 1), (0.52, 2.5), (1, 2)])
@pytest.mark.parametrize("width", [2, 150])
def test_values_and_gradients_follow_the_formula(width, mass, power, metric, device):
    inputs = [
        torch.randn(shape, dtype=torch.float64).to(device).requires_grad_()
        for shape in [(2, 45, width), (311, width)]
    ]
    results = (
        dtm(*inputs, mass, power=power, metric=metric),
        by_sorting(*inputs, mass, power, metric),
    )
    assert_near(*results)
    slopes = torch.randn_like(results[0])
    assert_near(*(torch.autograd.grad(result, inputs, slopes) for result in results))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("others", [0, 700])
def test_many_wide_points_in_float32(kind, others):
    points = awkward_points(kind, 2500 + others, 128).float()
    samples, queries = points[:2500], points[2500:] if others else points
    nearest = pairwise_distances(queries, samples).topk(10, largest=False).values.double()
    assert_relative(dtm(queries, samples, 0.004), nearest.square().mean(1).sqrt().float(), 1e-6)


@pytest.mark.parametrize("mass", [0.0101, 0.6])
def test_equally_distant_samples_count_in_index_order(mass, device):
    points = (4 * torch.randn(1500, 2, dtype=torch.float64)).round().to(device)
    found = value_and_gradient(lambda x: dtm(x, x, mass).sum(), points)
    assert_near(
        found, value_and_gradient(lambda x: by_sorting(x, x, mass, 2, "euclidean").sum(), points)
    )


@pytest.mark.parametrize("metric", METRICS)
def test_gradcheck_and_opcheck(metric, device):
    a, b = (
        torch.randn(2, n, 3, dtype=torch.float64, device=device, requires_grad=True) for n in (4, 7)
    )
    assert torch.autograd.gradcheck(lambda a, b: dtm(a, b, 0.5, metric=metric), (a, b))
    assert torch.autograd.gradcheck(lambda b: dtm(b, b, 0.5, power=1, metric=metric), b)
    mass, lengths = torch.tensor(0.5).double(), torch.tensor([7, 3], device=device)
    for queries in a, b:
        torch.library.opcheck(torch.ops.toporeg.dtm, (queries, b, mass, 2.0, lengths, None, metric))


@pytest.mark.parametrize("metric", METRICS)
def test_padding_has_no_effect_and_no_gradient(metric, device):
    def values_and_gradient(points, slopes, **options):
        points = points.detach().requires_grad_()
        queries = points.clone() if "query_lengths" in options else points
        values = dtm(queries, points, 0.7, metric=metric, **options)
        return values, *torch.autograd.grad(values, points, slopes)

    lengths = [0, 1, 2, 5]
    points = padded_with_nan(torch.randn(4, 5, 3, device=device), lengths)
    slopes = points[..., 0]
    batch = values_and_gradient(points, slopes, lengths=lengths)
    assert_near(
        values_and_gradient(points, slopes, lengths=lengths, query_lengths=lengths), batch, 1e-6
    )
    for index, length in enumerate(lengths):
        single = values_and_gradient(points[index, :length], slopes[index, :length])
        assert_identical([part[index, :length] for part in batch], list(single))
        assert not any(part[index, length:].any() for part in batch)


def test_a_flawed_cloud_or_one_without_samples_gives_nan(device):
    queries, samples = torch.randn(2, 4, 6, 2, device=device)
    queries[0, 1, 1], samples[1, 2, 0] = torch.nan, torch.inf
    values = dtm(queries, samples, 0.5, lengths=[6, 6, 0, 6])
    assert values.isnan().all(1).tolist() == [True, True, True, False]
    assert_identical(values[3], dtm(queries[3], samples[3], 0.5))


@pytest.mark.parametrize("power", [2, 40])
@pytest.mark.parametrize("scale", [2.0**-100, 2.0**100])
def test_extreme_scales(scale, power, device):
    def total(points):
        return dtm(points, points, 0.4, power=power).sum()

    points = torch.randn(12, 3, device=device)
    value, gradient = value_and_gradient(total, points)
    assert_identical(value_and_gradient(total, points * scale), (value * scale, gradient))


def test_float32_keeps_its_digits_on_more_neighbours_than_it_can_count(device):
    samples = torch.randn(2**24 + 2**20, 1, device=device)
    wanted = (samples.double() - 1).square().sum(1).mean().sqrt()
    assert_relative(dtm(torch.ones_like(samples[:1]), samples, 1)[0], wanted.float(), 1e-4)


@pytest.mark.parametrize("power", [1, 2, 50])
def test_a_whole_k_stays_whole_however_its_mass_rounds(power, device):
    points = torch.randn(15, 3, device=device).repeat_interleave(7, 0)[:100]
    found = value_and_gradient(lambda x: dtm(x[:98], x, 7 / 100, power=power).sum(), points)
    assert not any(part.any() for part in found)


def test_a_distance_that_overflows_is_infinite(device):
    points = torch.tensor([3e38, -3e38], device=device).repeat_interleave(16)[:, None]
    assert value_and_gradient(lambda x: dtm(x, x, 1).sum(), points)[0] == torch.inf
    assert not dtm(points, points, 0.5).any()


def test_a_detached_cloud_is_the_same_cloud(device):
    points = padded_with_nan(torch.randn(2, 5, 3, device=device), [5, 2])
    found, wanted = (dtm(x, points, 0.7, lengths=[5, 2]) for x in (points.detach(), points))
    assert_identical(found, wanted)


def test_a_cloud_of_equal_points(device):
    points = torch.ones(20_000, 3, device=device)
    assert not any(x.any() for x in value_and_gradient(lambda x: dtm(x, x, 0.001).sum(), points))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mass": 0}, r"mass must be in \(0, 1\], but got 0"),
        ({"power": 0.5}, "power must be at least 1 and finite, but got 0.5"),
        ({"lengths": 9}, "lengths must be between 0 and the 5 points.* 9"),
        ({"query_lengths": 5}, "query_lengths must be between 0 and the 4 points.* 5"),
        ({"metric": "precomputed"}, "only the diagrams take"),
        ({"samples": torch.zeros(0, 2)}, "samples must have at least one row"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        dtm(**{"queries": torch.zeros(4, 2), "samples": torch.zeros(5, 2), "mass": 1} | options)
