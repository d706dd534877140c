import pytest
import torch

from peers import formulas
from support import assert_near
from toporeg import separation_weights


def clouds(device, *counts):
    return [torch.randn(n, 5, dtype=torch.float64).to(device).requires_grad_() for n in counts]


def test_whole_neighbours_agree_with_gudhi():
    from gudhi.point_cloud.dtm import DistanceToMeasure

    queries, near, far = (part.detach() for part in clouds("cpu", 50, 20, 40))
    to_near, to_far = (
        torch.from_numpy(DistanceToMeasure(len(x) // 4).fit(x.numpy()).transform(queries.numpy()))
        for x in (near, far)
    )
    found = separation_weights(queries, near, far, 0.25, 0.3)
    assert_near(found, ((to_near - to_far) / 0.3).exp().log1p())


@pytest.mark.parametrize("mass", [0.01, 0.13, 0.77, 1])
def test_values_and_gradients_follow_the_formula(mass, device):
    near, far = clouds(device, 300, 11)
    both = torch.cat([near, far])
    to_near, to_far = (formulas.dtm(formulas.exact_distances(both, x), mass) for x in (near, far))
    results = separation_weights(both, near, far, mass, 2), formulas.births_from(to_near, to_far, 2)
    assert_near(*results)
    slopes = torch.randn_like(to_near)
    assert_near(*(torch.autograd.grad(x, (near, far), slopes, retain_graph=True) for x in results))


def test_a_flawed_sample_gives_nan(device):
    queries, near, far = (part.detach() for part in clouds(device, 3, 9, 9))
    far[8, 0] = torch.inf
    assert separation_weights(queries, near, far, 0.2, 1).isnan().all()


def test_bad_input_is_named():
    queries, near, far = clouds("cpu", 3, 4, 0)
    with pytest.raises(ValueError, match=r"far must have at least one row.* \[0, 5\]"):
        separation_weights(queries, near, far, 0.2, 1)
    with pytest.raises(ValueError, match=r"near must have the 5 channels.* \[4, 2\]"):
        separation_weights(queries, near[:, :2], near, 0.2, 1)
    with pytest.raises(ValueError, match="mass must be in"):
        separation_weights(queries, near, near, 2, 1)
