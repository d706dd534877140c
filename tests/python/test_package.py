import pytest
import torch

from support import run_python
from toporeg import _torch_build


def test_another_pytorch_is_refused_with_the_cure():
    with pytest.raises(ImportError, match=rf"PyTorch 1\.0, but PyTorch {_torch_build.MINOR}.*pip"):
        _torch_build.require("1.0")


def test_importing_checks_the_version():
    result = run_python("-c", "import torch; torch.__version__ = '9.9.0'; import toporeg")
    assert "but PyTorch 9.9" in result.stderr


def test_the_library_needs_none_of_the_extras():
    extras = "{'gudhi', 'matplotlib', 'scipy', 'sklearn', 'toporeg_train'}"
    result = run_python("-c", f"import sys, toporeg; print({extras} & set(sys.modules))")
    assert result.stdout.strip() == "set()"


def test_every_private_op_has_a_kernel_for_every_device():
    names = [
        name for name in torch._C._dispatch_get_all_op_names() if name.startswith("toporeg::_")
    ]
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    on_cpu = [name for name in names if has_kernel(name, "CPU")]
    assert on_cpu
    assert all(has_kernel(name, key) for name in on_cpu for key in ("CUDA", "Meta"))
