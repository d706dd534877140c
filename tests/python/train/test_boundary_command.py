import numpy as np
import pytest
import torch
from sklearn.datasets import make_blobs

from toporeg._kernel_model import KernelModel, as_logits, gaussians
from toporeg_train import cli
from toporeg_train.boundary import command, folds, problems, rivals
from toporeg_train.boundary.contenders import contender


@pytest.mark.parametrize("classes", [2, 3])
def test_the_geometric_penalties_agree_with_autograd(classes):
    points = torch.randn(12, 3, dtype=torch.float64)
    model = KernelModel(points, torch.arange(12) % classes, 100)
    weights, intercepts = model.coefficients(30 * torch.randn_like(model.origin))

    def scores(x):
        return (-(x - model.centres).square().sum(1) / 2).exp() @ weights + intercepts

    def shares(x):
        return as_logits(scores(x)[None])[0].softmax(0)

    def normals(x):
        slopes = torch.func.jacrev(scores)(x)
        return slopes / slopes.norm(dim=1, keepdim=True)

    assert torch.allclose(
        scores(points[0]), gaussians(points, model.centres)[0] @ weights + intercepts
    )
    volume = elastica = 0
    for x in points:  # The width is 2, so a unit of spread is half a unit here.
        jacobian = torch.func.jacrev(shares)(x) / 2
        volume += (torch.eye(3) + jacobian.T @ jacobian).det().sqrt() - 1
        curvatures = torch.func.jacrev(normals)(x).diagonal(dim1=1, dim2=2).sum(1) / 2
        own = shares(x)[-len(intercepts) :]
        lengths = own * (1 - own) * torch.func.jacrev(scores)(x).norm(dim=1) / 2
        elastica += ((1 + 5 * curvatures**2) * lengths).sum()

    bent = rivals.Elastica(width=2, weight=1)
    bent.BENDING, bent.FLAT = 5, 0
    assert bent._penalty(model)(weights, intercepts) == pytest.approx(elastica)
    found = rivals.GraphVolume(width=2, weight=1)._penalty(model)(weights, intercepts)
    assert found == pytest.approx(volume)


@pytest.mark.parametrize("method", cli.CLASSIFIERS)
def test_each_method_has_24_settings_and_learns(method):
    rows, labels = make_blobs(210, 3, centers=3, random_state=1)
    model, grids = contender(method, rows)
    assert sum(np.prod([len(values) for values in grid.values()]) for grid in grids) == 24
    model.set_params(**{name: values[len(values) // 2] for name, values in grids[0].items()})
    assert model.fit(rows[:150], labels[:150]).score(rows[150:], labels[150:]) > 0.95


def test_folds_test_each_row_once_and_keep_noise_and_scaling_to_the_training_rows():
    features = np.stack([np.arange(120.0), np.where(np.arange(120) % 7, 1, np.nan)], 1)
    table = problems.Table(features, np.arange(120) // 40, list("abc"), list("xy"))
    clean, noisy = (list(folds.folds_of(problems.Problem("", table, x), 0)) for x in (0, 0.2))
    assert sum(len(fold.test_labels) for fold in noisy) == 120
    for before, after in zip(clean, noisy, strict=True):
        assert np.mean(before.labels != after.labels) == 0.2
        assert np.array_equal(before.test_labels, after.test_labels)
        assert (after.rows.min(), after.rows.max()) == pytest.approx((0, 1))
    assert max(fold.test_rows.max() for fold in noisy) > 1


def test_the_suites_table_stands_beside_the_published_one():
    suite = list(problems.synthetic(0))
    mistakes = [{"KLR-L1": np.arange(10) < 2, "Topological": np.arange(10) < i} for i in range(6)]
    lines = [line.split("|")[1:-1] for line in command.suite_table(suite, mistakes).splitlines()]
    assert [x.strip() for x in lines[2]] == ["Blobs, 500", "20.00", "**0.00** (7.20)"]
    assert [x.strip() for x in lines[-1]] == ["Average", "**20.00**", "25.00 (16.92)"]


def test_a_table_of_two_features_gets_errors_and_a_picture(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("toporeg_train.boundary.picture.WEIGHTS", (0, 10))
    rows, labels = make_blobs(45, centers=3, random_state=1)
    lines = [f"{x};{y};{'abc'[k]}" for (x, y), k in zip(rows, labels, strict=True)]
    (path := tmp_path / "t.csv").write_text("\n".join([r"$\x$;y;Class", *lines]))
    picture = tmp_path / "b.png"
    cli.main(f"boundary {path} --methods k-NN KLR-L2 --jobs 2 --picture {picture}".split())
    printed = capsys.readouterr().out
    assert "45 rows, 2 features" in printed
    assert [line.split()[3] for line in printed.splitlines() if "| K" in line] == ["0.00"]
    assert picture.stat().st_size > 10_000


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("uci --root nowhere", "lacks .*SPECT.train"),
        ("synthetic --label-noise 0.1", "its own label noise"),
        ("moon", "No such file.*moon"),
        ("moons --label 2", "--label is for your own table"),
    ],
)
def test_mistakes_are_named(words, message):
    with pytest.raises(SystemExit, match=message):
        cli.main(["boundary", *words.split()])
