import numpy as np
import pytest
import torch
from scipy import ndimage
from scipy.linalg import sqrtm
from sklearn.datasets import make_blobs, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.estimator_checks import parametrize_with_checks

from support import run_python
from toporeg import TopoBoundaryLoss
from toporeg.estimators import TopoKernelClassifier


@parametrize_with_checks([TopoKernelClassifier(resolution=40)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("classes", [2, 3])
def test_without_the_penalty_it_is_logistic_regression_in_the_kernels_space(classes):
    rows, labels = make_blobs(90, 4, centers=classes, cluster_std=6, random_state=0)
    model = TopoKernelClassifier(width=0.7, alpha=0.3, weight=0).fit(rows, labels)
    features = sqrtm(rbf_kernel(rows, gamma=1 / (2 * 0.7**2 * rows.var(0).sum()))).real
    reference = LogisticRegression(C=1 / 0.3, tol=1e-10).fit(features, labels)
    assert model.predict_proba(rows) == pytest.approx(reference.predict_proba(features), abs=2e-3)


def noisy_moons():
    rows, labels = make_moons(400, noise=0.3, random_state=1)
    return rows, labels ^ (np.arange(400) % 5 == 0)


def test_islands_vanish_and_the_main_boundary_stays():
    rows, labels = noisy_moons()
    plane = TopoBoundaryLoss(torch.tensor(rows), resolution=100).vertices.numpy()
    free, held = (
        TopoKernelClassifier(width=0.25, alpha=0.2, weight=weight, resolution=100).fit(rows, labels)
        for weight in (0, 1e5)
    )

    def regions(model):
        """With the doubt that is left at a pinch, where the squared penalty no longer pulls."""
        shares = model.predict_proba(plane).T.reshape(2, 100, 100)
        parts = (ndimage.label(side > 0.498, np.ones((3, 3)))[0] for side in shares)
        return sum(len(set(part[side > 0.502])) for part, side in zip(parts, shares, strict=True))

    assert regions(free) >= 5
    assert regions(held) == 2
    fresh = make_moons(2000, noise=0.3, random_state=2)
    assert np.mean(free.predict(fresh[0]) == held.predict(fresh[0])) > 0.9
    assert held.score(*fresh) > free.score(*fresh)


@pytest.mark.parametrize(("features", "classes"), [(1, 2), (2, 3), (4, 2), (4, 3)])
def test_the_weight_lowers_the_boundary_loss_of_the_probabilities(features, classes):
    rows, labels = make_blobs(150, features, centers=classes, cluster_std=9, random_state=0)
    topo = TopoBoundaryLoss(torch.tensor(rows), resolution=40, keep=classes - 1)

    def loss(weight):
        model = TopoKernelClassifier(width=0.25, alpha=0.01, weight=weight, resolution=40)
        return topo(lambda x: torch.tensor(model.fit(rows, labels).predict_proba(x.numpy())))

    assert loss(1000) < loss(0) / 20


def test_units_and_gradient_modes_change_nothing():
    rows, labels = noisy_moons()
    model = TopoKernelClassifier(max_centres=20, resolution=30)
    wanted = model.fit(rows, labels).predict_proba(rows)
    assert len(model.centres_) == 20
    with torch.inference_mode():
        moved = 1e6 * rows + 1e9
        assert model.fit(moved, labels).predict_proba(moved) == pytest.approx(wanted, abs=1e-6)


@pytest.mark.parametrize(
    "options",
    [{"alpha": 0}, {"width": np.nan}, {"weight": -1}, {"keep": 0}, {"max_iter": 1.5}],
    ids=str,
)
def test_bad_options_are_named(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        TopoKernelClassifier(**options).fit(*noisy_moons())


def test_stopping_short_is_said():
    with pytest.warns(ConvergenceWarning, match="after 2 steps"):
        TopoKernelClassifier(max_iter=2, resolution=30).fit(*noisy_moons())


def test_a_missing_extra_is_named():
    result = run_python(
        "-c", "import sys; sys.modules['sklearn'] = None; import toporeg.estimators"
    )
    assert "pip install '.[sklearn]'" in result.stderr
