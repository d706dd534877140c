"""Which build of PyTorch this is. setup.py runs this file to learn what it builds against."""

import json
from pathlib import Path

import torch

MINOR = ".".join(torch.__version__.split(".")[:2])
BUILD = f"{MINOR} for CUDA {torch.version.cuda.split('.')[0]}" if torch.version.cuda else MINOR


def require(built_for: str) -> None:
    """Loading a binary made for another PyTorch would crash, or fail on a mangled symbol."""
    if built_for != BUILD:
        raise ImportError(
            f"toporeg was built against PyTorch {built_for}, but PyTorch {BUILD} is installed. "
            "Rebuild it from its source folder: "
            "pip install --force-reinstall --no-deps --no-cache-dir ."
        )


if __name__ == "__main__":
    print(json.dumps({"minor": MINOR, "build": BUILD, "folder": str(Path(torch.__file__).parent)}))
