import re
from pathlib import Path

import pytest

from support import run_python, torchrun

STACKS = Path(__file__).parents[2] / "examples/stacks"


@pytest.mark.parametrize("name", sorted(x.stem for x in STACKS.glob("*.py") if x.stem != "task"))
def test_each_stack_learns(name):
    path = STACKS / f"{name}.py"
    result = (
        torchrun(2, path)
        if name == "data_parallel"
        else run_python(path, HF_HUB_OFFLINE="1", OMP_NUM_THREADS="1")
    )
    errors = re.findall(r"test error (\S+)%", result.stdout)
    assert len(errors) == 1, result.stderr
    assert float(errors[0]) < 60  # Chance is 90.
