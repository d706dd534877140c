"""The loss as a citizen of PyTorch."""

import copy
import inspect
import pickle
from dataclasses import asdict
from functools import partial

import numpy as np
import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch._subclasses import FakeTensorMode

from peers.formulas import Options
from support import apart, assert_identical, assert_near, random_batch, value_and_gradient
from toporeg import TopoSeparationLoss
from toporeg.functional import separation_loss


@pytest.fixture
def batch(device):
    return apart(*random_batch([6, 5, 4], 24, device, torch.float32))


@pytest.fixture
def compiler():
    torch.compiler.reset()
    return CompileCounterWithBackend("aot_eager")


@pytest.mark.parametrize("interface", [TopoSeparationLoss, separation_loss])
def test_defaults_are_the_documented_ones(interface):
    parameters = inspect.signature(interface).parameters
    documented = asdict(Options(temperature=None))
    assert {name: parameters[name].default for name in documented} == documented


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("mass", 0.7),
        ("birth_targets", [0.2, 2]),
        ("term_weights", (1, 0, 2)),
        ("channels", 3),
        ("temperature", 2),
    ],
)
def test_options_change_between_steps(batch, name, value):
    topo = TopoSeparationLoss()
    before = topo(*batch)
    setattr(topo, name, value)
    assert topo(*batch) != before
    assert_identical(topo(*batch), separation_loss(*batch, **{name: value}))


@pytest.mark.parametrize("weights", [[1, 2, 3], np.arange(1, 4), torch.arange(1.0, 4)])
def test_an_option_cannot_be_edited_behind_its_back(weights):
    assert TopoSeparationLoss(term_weights=weights).term_weights == (1.0, 2.0, 3.0)


@pytest.mark.parametrize("value", ["1e-3", None, torch.nn.Parameter(torch.tensor(1.0))])
def test_an_option_that_is_no_plain_number_is_named(value):
    for attempt in TopoSeparationLoss, partial(separation_loss, *random_batch([2, 2], 2)):
        with pytest.raises(TypeError, match="margin must be a plain number"):
            attempt(margin=value)


def test_it_traces_on_a_gpu_with_its_numbers_on_the_cpu():
    with FakeTensorMode():
        features, labels = torch.empty(8, 3, device="cuda:0"), torch.empty(8, dtype=torch.int64)
        assert separation_loss(features, labels).device == features.device


def test_it_has_no_state_and_survives_casts_and_copies(batch):
    topo = TopoSeparationLoss(mass=0.33)
    wanted = topo(*batch)
    assert not topo.state_dict()
    copies = [copy.copy(topo), copy.deepcopy(topo).half(), pickle.loads(pickle.dumps(topo))]
    topo.mass = 1
    assert_identical([other(*batch) for other in copies], [wanted] * 3)


def test_it_can_be_built_on_the_meta_device(batch):
    with torch.device("meta"):
        topo = TopoSeparationLoss()
    assert_identical(topo(*batch), separation_loss(*batch))


def test_it_follows_the_features_to_another_device_and_back(batch, compiler):
    topo = TopoSeparationLoss()
    for call in torch.compile(topo, backend=compiler, fullgraph=True), topo:
        assert call(batch[0].to("meta"), batch[1]).is_meta
    topo.mass = 0.5
    assert_identical(topo(*batch), separation_loss(*batch, mass=0.5))


def test_inference_mode_then_training(batch):
    with torch.inference_mode():
        topo = TopoSeparationLoss()
        assert_identical(topo(*batch), separation_loss(*batch))
    topo.mass = 0.5
    assert_identical(
        value_and_gradient(topo, *batch), value_and_gradient(separation_loss, *batch, mass=0.5)
    )


def test_terms_are_detached_and_unweighted(batch):
    features, labels = batch[0].requires_grad_(), batch[1]
    loss, terms = separation_loss(
        features, labels, temperature=2, term_weights=(2, 3, 5), return_terms=True
    )
    assert_near(loss, 2 * terms.birth + 3 * terms.margin + 5 * terms.length, 1e-6)
    assert not any(term.requires_grad for term in terms)
    assert terms.pairs == 6


def test_backward_can_be_scaled_and_repeated(batch):
    features, labels = batch[0].requires_grad_(), batch[1]
    loss = separation_loss(features, labels)
    loss *= 4
    loss.backward(retain_graph=True)
    loss.backward()
    assert_identical(features.grad, 8 * value_and_gradient(separation_loss, *batch)[1])


@pytest.mark.parametrize("adapts", [False, True])
@pytest.mark.parametrize("table", [None, torch.arange(9).view(3, 3)])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
def test_opcheck(batch, dtype, table, adapts):
    tensors = batch[0].to(dtype).requires_grad_(), batch[1], TopoSeparationLoss()._numbers, table
    rules = 10, None, -100, True, True, "mean", 0, 1, adapts
    torch.library.opcheck(torch.ops.toporeg.separation_loss, (*tensors, *rules))


@pytest.mark.parametrize("name", ["mass", "temperature"])
def test_new_labels_sizes_and_numbers_recompile_nothing(name, compiler, device):
    topo = TopoSeparationLoss().to(device)
    compiled = torch.compile(topo, backend=compiler, fullgraph=True, dynamic=True)
    for step in range(1, 11):
        setattr(topo, name, step / 10)
        batch = random_batch([3, step, 5], 24, device)
        assert_identical(value_and_gradient(compiled, *batch), value_and_gradient(topo, *batch))
    assert compiler.frame_count == 1


def test_the_function_follows_a_schedule_when_compiled(batch, compiler):
    compiled = torch.compile(separation_loss, backend=compiler, fullgraph=True)
    for step in range(1, 13):
        assert_identical(compiled(*batch, mass=step / 13), separation_loss(*batch, mass=step / 13))
    assert compiler.frame_count <= 3
