import math

import pytest
import torch

from peers import formulas, gudhi_loop
from support import assert_identical, assert_near, value_and_gradient
from toporeg import rips_pd0, weighted_rips_pd0

INF = math.inf


def cloud(rows, device, dtype=torch.float64):
    return torch.tensor(rows, dtype=dtype, device=device).view(len(rows), -1)


def total_lifetime(points):
    return rips_pd0(points).lifetimes.sum()


def gudhi_intervals(complex_, **limit):
    tree = complex_.create_simplex_tree(**limit)
    tree.compute_persistence()
    return sorted(tree.persistence_intervals_in_dimension(0).tolist())


@pytest.mark.parametrize("shape", [(2, 1), (9, 2), (33, 17), (120, 3)])
def test_intervals_are_gudhis(shape):
    from gudhi import RipsComplex
    from gudhi.weighted_rips_complex import WeightedRipsComplex

    points = torch.randn(shape, dtype=torch.float64)
    weights = torch.rand(shape[0], dtype=torch.float64) * 2
    plain = rips_pd0(points).intervals()
    assert_near(
        sorted(plain.tolist()), gudhi_intervals(RipsComplex(points=points), max_dimension=1)
    )
    distances = formulas.exact_distances(points, points).numpy()
    wanted = gudhi_intervals(WeightedRipsComplex(distances, weights.numpy()), max_dimension=1)
    doubled = 2 * weighted_rips_pd0(points, weights).intervals()
    assert_near(sorted(doubled.tolist()), wanted)


@pytest.mark.parametrize("tied", [False, True])
def test_each_vertex_has_gudhis_death_and_gradient(tied):
    def through(deaths_of):
        def weighted_sum(inputs):
            deaths = deaths_of(inputs[:, 1:], inputs[:, 0])
            return (deaths.nan_to_num(posinf=0) * torch.arange(40)).sum()

        return value_and_gradient(weighted_sum, inputs)

    inputs = torch.randn(40, 4, dtype=torch.float64)
    if tied:
        inputs = torch.cat([inputs[:, :1].sign() / 16, (3 * inputs[:, 1:]).round()], 1)
    found = through(lambda x, f: weighted_rips_pd0(x, f).deaths)
    wanted = through(
        lambda x, f: gudhi_loop.deaths_of(
            formulas.weighted_edges(formulas.exact_distances(x, x), f), f
        )
    )
    assert_near(found, wanted)


def test_gradcheck(device):
    def diagrams(points, weights):
        weighted = weighted_rips_pd0(points, weights)
        return rips_pd0(points).lifetimes, weighted.lifetimes, weighted.births

    points = torch.randn(2, 7, 3, dtype=torch.float64, device=device, requires_grad=True)
    weights = (3 * torch.rand_like(points[..., 0])).requires_grad_()
    assert torch.autograd.gradcheck(diagrams, (points, weights))


def test_points_on_a_line(device):
    diagram = rips_pd0(cloud([0, 1, 3, 7], device))
    assert diagram.births.tolist() == [0, 0, 0, 0]
    assert diagram.deaths.tolist() == [INF, 1, 2, 4]
    assert diagram.killers.tolist() == [[-1, -1], [0, 1], [1, 2], [2, 3]]
    assert diagram.finite.tolist() == [False, True, True, True]
    assert diagram.lifetimes.tolist() == [0, 1, 2, 4]


def test_points_weighted_by_their_dtm(device):
    points = cloud([0, 1, 3], device)
    weights = formulas.dtm(torch.cdist(points, points), 2 / 3)
    wanted = torch.tensor([[0.7071, INF], [0.7071, 1.2071], [1.4142, 2.0607]])
    assert_near(weighted_rips_pd0(points, weights).intervals(), wanted, 1e-4)


def test_zero_weights_give_half_of_rips(device):
    points = torch.randn(20, 3, device=device)
    halves = weighted_rips_pd0(points, points.new_zeros(20)).deaths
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


@pytest.mark.parametrize("weighted", [False, True])
def test_opcheck(weighted, device):
    points = torch.randn(2, 6, 3, device=device, requires_grad=True)
    weights = torch.rand(2, 6, device=device, requires_grad=True) if weighted else None
    torch.library.opcheck(torch.ops.toporeg.rips_pd0, (points, weights))


def test_it_compiles_whole(device):
    points = torch.randn(3, 8, 2, device=device)
    compiled = torch.compile(total_lifetime, backend="aot_eager", fullgraph=True, dynamic=True)
    assert_identical(
        value_and_gradient(compiled, points), value_and_gradient(total_lifetime, points)
    )


def test_a_second_derivative_is_refused(device):
    points = torch.randn(5, 2, device=device, requires_grad=True)
    (gradient,) = torch.autograd.grad(total_lifetime(points), points, create_graph=True)
    with pytest.raises(NotImplementedError, match="no second derivatives"):
        torch.autograd.grad(gradient.square().sum(), points)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match=r"points must have shape .* \[4\]"):
        rips_pd0(torch.zeros(4))
    with pytest.raises(TypeError, match=r"points must be floating point.*int64"):
        rips_pd0(torch.zeros(4, 1, dtype=torch.int64))
    with pytest.raises(ValueError, match=r"weights must have shape \[4\].* \[3\]"):
        weighted_rips_pd0(torch.zeros(4, 2), torch.zeros(3))
    with pytest.raises(TypeError, match="weights must be a tensor"):
        weighted_rips_pd0(torch.zeros(4, 2), None)
