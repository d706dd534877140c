import itertools
import math

import numpy as np
import pytest
import torch

import toporeg
from peers import sublevel
from support import CONNECTIVITIES, assert_identical, grid_edges, random_field, value_and_gradient

inf, nan = math.inf, math.nan
SHAPES = [(1,), (2,), (700,), (1, 9), (9, 1), (2, 2), (2, 41), (40, 3), (33, 47)]
SHAPES += [(4, 1, 5), (7, 9, 11)]
KINDS = ["noise", "tied", "smooth", "terraced"]


def assert_same_intervals(diagram, wanted):
    found = diagram.intervals().double().cpu().tolist()
    assert sorted(found) == sorted(np.asarray(wanted, dtype=float).tolist())


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("connectivity", CONNECTIVITIES)
def test_grids_agree_with_gudhi(shape, connectivity, device):
    edges = grid_edges(shape, connectivity)
    for kind, dtype in itertools.product(KINDS, [torch.float32, torch.float64]):
        values = random_field(kind, shape).to(dtype)
        diagram = toporeg.grid_pd0(values.to(device), ndim=len(shape), connectivity=connectivity)
        assert_same_intervals(diagram, sublevel.gudhi_graph(values.flatten(), edges))
        if connectivity != "freudenthal":
            assert_same_intervals(diagram, sublevel.gudhi_grid(values, connectivity))
        as_graph = toporeg.graph_pd0(values.flatten().to(device), edges)
        assert_identical(diagram.killers, as_graph.killers)


@pytest.mark.parametrize(("vertices", "count"), [(1, 0), (9, 4), (300, 200), (3000, 9000)])
@pytest.mark.parametrize("kind", ["noise", "tied"])
def test_graphs_agree_with_gudhi(vertices, count, kind, device):
    values, edges = random_field(kind, (vertices,)), torch.randint(vertices, (2, count))
    diagram = toporeg.graph_pd0(values.to(device), edges)
    assert_same_intervals(diagram, sublevel.gudhi_graph(values, edges))
    loops = torch.arange(vertices).expand(2, -1)
    cluttered = torch.cat([loops, edges.flip(0, 1), edges], 1)
    assert_identical(tuple(toporeg.graph_pd0(values.to(device), cluttered.int())), tuple(diagram))


@pytest.mark.parametrize("shape", [(400, 500), (200_000,)], ids=str)
def test_large_grids_agree_with_gudhi(shape, device):
    slope = torch.linspace(300, 0, math.prod(shape)).view(shape)
    for values in *(random_field(kind, shape) for kind in KINDS), slope + torch.randn(shape):
        diagram = toporeg.grid_pd0(values.to(device), ndim=len(shape), connectivity="full")
        assert_same_intervals(diagram, sublevel.gudhi_grid(values))


def test_doubles_that_differ_only_in_their_last_digits(device):
    values = 1 + 1e-13 * random_field("noise", (60, 60))
    diagram = toporeg.grid_pd0(values.to(device), connectivity="full")
    assert_same_intervals(diagram, sublevel.gudhi_grid(values))


def test_a_path(device):
    diagram = toporeg.grid_pd0(torch.tensor([-3.0, 0, -2, 0, -1], device=device), ndim=1)
    assert diagram.intervals().tolist() == [[-3, inf], [-2, 0], [-1, 0]]
    assert diagram.killers.flatten().tolist() == [-1, 1, 1, 3, 3]
    assert diagram.lifetimes.tolist() == [0, 0, 2, 0, 1]


def test_no_edges_and_a_constant_grid(device):
    alone = toporeg.graph_pd0(torch.tensor([1.0, 2, 3], device=device), torch.zeros(2, 0).long())
    assert alone.intervals().tolist() == [[1, inf], [2, inf], [3, inf]]
    constant = toporeg.grid_pd0(torch.tensor([[0.0, -0.0], [-0.0, 0.0]], device=device))
    assert constant.deaths.tolist() == [[inf, 0], [0, 0]]


def test_each_connectivity_has_its_own_diagonals(device):
    falling = torch.tensor([[0.0, 1], [1, 0]], device=device)
    counts = {
        name: [
            len(toporeg.grid_pd0(x, connectivity=name).intervals()) for x in (falling, 1 - falling)
        ]
        for name in CONNECTIVITIES
    }
    assert counts == {"axis": [2, 2], "freudenthal": [1, 2], "full": [1, 1]}


@pytest.mark.parametrize("on_graph", [False, True])
def test_a_batch_equals_single_calls(on_graph, device):
    values, edges = random_field("tied", (3, 2, 8, 30)).to(device), torch.randint(30, (2, 40))
    op = (lambda x: toporeg.graph_pd0(x[..., 0, :], edges)) if on_graph else toporeg.grid_pd0
    _, gradient = value_and_gradient(lambda x: op(x).lifetimes.square().sum(), values)
    batch = op(values)
    for i, j in itertools.product(range(3), range(2)):
        assert_identical(tuple(field[i, j] for field in batch), tuple(op(values[i, j])))
        assert_identical(batch.intervals()[i][j], op(values[i, j]).intervals())
        _, own = value_and_gradient(lambda x: op(x).lifetimes.square().sum(), values[i, j])
        assert_identical(gradient[i, j], own)


@pytest.mark.parametrize("shape", [(0, 4, 4), (3, 0, 4), (0, 0)], ids=str)
def test_empty_grids(shape, device):
    values = torch.zeros(shape, device=device, requires_grad=True)
    toporeg.grid_pd0(values).lifetimes.sum().backward()
    assert values.grad.shape == shape


@pytest.mark.parametrize("shape", [(9,), (4, 5), (3, 2, 3)], ids=str)
def test_gradients(shape, device):
    values = random_field("noise", (2, *shape)).to(device).requires_grad_()
    edges = torch.randint(shape[-1], (2, shape[-1]))

    def ends(values):
        diagrams = toporeg.grid_pd0(values, ndim=len(shape)), toporeg.graph_pd0(values, edges)
        return tuple(x for d in diagrams for x in (d.births, d.deaths.where(d.finite, 0) ** 2))

    assert torch.autograd.gradcheck(ends, values, nondet_tol=1e-12)
    assert torch.autograd.gradgradcheck(ends, values, nondet_tol=1e-12, fast_mode=True)


def test_gradient_at_an_infinite_death_is_dropped(device):
    values = torch.tensor([0.0, 2, 1], device=device, requires_grad=True)
    toporeg.grid_pd0(values, ndim=1).deaths.backward(torch.tensor([nan, 1, 1], device=device))
    assert values.grad.tolist() == [0, 2, 0]


def test_infinity_masks_a_vertex_and_nan_spoils_its_own_grid(device):
    values = torch.tensor([[1, inf, 2, 3, 0], [1, 2, nan, 0, 1], [-inf, 4, 2, 5, 6]], device=device)
    masked, spoilt, deep = toporeg.grid_pd0(values, ndim=1).intervals()
    assert masked.tolist() == [[1, inf], [2, 3], [0, inf]]
    assert toporeg.grid_pd0(values[0], ndim=1).finite.tolist() == [False, False, True, True, False]
    assert spoilt[:, 1].isnan().tolist() == [True] * 5
    assert deep.tolist() == [[-inf, inf], [2, 4]]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_and_strides(dtype, device):
    values = torch.randn(12, 20, device=device).to(dtype).t()[::2]
    assert_identical(
        tuple(toporeg.grid_pd0(values)), tuple(toporeg.grid_pd0(values.float().contiguous()))
    )
    assert value_and_gradient(lambda x: toporeg.grid_pd0(x).births.sum(), values)[1].dtype == dtype


def test_births_do_not_follow_later_changes():
    values = torch.ones(2, 2)
    diagram = toporeg.grid_pd0(values)
    values.zero_()
    assert diagram.births.sum() == 4


def test_threads_change_nothing():
    values, before = random_field("terraced", (900, 900)), torch.get_num_threads()
    diagrams = []
    for threads in 1, 3:
        torch.set_num_threads(threads)
        diagrams.append(tuple(toporeg.grid_pd0(values)))
    torch.set_num_threads(before)
    assert_identical(*diagrams)


EDGE = torch.tensor([[0], [1]])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: toporeg.grid_pd0(torch.ones(3)), ValueError, r"at least 2 axes.*\[3\]"),
        (lambda: toporeg.grid_pd0(torch.ones(1, 1, 1, 1), ndim=4), ValueError, "1, 2 or 3.*4"),
        (lambda: toporeg.grid_pd0(torch.ones(2, 2).byte()), TypeError, "floating point.*uint8"),
        (lambda: toporeg.grid_pd0(torch.ones(2, 2), connectivity="8"), ValueError, "'full'.*'8'"),
        (lambda: toporeg.grid_pd0(torch.ones(1).expand(2**15, 2**15)), ValueError, "at most"),
        (lambda: toporeg.graph_pd0(torch.ones(2), None), TypeError, "edges must be a tensor"),
        (lambda: toporeg.graph_pd0(torch.ones(2), EDGE.t()), ValueError, r"\[2, E\].*\[1, 2\]"),
        (lambda: toporeg.graph_pd0(torch.ones(2), EDGE.float()), TypeError, "integers.*float32"),
        (lambda: toporeg.graph_pd0(torch.ones(2), EDGE + 1), ValueError, "2 vertices, but got 2"),
        (lambda: toporeg.graph_pd0(torch.ones(2), EDGE - 1), ValueError, "but got -1"),
        (lambda: toporeg.graph_pd0(torch.ones(0), EDGE), ValueError, "no vertices"),
        (lambda: toporeg.graph_pd0(torch.ones(2, 1), EDGE.repeat(1, 2)), ValueError, "last axis"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()
