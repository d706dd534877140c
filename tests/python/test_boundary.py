import copy
import math

import numpy as np
import pytest
import torch
from scipy import ndimage
from scipy.sparse import coo_array, csgraph
from scipy.spatial import KDTree
from torch import nn

from peers import sublevel
from support import assert_identical, assert_near, grid_edges, random_field, value_and_gradient
from toporeg import TopoBoundaryLoss
from toporeg.functional import boundary_loss


def robustness_by_gudhi(values, edges):
    below, above = (sublevel.gudhi_graph(sign * values.flatten(), edges) for sign in (1, -1))
    pieces = [min(-birth, death) for birth, death in below if birth < 0 <= death < math.inf]
    pieces += [min(-birth, death) for birth, death in above if birth <= 0 < death < math.inf]
    return sorted(pieces, reverse=True)


def penalised(values, edges=None):
    """Counts intervals by the loss: each has robustness one when all scores are ±1."""
    return boundary_loss(torch.where(values < 0, -1.0, 1.0), edges).item()


def components(edges, vertices):
    matrix = coo_array((np.ones(edges.shape[1]), edges.numpy()), (vertices, vertices))
    return csgraph.connected_components(matrix, directed=False)[0]


@pytest.mark.parametrize("shape", [(60,), (23, 31), (6, 7, 8)], ids=str)
@pytest.mark.parametrize("kind", ["noise", "tied", "smooth"])
def test_the_loss_is_that_of_gudhis_intervals(shape, kind, device):
    values = random_field(kind, shape)
    lattice, random = grid_edges(shape, "freudenthal"), torch.randint(values.numel(), (2, 300))
    for keep in 1, 2, 7, 10_000:
        for field, edges, reference in (values, None, lattice), (values.flatten(), random, random):
            wanted = sum(r**2 for r in robustness_by_gudhi(values, reference)[keep - 1 :])
            assert boundary_loss(field.to(device), edges, keep=keep).item() == pytest.approx(wanted)


@pytest.mark.parametrize("ndim", [1, 2, 3])
def test_one_interval_is_penalised_for_each_surplus_sign_region(ndim, device):
    steps = np.indices([3] * ndim) - 1
    freudenthal = (steps >= 0).all(0) | (steps <= 0).all(0)
    for trial in range(60):
        shape = torch.randint(1, 14, (ndim,)).tolist()
        values = random_field(["noise", "tied", "smooth"][trial % 3], shape) + trial % 2
        regions = [ndimage.label(side, freudenthal)[1] for side in (values < 0, values >= 0)]
        surplus = sum(max(count - 1, 0) for count in regions)
        values = values.to(device)
        assert penalised(values) == surplus
        pieces = torch.ops.toporeg._boundary(values, None, ndim)
        assert pieces.sum() == surplus


def test_on_a_graph_each_component_keeps_a_region_of_each_sign(device):
    for _ in range(30):
        values, edges = torch.randn(40), torch.randint(40, (2, 35))
        matrix = coo_array((np.ones(35), edges.numpy()), (40, 40))
        parts = csgraph.connected_components(matrix, directed=False)[1]
        free = len(set(zip(parts, (values < 0).tolist(), strict=True)))
        regions = components(edges[:, (values[edges] < 0).sum(0) != 1], 40)
        assert penalised(values.to(device), edges) == regions - free


def test_worked_values(device):
    scores = torch.tensor([-3.0, 2, -0.5, 1, -4, -4], device=device)
    loss, gradient = value_and_gradient(boundary_loss, scores)
    # The dip to -0.5 parts two regions and is one itself; the -3 is cut off by the 2.
    assert (loss, gradient.tolist()) == (4.5, [0, 4, -2, 0, 0, 0])
    assert [boundary_loss(scores, keep=keep) for keep in (2, 3, 4)] == [0.5, 0.25, 0]


def test_nothing_to_remove_gives_a_zero_with_a_gradient(device):
    no_edges = torch.zeros(2, 0, dtype=torch.long)
    for values, edges in [
        (torch.zeros(4, 4), None),
        (torch.zeros(0, 4), None),
        (torch.tensor([-1.0, 1, -1]), no_edges),
        (torch.tensor([-3e38, 3e38]), None),
    ]:
        loss, gradient = value_and_gradient(boundary_loss, values.to(device), edges, keep=2)
        assert loss == 0
        assert not gradient.any()


@pytest.mark.parametrize("keep", [1, 3])
def test_gradients_and_batches(keep, device):
    values = random_field("noise", (3, 5, 6)).to(device).requires_grad_()
    edges = torch.randint(6, (2, 6))

    def losses(values):
        return boundary_loss(values, keep=keep, ndim=2), boundary_loss(values, edges, keep=keep)

    assert torch.autograd.gradcheck(losses, values)
    assert torch.autograd.gradgradcheck(losses, values, fast_mode=True)
    assert_near(losses(values)[0], sum(boundary_loss(grid, keep=keep) for grid in values))


@pytest.mark.parametrize("flaw", [math.nan, math.inf, -math.inf])
@pytest.mark.parametrize("keep", [1, 3])
def test_a_score_that_is_not_finite_gives_nan(flaw, keep, device):
    values = torch.randn(5, 5, device=device)
    values[3, 2] = flaw
    assert boundary_loss(values, keep=keep).isnan()
    topo = TopoBoundaryLoss(torch.randn(9, 2), resolution=5, keep=keep).to(device)
    model = wavy(2, 1).float().to(device)
    topo(model, scores=values.flatten()).backward()
    assert model[0].weight.grad.isnan().any()


class Sine(nn.Module):
    def forward(self, rows):
        return (4 * rows).sin()


def wavy(features, classes):
    return nn.Sequential(nn.Linear(features, 16), Sine(), nn.Linear(16, classes)).double()


def dense_loss(topo, model):
    scores = model(topo.vertices)
    fields = [scores[:, 0]]
    if (classes := scores.shape[1]) > 1:
        others = [[t for t in range(classes) if t != k] for k in range(classes)]
        fields = [scores[:, rest].amax(1) - scores[:, k] for k, rest in enumerate(others)]
    return sum(boundary_loss(x.view(topo.shape), topo.edges, keep=topo.keep) for x in fields)


@pytest.mark.parametrize(
    ("features", "domain"), [(1, "auto"), (2, "auto"), (3, "grid"), (5, "auto")]
)
@pytest.mark.parametrize(("classes", "keep"), [(1, 1), (2, 1), (4, 2)])
def test_the_module_equals_the_function_on_the_whole_domain(
    features, domain, classes, keep, device
):
    points, model = 2 * torch.randn(200, features).double(), wavy(features, classes).to(device)
    topo = TopoBoundaryLoss(points, domain=domain, resolution=20, keep=keep, batch_size=70)
    topo.to(device)
    found, wanted = topo(model), dense_loss(topo, model)
    assert wanted > 0
    assert_near(found, wanted)
    assert_near(topo(model, scores=model(topo.vertices)), wanted)
    assert_near(*(torch.autograd.grad(x, list(model.parameters())) for x in (found, wanted)))


def test_only_critical_vertices_pass_through_the_model_with_gradient():
    model, topo = wavy(2, 1), TopoBoundaryLoss(torch.randn(100, 2).double())
    rows = []
    model.register_forward_hook(lambda _, __, out: rows.append(len(out) * out.requires_grad))
    topo(model)
    assert topo.shape == (300, 300)
    assert 1 <= sum(rows) <= penalised(model(topo.vertices).view(300, 300)) < 100


def test_the_grid_spans_the_box_in_row_major_order():
    topo = TopoBoundaryLoss(torch.tensor([[0.0, 5], [2, 1]]), resolution=3)
    assert topo.vertices.tolist() == [[x, y] for x in (0, 1, 2) for y in (1, 3, 5)]


@pytest.mark.parametrize("shape", [(3000, 3), (200, 1, 6, 6), (3, 4)], ids=str)
def test_the_graph_joins_nearest_neighbours(shape):
    points = torch.randn(shape)
    rows = points.flatten(1).numpy()
    nearest = KDTree(rows).query(rows, min(5, len(rows)))[1]
    wanted = [[own, other] for own, *others in nearest.tolist() for other in others]
    assert sorted(TopoBoundaryLoss(points, neighbours=4).edges.t().tolist()) == sorted(wanted)


def test_copies_of_a_point_use_up_no_neighbours_and_one_point_is_enough():
    assert components(TopoBoundaryLoss(torch.eye(3).repeat(20, 1)).edges, 60) == 1
    assert TopoBoundaryLoss(torch.ones(1, 3))(nn.Linear(3, 2)) == 0


def test_a_call_leaves_the_model_and_the_domain_as_they_were():
    model = nn.Sequential(
        nn.ReLU(inplace=True), nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 3)
    )
    model[4].eval()
    topo = TopoBoundaryLoss(torch.randn(300, 3))
    state, vertices = copy.deepcopy(model.state_dict()), topo.vertices.clone()
    assert topo(model) == topo(model) > 0
    with pytest.raises(ValueError, match="shape"):
        topo(model, scores=torch.ones(3))
    assert [module.training for module in model] == [True] * 4 + [False]
    assert_identical((model.state_dict(), topo.vertices), (state, vertices))
    assert not topo.state_dict()


def test_a_simple_boundary_gives_every_parameter_a_zero_gradient():
    model = nn.Linear(2, 3)
    TopoBoundaryLoss(torch.rand(9, 2) + 100)(model).backward()
    assert [parameter.grad.any() for parameter in model.parameters()] == [False, False]


def test_under_autocast_the_weights_get_a_gradient(device):
    model, topo = wavy(2, 3).float().to(device), TopoBoundaryLoss(torch.randn(50, 2).to(device))
    with torch.autocast(device.type, torch.bfloat16):
        loss = topo(model)
    loss.backward()
    assert loss.dtype == torch.float32
    assert model[0].weight.grad.any()


def test_descending_the_loss_removes_an_island():
    values = torch.linspace(-1, 1, 30).repeat(30, 1)
    values[10:13, 22:25] = -0.3
    main = values[:, :18].clone()
    for _ in range(40):
        values -= 0.6 * value_and_gradient(boundary_loss, values)[1]
    assert penalised(values) == 0
    assert_identical(values[:, :18], main)


POINTS = torch.randn(6, 2)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: boundary_loss(torch.ones(2), keep=0), ValueError, "keep.*at least 1.*0"),
        (lambda: boundary_loss(torch.ones(2, 2, 2, 2)), ValueError, "give ndim"),
        (lambda: boundary_loss(POINTS, torch.zeros(2, 1).long(), ndim=2), ValueError, "on a graph"),
        (lambda: TopoBoundaryLoss(torch.ones(4)), ValueError, r"\[N, ...\].*\[4\]"),
        (lambda: TopoBoundaryLoss(POINTS.long()), TypeError, "floating point"),
        (lambda: TopoBoundaryLoss(POINTS / 0), ValueError, "finite"),
        (lambda: TopoBoundaryLoss(POINTS.t(), domain="grid"), ValueError, "at most 3.*graph"),
        (lambda: TopoBoundaryLoss(POINTS, domain="knn"), ValueError, "'graph'.*'knn'"),
        (lambda: TopoBoundaryLoss(POINTS, resolution=10**5), ValueError, "resolution.*100000"),
        (lambda: TopoBoundaryLoss(POINTS, neighbours=0), ValueError, "neighbours"),
        (lambda: TopoBoundaryLoss(POINTS)(lambda x: x[:1]), ValueError, "a score for each row"),
        (lambda: TopoBoundaryLoss(POINTS)(lambda x: (x, x)), TypeError, "tensor.*tuple"),
        (lambda: TopoBoundaryLoss(POINTS)(lambda x: x.argmax(1)), TypeError, "floating point"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()
