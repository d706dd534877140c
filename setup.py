"""Runs the CMake build against the PyTorch that is already installed."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent


def find_torch() -> dict[str, str] | None:
    """The user's PyTorch, which -E sees past pip's build isolation, or else the build's own."""
    for flags in (["-E"], []):
        probe = [sys.executable, *flags, str(ROOT / "python/toporeg/_torch_build.py")]
        result = subprocess.run(probe, capture_output=True, text=True, check=False)
        if result.returncode == 0:
            return dict(json.loads(result.stdout))
    return None


TORCH = find_torch()


class CMakeBuild(build_ext):
    def run(self) -> None:
        if TORCH is None:
            raise RuntimeError("toporeg is built against PyTorch, but `import torch` fails")
        package = Path(self.get_ext_fullpath("toporeg._C")).resolve().parent
        build = ROOT / "build/editable" if self.inplace else Path(self.build_temp)
        configure = [
            *("-S", ROOT, "-B", build, "-G", "Ninja", "--fresh"),
            "-DTOPOREG_PYTHON=ON",
            f"-DPython_EXECUTABLE={sys.executable}",
            f"-DCMAKE_PREFIX_PATH={TORCH['folder']};{sys.prefix}",
            *shlex.split(os.environ.get("CMAKE_ARGS", "")),
        ]
        for arguments in configure, ["--build", build], ["--install", build, "--prefix", package]:
            subprocess.run(["cmake", *map(str, arguments)], check=True)
        (package / "built_for.txt").write_text(TORCH["build"])


# A binary works with one minor version of PyTorch.
requirement = f"torch=={TORCH['minor']}.*" if TORCH else "torch>=2.11"
setup(
    ext_modules=[Extension("toporeg._C", sources=[])],
    cmdclass={"build_ext": CMakeBuild},
    setup_requires=[] if TORCH else [requirement],
    install_requires=[requirement],
)
