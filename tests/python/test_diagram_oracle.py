"""Diagrams against GUDHI and SciPy, at sizes on both sides of each change of algorithm."""

import math

import pytest
import torch

from peers import formulas, gudhi_loop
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
from toporeg import dtm, rips_pd0, weighted_rips_pd0

SHAPES = [(2, 1), (9, 2), (33, 17), (120, 3), (700, 2)]


def gudhi_intervals(complex_):
    tree = complex_.create_simplex_tree(max_dimension=1)
    tree.compute_persistence()
    return in_order(torch.from_numpy(tree.persistence_intervals_in_dimension(0)))


def in_order(intervals):
    return torch.tensor(sorted(intervals.tolist()), dtype=torch.float64)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", SHAPES)
def test_rips_intervals_are_gudhis(shape, kind):
    from gudhi import RipsComplex

    points = awkward_points(kind, *shape)
    wanted = gudhi_intervals(RipsComplex(points=points.numpy()))
    assert_relative(in_order(rips_pd0(points).intervals()), wanted)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", SHAPES[:-1])
def test_weighted_and_dtm_intervals_are_gudhis(shape, kind):
    from gudhi.dtm_rips_complex import DTMRipsComplex
    from gudhi.weighted_rips_complex import WeightedRipsComplex

    points = awkward_points(kind, *shape)
    distances = scipy_distances(points, points, "euclidean").numpy()
    weights = 2 * torch.rand(len(points), dtype=torch.float64)
    complex_ = WeightedRipsComplex(distances, weights.numpy())
    found = 2 * weighted_rips_pd0(points, weights).intervals()
    assert_relative(in_order(found), gudhi_intervals(complex_))

    # Equal DTMs may round apart, so births and deaths are compared each in their own order.
    k = len(points) // 4 + 1
    tree = DTMRipsComplex(distance_matrix=distances, k=k).create_simplex_tree(max_dimension=1)
    tree.compute_persistence(min_persistence=-1)
    wanted = torch.from_numpy(tree.persistence_intervals_in_dimension(0))
    diagram = weighted_rips_pd0(points, dtm(points, points, k / len(points)))
    found = 2 * torch.stack([diagram.births, diagram.deaths], 1)
    assert_relative(found.sort(0).values, wanted.sort(0).values, 1e-7, 1e-7 * distances.mean())


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(50, 4), (3000, 2), (3000, 6), (3000, 100)])
def test_deaths_are_scipys_single_linkage(shape, kind, metric):
    from scipy.cluster.hierarchy import linkage

    points = awkward_points(kind, *shape)
    merges = linkage(points, "single", "cityblock" if metric == "manhattan" else metric)
    found = rips_pd0(points, metric=metric).deaths.sort().values[:-1]
    # SciPy subtracts the cosine from one, which leaves it no digit below 1e-16.
    assert_relative(found, torch.from_numpy(merges[:, 2]), floor=1e-14 * (metric == "cosine"))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(200, 100), (6000, 3), (4200, 96)])
def test_float32_is_float64_rounded(shape, kind):
    points = awkward_points(kind, *shape).float()
    found, wanted = (rips_pd0(x).deaths.sort().values.double() for x in (points, points.double()))
    assert_relative(found, wanted, 1e-6)


@pytest.mark.parametrize("p", [1, 2, math.inf])
@pytest.mark.parametrize(
    ("count", "metric", "tied"),
    [(40, metric, False) for metric in METRICS]
    + [(40, "manhattan", True), (700, "euclidean", False), (700, "euclidean", True)],
)
def test_each_vertex_has_gudhis_death_and_gradient(count, metric, tied, p):
    def through(deaths_of):
        def weighted_sum(inputs):
            deaths = deaths_of(inputs[:, 1:], inputs[:, 0])
            return (deaths.nan_to_num(posinf=0) * torch.arange(count)).sum()

        return value_and_gradient(weighted_sum, inputs)

    inputs = torch.randn(count, 3, dtype=torch.float64)
    inputs[:, 0] = inputs[:, 0].abs() / 8
    if tied:
        inputs = torch.cat([(inputs[:, :1] > 0.1) / 16 + 1 / 32, (3 * inputs[:, 1:]).round()], 1)
    found = through(lambda x, f: weighted_rips_pd0(x, f, p=p, metric=metric).deaths)
    wanted = through(
        lambda x, f: gudhi_loop.deaths_of(
            formulas.weighted_edges(plain_distances(x, x, metric), f, p), f
        )
    )
    assert_near(found, wanted)


@pytest.mark.parametrize("shape", [(20_000, 2), (5000, 20), (64, 100, 5)])
def test_the_number_of_threads_changes_no_bit(shape):
    def total(points):
        return weighted_rips_pd0(points, dtm(points, points, 0.01)).lifetimes.square().sum()

    points, before, results = (20 * torch.randn(shape)).round(), torch.get_num_threads(), []
    for threads in 1, 2, 5:
        torch.set_num_threads(threads)
        results.append(value_and_gradient(total, points)[1])
    torch.set_num_threads(before)
    assert_identical(results[1:], results[:-1])
