import math
from itertools import pairwise, product

import pytest
import torch

import toporeg
from support import assert_identical, assert_relative
from toporeg.bounds import other_mass, own_mass, phi, psi


def test_worked_values():
    assert psi(0.2, 0.7, 4, 2) == pytest.approx(0.2328, abs=1e-14)
    assert own_mass(0.1, 8, 0.95, 2) == pytest.approx(0.54606026, abs=1e-8)
    assert other_mass(own_mass(0.1, 8, 0.95, 2), 8, 0.95) == pytest.approx(0.00640296, abs=1e-8)
    assert phi(0.049, 0.049, 5) < 0.05 < phi(0.0495, 0.0495, 5)


@pytest.mark.parametrize(("b", "l"), list(product([1, 2, 5], [1, 2, 4, 9])))
@pytest.mark.parametrize(
    ("p", "q"), [(0.2, 0.7), (0, 0.4), (0.3, 0.3), (0.5, 1), (0, 1), (1e-12, 0.5)]
)
def test_psi_adds_up_every_placing_of_the_points(p, q, b, l):
    chances = {"inside": p, "between": q - p, "outside": 1 - q}
    wanted = sum(
        math.prod(chances[place] for place in places)
        for places in product(chances, repeat=b)
        if "inside" in places and "outside" in places and places.count("between") < l
    )
    assert psi(p, q, b, l) == pytest.approx(wanted, rel=1e-12, abs=0)


@pytest.mark.parametrize(("q", "s"), [(0.3, 0.6), (0, 1), (1, 1), (1e-13, 1e-3)])
def test_phi_is_the_papers_double_sum(q, s):
    def term(n, chance):
        return math.comb(7, n) * chance**n * (1 - chance) ** (7 - n)

    wanted = sum(term(m, q) * term(n, s) for m, n in product(range(1, 8), repeat=2))
    assert phi(q, s, 7) == pytest.approx(wanted, rel=1e-12, abs=0)


@pytest.mark.parametrize(("b", "l"), [(2, 1), (8, 2), (16, 5), (5000, 3)])
def test_the_masses_are_the_extremes_that_meet_their_inequalities(b, l):
    p, c = torch.rand(2, 200, dtype=torch.float64)
    q = own_mass(p, b, c, l)
    assert (psi(p, q, b, l) <= 1 - c).all()
    assert ((q == p) | (psi(p, (q - 1e-9).maximum(p), b, l) > 1 - c)).all()
    s = other_mass(q, b, c)
    assert (phi(q, s, b) <= 1 - c + 1e-12).all()
    assert ((s == 1) | (phi(q, (s + 1e-6).clamp(max=1), b) > 1 - c)).all()


def test_the_ends_of_the_ranges():
    assert (other_mass(0, 8, 0.9), other_mass(0, 8, 1), other_mass(1, 8, 0)) == (1, 1, 1)
    assert other_mass(0.5, 8, 1) == 0
    assert (own_mass(0, 8, 0.9, 2), own_mass(1, 8, 0.9, 2), own_mass(0.3, 8, 0, 2)) == (0, 1, 0.3)
    assert own_mass(0.3, 8, 1, 2) == 1


def test_tensors_broadcast_and_floats_stay_floats():
    table = own_mass(torch.tensor([[0.125], [0.25]]), 8, torch.tensor([0.5, 0.75, 0.875]), 2)
    assert table.shape == (2, 3)
    assert isinstance(own_mass(0.25, 8, 0.75, 2), float)
    assert table[1, 1].item() == pytest.approx(own_mass(0.25, 8, 0.75, 2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: phi(1.5, 0, 3), "q must be from 0 to 1, but got 1.5"),
        (lambda: other_mass(0.5, 3, math.nan), "c must be from 0 to 1, but got nan"),
        (lambda: psi(0.5, 0.4, 3, 1), "q must be at least p"),
        (lambda: own_mass(0.5, 2.5, 0.9, 1), "b must be a whole number from 1, but got 2.5"),
        (lambda: own_mass(0.5, 2, 0.9, 0), "l must be a whole number from 1, but got 0"),
        (lambda: rate([0, 1], [0, 1], beta=2, gamma=1), "beta must be positive and at most gamma"),
        (lambda: rate([0, 1], [0, 1], b=0), "b must be"),
        (lambda: rate([0, 1], [0, 1], draws=0), "draws must be"),
        (lambda: rate([0, math.nan], [0, 1]), "features must be finite"),
        (lambda: rate([0, 1], [0]), "labels must have one entry"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def rate(places, labels, beta=1, gamma=3, b=3, device="cpu", **options):
    features = torch.tensor(places, dtype=torch.float32, device=device)[:, None]
    return toporeg.separation_rate(features, torch.tensor(labels), beta, gamma, b, **options).cpu()


def test_the_rate_estimates_the_share_of_all_samples_that_are_separated(device):
    classes = {-5: [0, 0.5, 1.25, 2.25], 7: [4.5, 5.25, 5.5], 10**9: [7, 9]}

    def is_separated(first, second):
        steps = [y - x for sample in (first, second) for x, y in pairwise(sorted(sample))]
        return max(steps) < 1 and min(abs(x - y) for x, y in product(first, second)) > 3

    def share(first, second):
        samples = list(product(product(first, repeat=3), product(second, repeat=3)))
        return sum(is_separated(*sample) for sample in samples) / len(samples)

    wanted = torch.tensor([[share(a, b) for b in classes.values()] for a in classes.values()])
    rows = sorted(((x, label) for label in classes for x in classes[label]), key=lambda r: r[0] % 2)
    found = rate(*zip(*rows, strict=True), draws=40_000, device=device)
    assert 0.02 < wanted[1, 2] < wanted[0, 1] < 0.9
    torch.testing.assert_close(found, wanted.double(), rtol=0, atol=0.01)


def test_the_rate_has_a_generator_of_its_own():
    given = [0, 0.6, 1.2, 9], [0, 0, 0, 1]
    before = torch.get_rng_state()
    assert_identical(rate(*given), rate(*given))
    assert not rate(*given).equal(rate(*given, seed=1))
    assert_identical(torch.get_rng_state(), before)


def test_the_rate_never_reads_ignored_rows_and_needs_no_pair():
    assert rate([0, math.nan, 9], [0, -100, 1]).tolist() == [[0, 1], [1, 0]]
    assert rate([0, 1], [4, 4]).tolist() == [[0]]
    assert rate([0], [-100]).shape == (0, 0)


def test_the_rate_adds_up_its_rounds():
    features = torch.eye(3, 5000).repeat(4, 1)
    found = toporeg.separation_rate(features, torch.arange(12) % 3, 0.1, 1, 4, draws=150)
    assert_relative(found, 1 - torch.eye(3).double())
