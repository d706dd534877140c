"""Every op and loss, under everything that a training script may wrap around it."""

import copy
import io
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch
from torch import func, nn
from torch._dynamo.testing import CompileCounterWithBackend
from torch.autograd import forward_ad
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

import toporeg
from support import apart, assert_identical, assert_near, value_and_gradient
from toporeg import functional


class Case(nn.Module):
    """From features, labels and a scheduled number to a scalar with second derivatives."""

    def __init__(self, function, module=None):
        super().__init__()
        self.function, self.module, self.number = function, module, 0.5

    def schedule(self, number):
        self.number = number
        for name in "mass", "length":
            if hasattr(self.module, name):
                setattr(self.module, name, number)

    def forward(self, x, labels):
        return self.function(self, x, labels).sin().sum()


def ring(x):
    own = torch.arange(x.shape[0], device=x.device)
    return torch.stack([own, own.roll(1)])


def ends(diagram):
    return diagram.births + diagram.lifetimes.square()


def distances(case, x, labels):
    return toporeg.pairwise_distances(x) + toporeg.pairwise_distances(x, x.flip(1), metric="cosine")


def dtm(case, x, labels):
    return toporeg.dtm(x, x, case.number, lengths=labels.ge(1).sum())


def weights(case, x, labels):
    return toporeg.separation_weights(x, x[:4], x[4:], case.number, 1 + case.number)


def rips(case, x, labels):
    return ends(toporeg.rips_pd0(x, lengths=labels.ge(1).sum()))


def weighted_rips(case, x, labels):
    return ends(toporeg.weighted_rips_pd0(x, x[:, 0].square(), p=2))


def grid(case, x, labels):
    return ends(toporeg.grid_pd0(x, connectivity="axis"))


def graph(case, x, labels):
    return ends(toporeg.graph_pd0(x.T, ring(x)))


def labelled(case, x, labels):
    return case.module(x, labels)


def separation_function(case, x, labels):
    return functional.separation_loss(x, labels, mass=case.number, channels=None)


def signature(case, x, labels):
    return case.module(x.cos(), x[:, :2])


def boundary_function(case, x, labels):
    return functional.boundary_loss(x, keep=2)


def boundary(case, x, labels):
    return case.module(lambda rows: (3 * rows[:, :1] * x[0] + 3 * rows[:, 1:] * x[1] + x[2]).sin())


CASES = {
    **{
        f.__name__: partial(Case, f)
        for f in (distances, dtm, weights, rips, weighted_rips, grid, graph)
    },
    **{f.__name__: partial(Case, f) for f in (separation_function, boundary_function)},
    "separation": lambda: Case(labelled, toporeg.TopoSeparationLoss(channels=2)),
    "density": lambda: Case(labelled, toporeg.TopoDensityLoss()),
    "signature": lambda: Case(signature, toporeg.TopoSignatureLoss()),
    "boundary": lambda: Case(boundary, toporeg.TopoBoundaryLoss(torch.eye(2) * 3, resolution=9)),
}


@pytest.fixture(params=CASES)
def case(request, device):
    return CASES[request.param]().to(device)


def draw(device, rows=9, dtype=torch.float64):
    labels = torch.cat([torch.arange(3).repeat(2), torch.randint(3, (rows - 6,))])
    features = torch.randn(rows, 5, dtype=dtype)
    return apart(features.to(device), labels[torch.randperm(rows)].to(device))


@pytest.fixture
def batch(device):
    return draw(device)


@pytest.fixture
def wanted(case, batch):
    value, gradient = value_and_gradient(case, *batch)
    assert gradient.any()
    return value, gradient


class Calls(TorchDispatchMode):
    """Records the private ops, and whichever others it is told of."""

    def __init__(self):
        super().__init__()
        self.seen = {}

    def note(self, op, arguments):
        detached = (
            x.detach().requires_grad_(x.requires_grad) if torch.is_tensor(x) else x
            for x in arguments
        )
        self.seen.setdefault(op, tuple(detached))

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.namespace == "toporeg":
            self.note(op, [x.detach() if torch.is_tensor(x) else x for x in args])
        return op(*args, **(kwargs or {}))


def test_opcheck(case, batch, monkeypatch):
    calls = Calls()

    def call(name, *arguments, unbatched=None):
        op = getattr(torch.ops.toporeg, name).default
        calls.note(op, arguments)
        return op(*arguments)

    for module in toporeg._separation, toporeg.diagram, toporeg.distances, functional:
        monkeypatch.setattr(module, "call", call)
    with calls:
        value_and_gradient(case, *batch)
    assert calls.seen
    for op, arguments in calls.seen.items():
        # A private op's spare outputs are uninitialised, so its values are not compared.
        private = ("test_schema", "test_faketensor")
        tests = {"test_utils": private} if op.name().startswith("toporeg::_") else {}
        torch.library.opcheck(op, arguments, **tests)


def test_inductor_compiles_once_for_all_labels_sizes_and_numbers(device):
    """All cases in one graph, as most of the time goes to starting the compiler."""
    torch.compiler.reset()
    cases = nn.ModuleList([make() for make in CASES.values()]).to(device)
    counter = CompileCounterWithBackend("inductor")

    def every(x, labels):
        return torch.stack([case(x, labels).double() for case in cases])

    compiled = torch.compile(every, backend=counter, fullgraph=True, dynamic=True)
    for rows, number in (11, 0.3), (11, 0.45), (14, 0.6), (23, 1.0):
        for case in cases:
            case.schedule(number)
        x, labels = draw(device, rows)
        found, wanted = (f(x.requires_grad_(), labels) for f in (compiled, every))
        assert_near(found, wanted)
        assert_near(*(torch.autograd.grad(losses.sum(), x) for losses in (found, wanted)))
    assert counter.frame_count == 1


def test_export(case, batch, device):
    rows = {0: torch.export.Dim.DYNAMIC}
    program = torch.export.export(case, batch, dynamic_shapes=(rows, rows))
    torch.export.save(program, file := io.BytesIO())
    file.seek(0)
    other = draw(device, 13)
    assert_near(torch.export.load(file).module()(*other), case(*other))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_gives_the_float32_result(case, batch, dtype, device):
    x, labels = batch[0].float(), batch[1]
    with torch.autocast(device.type, dtype):
        found = value_and_gradient(case, x, labels)
    assert_near(found, value_and_gradient(case, x, labels), 1e-6)
    assert found[0].dtype == torch.float32


@pytest.mark.parametrize("flaw", [None, torch.inf, torch.nan])
def test_a_gradient_scaler_skips_just_the_flawed_steps(case, batch, flaw, device):
    layer = nn.Linear(5, 5).to(device)
    before, x = layer.weight.clone(), batch[0].float()
    if flaw:
        x[0, 0] = flaw
    optimiser = torch.optim.SGD(layer.parameters(), lr=0.1)
    scaler = torch.amp.GradScaler(device.type, init_scale=16)
    with torch.autocast(device.type, torch.float16):
        loss = case(layer(x), batch[1])
    scaler.scale(loss).backward()
    scaler.step(optimiser)
    assert layer.weight.equal(before) == bool(flaw)
    assert layer.weight.isfinite().all()


def test_inference_mode(case, batch, wanted):
    with torch.inference_mode():
        labels = batch[1].clone()
        assert_identical(case(batch[0].clone(), labels), wanted[0])


def test_vmap_and_grad(case, device):
    xs, labels = map(torch.stack, zip(*(draw(device) for _ in range(3)), strict=True))
    each = [value_and_gradient(case, *pair) for pair in zip(xs, labels, strict=True)]
    values, gradients = map(torch.stack, zip(*each, strict=True))
    assert_near(func.vmap(func.grad_and_value(case))(xs, labels), (gradients, values))
    assert_near(func.grad(lambda x: func.vmap(case)(x, labels).sum())(xs), gradients)
    across = func.vmap(case, in_dims=(1, None))
    found = value_and_gradient(lambda x: across(x, labels[0])[0], xs.transpose(0, 1))
    assert_near((found[0], found[1][:, 0]), each[0])


def test_second_derivatives(case, batch, wanted):
    x, labels = batch[0].requires_grad_(), batch[1]
    assert_near(torch.autograd.grad(case(x, labels), x, create_graph=True)[0], wanted[1])
    assert torch.autograd.gradgradcheck(
        lambda x: case(x, labels), x, fast_mode=True, nondet_tol=1e-9
    )


def test_forward_mode_and_nested_transforms(case, batch, wanted):
    x, labels = batch
    loss, v = partial(case, labels=labels), torch.randn_like(x)
    with forward_ad.dual_level():
        assert_near(
            forward_ad.unpack_dual(loss(forward_ad.make_dual(x, v))).tangent, (wanted[1] * v).sum()
        )
    ahead, behind = (value_and_gradient(loss, x + step * v)[1] for step in (1e-6, -1e-6))
    product = (ahead - behind) / 2e-6
    assert_near(func.jvp(func.grad(loss), (x,), (v,))[1], product, 1e-5)
    assert_near(func.grad(lambda x: (func.grad(loss)(x) * v).sum())(x), product, 1e-5)
    twice = func.jvp(lambda x: func.jvp(loss, (x,), (v,))[1], (x,), (v,))[1]
    assert_near(twice, (product * v).sum(), 1e-5)


@pytest.mark.parametrize("reentrant", [False, True])
def test_activation_checkpointing(case, batch, wanted, reentrant):
    x = batch[0].requires_grad_()
    checkpoint(case, x, batch[1], use_reentrant=reentrant).backward()
    assert_near(x.grad, wanted[1])


def test_deterministic_mode(case, batch, wanted, monkeypatch):
    """It also fills new memory with NaN, so that reading any would show."""
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(True)
    try:
        first, second = (value_and_gradient(case, *batch) for _ in range(2))
    finally:
        torch.use_deterministic_algorithms(False)
    assert_identical(first, second)
    assert_near(first, wanted)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_are_equal_and_apart(case, batch, wanted, clone):
    twin = clone(case)
    case.schedule(0.9)
    assert_near(value_and_gradient(twin, *batch), wanted)


def test_threads(case, device):
    batches = [draw(device, rows) for rows in (8, 60, 150, 33)] * 6
    wanted = [value_and_gradient(case, *batch) for batch in batches]
    with ThreadPoolExecutor(4) as pool:
        assert_near(list(pool.map(lambda batch: value_and_gradient(case, *batch), batches)), wanted)
