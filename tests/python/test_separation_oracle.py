"""Values and gradients against GUDHI, and against the definition of a derivative."""

import random
from dataclasses import asdict

import pytest
import torch

from peers import batched, formulas, gudhi_loop
from peers.formulas import Options
from support import assert_identical, assert_near, random_batch, run_python, value_and_gradient
from toporeg import TopoSeparationLoss
from toporeg.functional import separation_loss


def summed_over_duplicates(gradient, features):
    _, kind = features.unique(dim=0, return_inverse=True)
    return torch.zeros_like(gradient).index_add(0, kind, gradient)


def by_toporeg(features, labels, options, **call):
    loss, terms = TopoSeparationLoss(**asdict(options))(features, labels, return_terms=True, **call)
    return loss, torch.stack(terms[:3]), int(terms.pairs)


def by_gudhi(features, labels, options, **call):
    terms, pairs = gudhi_loop.separation_terms(features, labels, options, **call)
    return formulas.weigh(terms, options), terms, pairs


def check_against_oracle(features, labels, options, device, **call):
    """The CPU is held to GUDHI and a GPU to the CPU, so that a GPU machine needs no GUDHI."""
    features = features.requires_grad_()
    found = by_toporeg(features.to(device), labels.to(device), options, **call)
    wanted = (by_gudhi if device.type == "cpu" else by_toporeg)(features, labels, options, **call)
    assert_near(found, wanted)
    gradients = [torch.autograd.grad(loss, features)[0] for loss, *_ in (found, wanted)]
    assert_near(*(summed_over_duplicates(gradient, features.detach()) for gradient in gradients))


def random_options(pick):
    return Options(
        mass=pick.choice([0.05, 0.2, 0.37, 0.5, 1.0]),
        temperature=pick.choice([0.02, 0.2, 1 / 0.15]),
        birth_targets=pick.choice([(0.1, 2.5), (0.6, 0.8)]),
        margin=pick.choice([-0.5, 0.1, 1.8]),
        length=pick.choice([0.3, 1.1]),
        term_weights=pick.choice([(1, 1, 1), (9, 1, 0.3), (0, 0.5, 2)]),
        balance=pick.choice([True, False]),
        min_distance=pick.choice([0, 1e-3]),
        channels=pick.choice([None, 1, 3, 10]),
        both_orders=pick.choice([True, False]),
        reduction=pick.choice(["mean", "sum"]),
    )


@pytest.mark.parametrize("seed", range(40))
def test_random_ragged_batches(seed, device):
    pick = random.Random(seed)
    torch.manual_seed(seed)
    sizes = [pick.choice([1, 2, 3, 5, 8, 16, 23, 40]) for _ in range(pick.randint(2, 6))]
    features, labels = random_batch(sizes, pick.choice([2, 7, 16, 33, 130]))
    check_against_oracle(features, labels, random_options(pick), device)


@pytest.mark.parametrize("channels", [None, 4])
@pytest.mark.parametrize("size", [1, 2, 4, 8])
def test_many_small_groups(size, channels, device):
    check_against_oracle(*random_batch([size] * 12, 19), Options(channels=channels), device)


@pytest.mark.parametrize("channels", [None, 4])
def test_large_groups(channels, device):
    check_against_oracle(*random_batch([170, 3, 101], 9), Options(channels=channels), device)


@pytest.mark.parametrize("temperature", [0.05, 1 / 0.15])
@pytest.mark.parametrize("channels", [None, 10])
@pytest.mark.parametrize("min_distance", [0, 1e-3])
def test_sub_batches_drawn_with_replacement(min_distance, channels, temperature, device):
    labels = torch.tensor([0, 1, 2, 1, 3]).repeat_interleave(16)
    features = torch.randn(4, 9, 24, dtype=torch.float64)[labels, torch.randint(9, labels.shape)]
    options = Options(channels=channels, temperature=temperature, min_distance=min_distance)
    check_against_oracle(features, labels, options, device, sub_batch_size=16)


def test_the_cold_cases_do_have_edges_that_enter_with_a_vertex():
    features, _ = random_batch([16, 16], 24)
    distances = formulas.exact_distances(features, features)
    to_near, to_far = (formulas.dtm(half, 0.2) for half in distances.chunk(2, 1))
    births = formulas.births_from(to_near, to_far, 0.05)
    assert (
        gudhi_loop.deaths_of(formulas.weighted_edges(distances, births), births) == births
    ).any()


def test_a_table_overrides_channels_and_may_repeat_them(device):
    table = torch.randint(20, (7, 6), dtype=torch.int32)
    features, labels = random_batch([5, 9, 4], 20)
    check_against_oracle(features, labels * 3, Options(channels=1), device, class_channels=table)


def test_ignored_rows_leave_their_sub_batches(device):
    labels = torch.tensor([4, 9, 4, 9, 9, 9, 9, 1, 1, 4, 4, 4])
    features = torch.randn(12, 6, dtype=torch.float64)
    options = Options(channels=2, ignore_index=9)
    check_against_oracle(features, labels, options, device, sub_batch_size=3)


def test_equal_means_go_to_the_lower_channel(device):
    features = torch.randn(8, 8, dtype=torch.float64)
    features[:, 2:] = torch.tensor([3, -1, 2, -4] * 2)[:, None] * torch.arange(1, 7)
    labels = torch.tensor([0, 0, 0, 0, 1, 1, 1, 1])
    features[:, :2] = torch.tensor([[1.0, 0], [0, 1]])[labels] + features[:, :2] / 10
    table = torch.tensor([[0, 2], [1, 2]])
    features, labels = features.to(device), labels.to(device)
    assert_near(
        value_and_gradient(separation_loss, features, labels, channels=2),
        value_and_gradient(separation_loss, features, labels, class_channels=table),
    )


def test_the_worked_value(device):
    features = torch.tensor([[0.0], [1], [4], [6]], dtype=torch.float64, device=device)
    loss = separation_loss(
        features, torch.tensor([0, 0, 1, 1]), mass=1, temperature=2, balance=False
    )
    assert loss.item() == pytest.approx(0.7349671027, abs=1e-10)


@pytest.mark.parametrize("options", [{}, {"channels": 2}, {"temperature": 0.1, "mass": 0.6}])
def test_gradcheck(options, device):
    features, labels = random_batch([4, 6, 1], 5, device)
    loss = TopoSeparationLoss(**options)
    assert torch.autograd.gradcheck(loss, (features.requires_grad_(), labels))


@pytest.mark.parametrize("channels", [None, 10])
def test_float32_keeps_its_digits_far_from_the_origin(channels, device):
    features, labels = random_batch([16] * 4, 64, device, torch.float32)
    features = features / 20 + 300
    found = value_and_gradient(separation_loss, features, labels, channels=channels)
    wanted = value_and_gradient(separation_loss, features.double(), labels, channels=channels)
    assert_near(found, wanted, 1e-5)


def test_the_batched_peer_computes_the_same_loss():
    features, labels = torch.randn(35, 9, dtype=torch.float64), torch.arange(35) // 7
    assert_near(
        value_and_gradient(batched.separation_loss, features, 5, Options()),
        value_and_gradient(separation_loss, features, labels, channels=None),
    )


@pytest.mark.parametrize("channels", [None, 10])
@pytest.mark.parametrize("sizes", [[16] * 24, [2] * 150, [300, 280], [200] + [3] * 40])
def test_runs_and_thread_counts_change_no_bit(sizes, channels, device):
    features, labels = random_batch(sizes, 96, device, torch.float32)
    threads, results = torch.get_num_threads(), []
    for count in 1, 1, 2, 5:
        torch.set_num_threads(count)
        results.append(value_and_gradient(separation_loss, features, labels, channels=channels))
    torch.set_num_threads(threads)
    assert_identical(results[1:], results[:-1])


@pytest.mark.parametrize("name", ["baseline", "avx2", "avx512"])
def test_every_instruction_set(name):
    chosen = "not cuda and not instruction_set and not thread_counts"
    result = run_python("-m", "pytest", "-xq", __file__, "-k", chosen, TOPOREG_ISA=name)
    if name != "baseline" and "this processor runs only" in result.stdout:
        pytest.skip(f"this processor lacks {name}")
    assert result.returncode == 0, result.stdout
