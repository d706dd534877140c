import io
import math

import pytest
import torch
from matplotlib.figure import Figure

import toporeg
from support import run_python

LINE = torch.tensor([[0.0], [1], [3], [7], [7]], requires_grad=True)
DRAWINGS = [toporeg.plot.diagram, toporeg.plot.barcode]


def rendered(draw, diagram, **options):
    axes = draw(diagram, axes=Figure().subplots(), **options)
    axes.figure.savefig(io.BytesIO(), dpi=20)
    return axes


def test_a_diagram_shows_intervals_of_positive_length_with_infinity_above_them():
    axes = rendered(toporeg.plot.diagram, toporeg.rips_pd0(LINE))
    assert axes.collections[0].get_offsets().tolist() == [[0, 4.5], [0, 1], [0, 2], [0, 4]]
    assert axes.get_ylim()[1] > 4.5


def test_a_barcode_stacks_each_groups_bars_by_length():
    left = LINE[:, 0] < 2
    axes = rendered(toporeg.plot.barcode, toporeg.rips_pd0(LINE), groups={"a": left, "b": ~left})
    ends = [[bar[1].tolist() for bar in bars.get_segments()] for bars in axes.collections]
    assert ends == [[[4.5, 3], [1, 0]], [[2, 1], [4, 2]]]


@pytest.mark.parametrize("draw", DRAWINGS)
def test_names_stay_text(draw):
    names = ["_hidden", r"$\nonsense$"]
    groups = dict.fromkeys(names, torch.ones(5, dtype=torch.bool))
    legend = rendered(draw, toporeg.rips_pd0(LINE), groups=groups).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == names


@pytest.mark.parametrize("draw", DRAWINGS)
@pytest.mark.parametrize("count", [0, 1])
def test_a_diagram_with_no_death_can_be_drawn(draw, count):
    low, high = rendered(draw, toporeg.rips_pd0(LINE[:count])).get_xlim()
    assert low < 0 < high


@pytest.mark.parametrize(
    ("points", "groups", "message"),
    [
        (LINE[None], None, "of one cloud"),
        (LINE * math.nan, None, "NaN"),
        (LINE, {"a": torch.arange(5)}, r"groups\['a'\] must be booleans of the shape \[5\]"),
    ],
)
def test_bad_arguments_are_named(points, groups, message):
    with pytest.raises(ValueError, match=message):
        rendered(toporeg.plot.diagram, toporeg.rips_pd0(points), groups=groups)


def test_a_missing_extra_is_named():
    program = "import sys, toporeg; sys.modules['matplotlib'] = None; toporeg.plot.diagram(None)"
    assert "install the extra: pip install '.[plot]'" in run_python("-c", program).stderr
