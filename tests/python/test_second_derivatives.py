"""The formulas behind second derivatives, against differences of the kernels' own gradients."""

import math
from functools import partial

import pytest
import torch
from torch.autograd import gradgradcheck

import toporeg
from support import (
    METRICS,
    apart,
    assert_identical,
    assert_near,
    padded_with_nan,
    random_batch,
    value_and_gradient,
)
from toporeg.functional import density_loss, separation_loss, signature_loss

LENGTHS = [6, 3, 1, 0]


def check(function, *inputs):
    inputs = [x.requires_grad_() for x in inputs]
    assert gradgradcheck(function, inputs, fast_mode=True, nondet_tol=1e-9)


def clouds(device, width=3):
    return torch.randn(4, 6, width, dtype=torch.float64).to(device)


def padded(values):
    return padded_with_nan(values, LENGTHS)


@pytest.mark.parametrize("metric", METRICS)
def test_distances(metric, device):
    check(lambda a: toporeg.pairwise_distances(a, metric=metric), clouds(device))
    check(
        lambda a, b: toporeg.pairwise_distances(a, a[0] * b[1], metric=metric),
        clouds(device),
        clouds(device),
    )


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("mass", "power"), [(0.05, 2), (0.55, 2), (0.5, 1), (1, 3.5)])
def test_dtm(metric, mass, power, device):
    options = {"metric": metric, "power": power}
    check(lambda q, s: toporeg.dtm(q, s[0], mass, **options), clouds(device), clouds(device))
    check(lambda x: toporeg.dtm(*[padded(x)] * 2, mass, lengths=LENGTHS, **options), clouds(device))


@pytest.mark.parametrize("metric", [*METRICS, "precomputed"])
@pytest.mark.parametrize("p", [None, 1, 2, math.inf])
def test_rips(metric, p, device):
    def lifetimes(points, weights):
        options = {"metric": metric, "lengths": LENGTHS}
        if p is None:
            return toporeg.rips_pd0(padded(points), **options).lifetimes + weights
        return toporeg.weighted_rips_pd0(padded(points), padded(weights), p=p, **options).lifetimes

    check(lifetimes, clouds(device, 6), clouds(device)[..., 0].abs())


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"channels": 2, "both_orders": False, "reduction": "sum", "balance": False},
        {"channels": None, "min_distance": 2.5, "mass": 0.7, "term_weights": (0.5, 2, 3)},
        {"class_channels": torch.tensor([[0, 0], [1, 4], [2, 0], [3, 1]]), "margin": 0.1},
        {"channels": 3, "sub_batch_size": 2, "length": 1.2},
    ],
    ids=lambda options: ",".join(options),
)
def test_separation(options, device):
    features, labels = random_batch([6, 4, 4, 2], 12, device)
    labels = labels.sort().values if "sub_batch_size" in options else labels
    labels[3] = -100
    features[3] = math.nan
    check(lambda x: separation_loss(x, labels, temperature=0.7, **options).exp(), 0.1 * features)
    check(lambda x: separation_loss(x, labels, temperature=0.7, **options), features)
    check(lambda x: separation_loss(x, labels, **options), apart(features, labels)[0])


@pytest.mark.parametrize(
    "options", [{}, {"reduction": "sum", "sub_batch_size": 2, "length": 3}], ids=str
)
def test_density(options, device):
    features, labels = random_batch([6, 4, 2], 5, device)
    labels = labels.sort().values
    labels[3] = -100
    check(lambda x: density_loss(x, labels, **options), features)


def test_signature(device):
    check(signature_loss, clouds(device), clouds(device, 2))


LABELS = torch.arange(12) % 3
LOSSES = [
    lambda x: separation_loss(x, LABELS),
    lambda x: separation_loss(x, 0 * LABELS),
    lambda x: density_loss(x, LABELS),
    lambda x: signature_loss(x, x[:, :2]),
    lambda x: toporeg.pairwise_distances(x, metric="cosine").sum(),
    lambda x: toporeg.dtm(x, x, 0.3, power=1).sum(),
    lambda x: toporeg.weighted_rips_pd0(x, x[:, 0].abs(), p=2).lifetimes.sum(),
]


@pytest.mark.filterwarnings("ignore:toporeg")
@pytest.mark.parametrize("loss", LOSSES)
def test_duplicates_keep_the_gradient_and_give_finite_second_derivatives(loss, device):
    x = torch.randn(3, 4).index_fill(0, torch.tensor(0), 0).repeat(4, 1).to(device).requires_grad_()
    (gradient,) = torch.autograd.grad(loss(x), x, create_graph=True)
    assert_identical(gradient, torch.autograd.grad(loss(x), x)[0])
    assert (
        torch.autograd.grad(gradient.square().sum(), x, materialize_grads=True)[0].isfinite().all()
    )


def test_near_duplicates_keep_their_curvature():
    a = torch.tensor([[1000.0, 1000], [0, 0]])
    b = a + torch.tensor([2**-12, 0])
    hessian = torch.func.hessian(lambda a: toporeg.pairwise_distances(a, b)[0, 0])(a)
    assert_near(hessian[0, :, 0], torch.tensor([[0.0, 0], [0, 4096]]), 1e-3)


def test_options_may_change_before_an_ordinary_backward_pass_only():
    topo, x = toporeg.TopoSeparationLoss(), torch.randn(12, 4, requires_grad=True)
    wanted, loss = torch.autograd.grad(topo(x, LABELS), x), topo(x, LABELS)
    topo.mass = 0.9
    assert_identical(torch.autograd.grad(loss, x, retain_graph=True), wanted)
    with pytest.raises(RuntimeError, match="changed in place"):
        torch.autograd.grad(loss, x, create_graph=True)


@pytest.mark.parametrize("scale", [1e-105, 1, 1e120])
@pytest.mark.parametrize("seed", range(3))
def test_forward_mode_breaks_ties_between_channels_as_the_kernel_does(seed, scale, device):
    torch.manual_seed(seed)
    labels = torch.arange(30, device=device) % 3
    features = (torch.rand(30, 40) < 0.2).double().to(device)
    features[:, 0] = torch.randn(30)  # Keeps the distances from tying too.
    features *= 2.0 ** round(math.log2(scale))
    direction = scale * torch.randn_like(features)
    loss = partial(separation_loss, labels=labels)
    wanted = (value_and_gradient(loss, features)[1] * direction).sum()
    assert_near(torch.func.jvp(loss, (features,), (direction,))[1], wanted)
