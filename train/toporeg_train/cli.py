"""The `toporeg` command."""

import argparse
import sys
from pathlib import Path


def picture_path(text: str) -> Path:
    """Refuses now what would otherwise fail only after the training."""
    path = Path(text)
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"the folder {path.parent} does not exist")
    if path.suffix.lower() not in (".png", ".pdf", ".svg") or path.is_dir():
        raise argparse.ArgumentTypeError(f"{path} must be a .png, .pdf or .svg file")
    return path


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, but got {text}")
    return int(text)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="toporeg", description="Topological regularisers.")
    commands = parser.add_subparsers(dest="command", required=True)
    demo = commands.add_parser(
        "demo",
        help="train on 50 small digits, with and without the separation loss",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    demo.add_argument("--splits", type=count, default=6, help="training sets to draw")
    demo.add_argument("--steps", type=count, default=600, help="of each training")
    demo.add_argument("--picture", type=picture_path, default="toporeg-demo.png", help="to write")
    options = parser.parse_args(arguments)

    try:
        from toporeg_train.demo import run
    except ModuleNotFoundError as missing:
        sys.exit(f"toporeg demo needs {missing.name}; install the extra: pip install '.[train]'")
    try:
        run(options.splits, options.steps, options.picture)
    except OSError as error:
        sys.exit(f"toporeg demo: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
