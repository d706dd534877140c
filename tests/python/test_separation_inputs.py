"""Unusual and bad input."""

import pytest
import torch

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


@pytest.fixture
def batch(device):
    return apart(*random_batch([6, 5, 1], 24, device, torch.float32))


def outcome(features, labels, **options):
    return value_and_gradient(separation_loss, features, labels, **options)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_gives_the_float32_result(batch, dtype):
    features, labels = batch[0].to(dtype), batch[1]
    loss, gradient = outcome(features.float(), labels)
    assert_identical(outcome(features, labels), (loss, gradient.to(dtype)))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_autocast_changes_nothing(batch, device, dtype):
    features, labels = batch[0].to(dtype), batch[1]
    with torch.autocast(device.type):
        found = outcome(features, labels)
    assert_identical(found, outcome(features, labels))


def test_strided_tensors(batch):
    features, labels = batch
    strided_labels = torch.stack([labels, -labels], 1)[:, 0]
    for view in features.T.contiguous().T, features[:, 1::2], features[:, :1].expand(-1, 12):
        assert_identical(outcome(view, strided_labels), outcome(view.contiguous(), labels))
    table = torch.randint(24, (4, 3)).T
    assert_identical(
        outcome(*batch, class_channels=table), outcome(*batch, class_channels=table.contiguous())
    )


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int32, torch.int64])
def test_labels_of_any_integer_type_on_the_cpu(batch, dtype):
    assert_identical(outcome(batch[0], batch[1].to("cpu", dtype)), outcome(*batch))


@pytest.mark.parametrize(
    "values",
    [
        torch.tensor([156, 3, 255], dtype=torch.uint8),
        torch.tensor([7, 10**9, -1]),
        torch.tensor([2**63 - 1, -(2**63), 2**32]),
    ],
)
def test_label_values_never_matter(batch, values):
    assert_identical(outcome(batch[0], values[batch[1].cpu()]), outcome(*batch))


@pytest.mark.filterwarnings("ignore:toporeg")
@pytest.mark.parametrize("labels", [[], [3], [3, 3, 3], [-100, -100], [5, -100, 5]])
def test_no_pair_gives_a_zero_that_can_be_back_propagated(labels, device):
    features = torch.full((len(labels), 12), torch.nan, device=device)
    labels = torch.tensor(labels, dtype=torch.int64)
    assert_identical(
        outcome(features, labels), (features.new_zeros(()), torch.zeros_like(features))
    )
    assert not any(separation_loss(features, labels, return_terms=True)[1])


def test_no_pair_warns_once():
    call = "toporeg.functional.separation_loss(torch.ones(2, 1), torch.tensor([1, 1]))"
    result = run_python("-W", "always", "-c", f"import torch, toporeg; {call}; {call}")
    assert result.stderr.count("no two groups with different labels") == 1


def test_ignored_rows_are_never_read(batch):
    features, labels = batch
    kept = torch.arange(len(labels), device=labels.device) % 4 != 1
    loss, gradient = outcome(features.where(kept[:, None], torch.nan), labels.where(kept, -100))
    assert_identical((loss, gradient[kept]), outcome(features[kept], labels[kept]))
    assert not gradient[~kept].any()


@pytest.mark.parametrize("flaw", [torch.nan, torch.inf, -torch.inf])
@pytest.mark.parametrize(
    "options", [{}, {"channels": None}, {"class_channels": torch.zeros(3, 1, dtype=torch.int64)}]
)
def test_a_flaw_in_any_channel_gives_nan(batch, options, flaw):
    features, labels = batch
    features[7, 23] = flaw
    loss, gradient = outcome(features, labels, **options)
    assert loss.isnan()
    assert gradient.isnan().all()


def test_overflow_gives_nan_and_not_a_wrong_number(batch):
    assert outcome(batch[0] * 1e30, batch[1], temperature=1)[0].isnan()
    assert outcome(batch[0].double() * 1e200, batch[1])[0].isnan()


@pytest.mark.parametrize("min_distance", [0, 1e-3])
def test_equal_rows_have_zero_gradient(batch, min_distance):
    loss, gradient = outcome(torch.ones_like(batch[0]), batch[1], min_distance=min_distance)
    assert loss.isfinite()
    assert not gradient.any()


def test_more_channels_than_there_are_means_all(batch):
    assert_identical(outcome(*batch, channels=2**40), outcome(*batch, channels=None))


def test_the_order_of_rows_does_not_matter(device):
    features, labels = random_batch([7, 12, 3], 30, device)
    order = torch.randperm(22)
    loss, gradient = outcome(features, labels)
    assert_near(outcome(features[order], labels[order]), (loss, gradient[order]))


ROWS, LABELS = torch.zeros(4, 3), torch.tensor([0, 0, 1, 1])


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"labels": torch.eye(4).long()}, ValueError, r"labels .*not one-hot.* \[4, 4\]"),
        ({"labels": LABELS.float()}, TypeError, "labels must be integers.*float32"),
        ({"labels": LABELS[:3]}, ValueError, "labels .* 4 rows .* got 3"),
        ({"features": ROWS[0]}, ValueError, r"features must have shape .* \[3\]"),
        ({"features": ROWS[..., None]}, ValueError, r"\[4, 3, 1\]; pool or flatten"),
        ({"features": ROWS[:, :0]}, ValueError, "at least one channel"),
        ({"features": ROWS.long()}, TypeError, "features must be floating point.*int64"),
        ({"features": ROWS.cfloat()}, TypeError, "features must be floating point.*complex64"),
        ({"sub_batch_size": 3}, ValueError, "sub_batch_size must divide the 4 rows.* 3"),
        ({"sub_batch_size": 0}, ValueError, "sub_batch_size must be at least 1, but got 0"),
        ({"class_channels": LABELS}, ValueError, r"class_channels .*\[classes, k\].* \[4\]"),
        ({"class_channels": ROWS}, TypeError, "class_channels must be integers"),
        ({"class_channels": ROWS[:, :0].long()}, ValueError, "at least one channel"),
    ],
)
def test_bad_tensors_are_named(arguments, error, message, device):
    arguments = {"features": ROWS, "labels": LABELS} | arguments
    with pytest.raises(error, match=message):
        separation_loss(**arguments | {"features": arguments["features"].to(device)})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sub_batch_size": 4}, "sub_batch_size=4 rows, but row 2 has label 1 in a run of label 0"),
        ({"class_channels": torch.tensor([[0]])}, "the 1 rows of class_channels, but got label 1"),
        ({"class_channels": torch.tensor([[0], [3]])}, "the 3 channels .* row 1 holds 3"),
        ({"class_channels": torch.tensor([[-1], [0]])}, "the 3 channels .* row 0 holds -1"),
    ],
)
def test_bad_contents_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        separation_loss(ROWS, LABELS, **arguments)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("mass", 0, r"in \(0, 1\], but got 0"),
        ("mass", 1.5, "got 1.5"),
        ("mass", torch.nan, "got nan"),
        ("temperature", 0, "positive"),
        ("birth_targets", (0, 1), r"positive unless balance is off, but got \(0, 1\)"),
        ("birth_targets", 0.1, "2 numbers, but got 0.1"),
        ("term_weights", (1, 1), r"3 numbers, but got \(1, 1\)"),
        ("margin", torch.inf, "finite"),
        ("min_distance", -1, "not be negative"),
        ("channels", 0, "at least 1, but got 0"),
        ("reduction", "none", "'mean' or 'sum', but got 'none'"),
    ],
)
def test_bad_options_are_named_and_change_nothing(name, value, message):
    module = TopoSeparationLoss()
    for attempt in (
        lambda: separation_loss(ROWS, LABELS, **{name: value}),
        lambda: TopoSeparationLoss(**{name: value}),
        lambda: setattr(module, name, value),
    ):
        with pytest.raises(ValueError, match=f"{name} must .*{message}"):
            attempt()
    assert_identical(module(ROWS, LABELS), separation_loss(ROWS, LABELS))


def test_per_pixel_features_are_refused_with_advice(device):
    pixels = torch.zeros(1, 8, device=device).expand(10**6, -1)
    with pytest.raises(ValueError, match=r"at most 16384 rows, but got 1000000;.* pool"):
        separation_loss(pixels, torch.zeros(10**6, dtype=torch.int64))


def test_too_much_work_is_refused_with_advice():
    with pytest.raises(ValueError, match=r"too much work.*keep fewer rows"):
        separation_loss(torch.zeros(16000, 2), torch.arange(16000).clamp_min(8000))
