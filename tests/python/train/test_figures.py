import pytest
from matplotlib.image import imread

from support import assert_near
from toporeg_train import cloud
from toporeg_train.cli import main


@pytest.mark.parametrize("components", [2, 4, 9])
def test_each_mixture_ends_at_the_fixed_point_of_the_loss(components):
    before = cloud.mixture(components, seed=0)
    diagram = cloud.separated(before, steps=2500).diagram()
    assert_near(diagram.births, 1 - 0.541 * cloud.FIRST, 0.003)
    merge, next_death = diagram.deaths[diagram.finite].topk(2).values
    assert 6.1 < merge < 6.25
    assert next_death < 1.5


@pytest.mark.parametrize("words", ["bounds", "cloud --components 4 --steps 20"])
def test_the_commands_draw(words, tmp_path):
    main([*words.split(), "--picture", str(tmp_path / "picture.png")])
    assert imread(tmp_path / "picture.png").std() > 0
