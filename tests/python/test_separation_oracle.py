"""Values and gradients against GUDHI, and against the definition of a derivative."""

import random
from dataclasses import asdict, replace

import pytest
import torch

from peers import batched, formulas, gudhi_loop
from peers.formulas import Options
from support import (
    apart,
    assert_identical,
    assert_near,
    random_batch,
    run_python,
    value_and_gradient,
)
from toporeg import TopoSeparationLoss
from toporeg.functional import separation_loss


def summed_over_duplicates(gradient, features):
    _, kind = features.unique(dim=0, return_inverse=True)
    return torch.zeros_like(gradient).index_add(0, kind, gradient)


def by_toporeg(features, labels, options, **call):
    loss, terms = TopoSeparationLoss(**asdict(options))(features, labels, return_terms=True, **call)
    return loss, torch.stack(terms[:3]), int(terms.pairs)


def by_gudhi(features, labels, options, **call):
    weight = 1
    if options.temperature is None:
        groups = gudhi_loop.groups_of(labels, options.ignore_index, call.get("sub_batch_size"))
        features, weight = gudhi_loop.adapted(features, groups)
        options = replace(options, temperature=Options.temperature)
    terms, pairs = gudhi_loop.separation_terms(features, labels, options, **call)
    return weight * formulas.weigh(terms, options), terms, pairs


def check_against_oracle(features, labels, options, device, **call):
    features = features.requires_grad_()
    found = by_toporeg(features.to(device), labels.to(device), options, **call)
    wanted = by_gudhi(features, labels, options, **call)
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


@pytest.mark.parametrize("seed", range(24))
def test_adapting_to_random_batches(seed, device):
    pick = random.Random(seed)
    torch.manual_seed(seed)
    sizes = [pick.choice([1, 1, 2, 5, 16, 60]) for _ in range(pick.randint(3, 6))]
    features, labels = random_batch(sizes, pick.choice([2, 7, 33, 130, 300]))
    features += pick.choice([0, 1, 2, 9]) * torch.randn(len(sizes), features.shape[1])[labels]
    features = features * torch.randn(features.shape[1]).exp() + 50
    labels[0] = pick.choice([labels[0].item(), -100])
    check_against_oracle(features, labels, replace(random_options(pick), temperature=None), device)


def test_adapting_to_sub_batches_and_a_table(device):
    labels = torch.tensor([0, 1, 2, 1]).repeat_interleave(6)
    features = torch.randn(24, 9, dtype=torch.float64) + 3 * torch.randn(3, 9)[labels]
    call = {"sub_batch_size": 6, "class_channels": torch.randint(9, (3, 2))}
    check_against_oracle(features, labels, Options(temperature=None), device, **call)


@pytest.mark.parametrize("scale", [1e-25, 0.01, 1e4, 1e30])
def test_the_default_loss_does_not_depend_on_the_features_unit(scale, device):
    features, labels = apart(*random_batch([7, 9, 4], 40, device, torch.float32))
    loss, gradient = value_and_gradient(separation_loss, features * scale, labels)
    wanted = value_and_gradient(separation_loss, features, labels)
    assert_near((loss, gradient * scale), wanted, 1e-5)


@pytest.mark.parametrize(("gap", "weight"), [(0, 3 / 4096), (1000, 3)])
def test_the_weight_grows_with_the_gap_between_classes(gap, weight, device):
    features, labels = random_batch([20, 20], 30, device)
    loss, terms = separation_loss(features + gap * labels[:, None], labels, return_terms=True)
    assert_near(loss, weight * sum(terms[:3]))


def test_equal_rows_give_a_finite_loss_and_no_gradient(device):
    features = torch.full((6, 20), 0.1, device=device)
    loss, gradient = value_and_gradient(separation_loss, features, torch.arange(6) % 2)
    assert loss.isfinite()
    assert not gradient.any()


def test_the_preset_is_the_papers_loss():
    features, labels = random_batch([5, 6, 4], 20)
    wanted = gudhi_loop.separation_loss(
        features, labels, Options(both_orders=False, reduction="sum")
    )
    assert_near(TopoSeparationLoss.paper()(features, labels), wanted)
    assert TopoSeparationLoss.paper(reduction="mean").reduction == "mean"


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
        value_and_gradient(TopoSeparationLoss.paper(channels=2), features, labels),
        value_and_gradient(TopoSeparationLoss.paper(), features, labels, class_channels=table),
    )


def test_the_worked_value(device):
    features = torch.tensor([[0.0], [1], [4], [6]], dtype=torch.float64, device=device)
    loss = separation_loss(
        features, torch.tensor([0, 0, 1, 1]), mass=1, temperature=2, balance=False
    )
    assert loss.item() == pytest.approx(0.7349671027, abs=1e-10)


@pytest.mark.parametrize("options", [{}, {"channels": 2}, {"temperature": 0.1, "mass": 0.6}])
def test_gradcheck(options, device):
    batch = random_batch([4, 6, 1], 5, device)
    features, labels = batch if "temperature" in options else apart(*batch)
    loss = TopoSeparationLoss(**options)
    assert torch.autograd.gradcheck(loss, (features.requires_grad_(), labels))


@pytest.mark.parametrize("temperature", [None, 1 / 0.15])
@pytest.mark.parametrize("channels", [None, 10])
def test_float32_keeps_its_digits_far_from_the_origin(channels, temperature, device):
    batch = random_batch([16] * 4, 64, device, torch.float32)
    features, labels = batch if temperature else apart(*batch)
    features = features / 20 + 300
    loss = TopoSeparationLoss(channels=channels, temperature=temperature)
    assert_near(*(value_and_gradient(loss, x, labels) for x in (features, features.double())), 1e-5)


def test_the_batched_peer_computes_the_same_loss():
    features, labels = torch.randn(35, 9, dtype=torch.float64), torch.arange(35) // 7
    assert_near(
        value_and_gradient(batched.separation_loss, features, 5, Options()),
        value_and_gradient(separation_loss, features, labels, **asdict(Options(channels=None))),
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
