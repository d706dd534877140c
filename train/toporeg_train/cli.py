"""The `toporeg` command. Each subcommand's module is imported only once its arguments are good."""

import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from importlib import import_module
from pathlib import Path

from toporeg_train.errors import InputError
from toporeg_train.methods import METHODS, OPTION_RANGES

PRESETS = ("mnist-250", "svhn-250", "cifar10-500", "cifar10-1k")
RUNS = "toporeg-runs"


def picture_path(text: str) -> Path:
    """Refuses now what would otherwise fail only after the work."""
    path = Path(text)
    if not path.parent.is_dir():
        raise ArgumentTypeError(f"the folder {path.parent} does not exist")
    if path.suffix.lower() not in (".png", ".pdf", ".svg") or path.is_dir():
        raise ArgumentTypeError(f"{path} must be a .png, .pdf or .svg file")
    return path


def count(text: str) -> int:
    if int(text) < 1:
        raise ArgumentTypeError(f"must be at least 1, but got {text}")
    return int(text)


def side(text: str) -> int:
    if not 16 <= int(text) <= 512:
        raise ArgumentTypeError(f"must be from 16 to 512, but got {text}")
    return int(text)


def option(text: str) -> tuple[str, list[float]]:
    name, _, listed = text.partition("=")
    if name not in OPTION_RANGES or not listed:
        raise ArgumentTypeError(f"must be one of {', '.join(OPTION_RANGES)}, then = and values")
    expected, allows = OPTION_RANGES[name]
    values = [float(value) for value in listed.split(",")]
    if not all(map(allows, values)):
        raise ArgumentTypeError(f"{name} must be {expected}, but got {listed}")
    return name, values


def add_picture(parser: ArgumentParser, name: str) -> None:
    default = f"toporeg-{name}.png"
    parser.add_argument("--picture", type=picture_path, default=default, help=f"({default})")


def add_demo(parser: ArgumentParser) -> None:
    parser.add_argument("--splits", type=count, default=6, help="training sets to draw (6)")
    parser.add_argument("--steps", type=count, default=600, help="of each training (600)")
    add_picture(parser, "demo")


def add_train(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", help=f"{', '.join(PRESETS)}, an .npz file or a folder of images")
    add(
        "--methods",
        nargs="+",
        choices=[*METHODS, "all"],
        metavar="METHOD",
        help=f"of {', '.join(METHODS)}, or all"
        " (vanilla one-line; with a preset, sub-batches separation)",
    )
    add(
        "--set",
        type=option,
        action="append",
        default=[],
        metavar="OPTION=VALUES",
        help="runs the methods that have the option with each value, as in weight=0.01,0.1",
    )
    add("--splits", type=count, default=1, help="training sets to draw (1)")
    add("--validate", action="store_true", help="leave the test set alone, to choose settings")
    add("--out", type=Path, default=RUNS, help=f"for results and checkpoints ({RUNS})")

    add = parser.add_argument_group("data").add_argument
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "toporeg/data")
    add("--root", type=Path, default=cache, help="torchvision's folder (~/.cache/toporeg/data)")
    add("--side", type=side, help="scales your images to this many pixels each way")

    add = parser.add_argument_group("protocol", "Each overrides the preset.").add_argument
    add("--preset", choices=PRESETS, help="the paper's settings for that set, on your data")
    add("--network", choices=["small", "cnn13"], help="(small)")
    add("--width", type=float, help="scales the hidden layers (1)")
    add("--train-size", type=count, help="images to train on (all but a tenth)")
    add("--epochs", type=count, help="of a step for every 8 images (about 9,600 steps)")
    add("--learning-rate", type=float, help="(0.1)")
    add("--weight-decay", type=float, help="(0.001)")
    add("--head-weight-decay", type=float, help="of the last layer (0.001)")
    add("--padding", type=int, help="crops at random, up to this many pixels off centre (0)")
    add("--flip", action=BooleanOptionalAction, help="mirrors half the images (no)")

    add = parser.add_argument_group("machine").add_argument
    add("--device", choices=["cpu", "cuda"], help="(every GPU, or else the CPU)")
    add("--jobs", type=count, help="runs at a time (one for each GPU or core)")


def add_table(parser: ArgumentParser) -> None:
    parser.add_argument("folders", type=Path, nargs="*", default=[Path(RUNS)], help=f"({RUNS})")
    parser.add_argument("--validate", action="store_true", help="show the runs of --validate")
    add_picture(parser, "table")


def add_cloud(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--components", type=int, nargs="+", choices=[2, 4, 9], default=[2, 4, 9], help="(all)"
    )
    parser.add_argument("--steps", type=count, default=2500, help="(2500)")
    parser.add_argument("--seed", type=int, default=0, help="(0)")
    add_picture(parser, "cloud")


def add_bounds(parser: ArgumentParser) -> None:
    add_picture(parser, "bounds")


COMMANDS = {
    "demo": (add_demo, "Train on 50 small digits, with and without the separation loss."),
    "train": (add_train, "Train image classifiers, on the separation paper's data or your own."),
    "table": (add_table, "Print and plot the errors of finished runs beside the published ones."),
    "cloud": (add_cloud, "Separate Gaussian mixtures with the loss alone, and draw them."),
    "bounds": (add_bounds, "Draw the separation paper's bounds on a class's mass."),
}


def main(words: list[str] | None = None) -> None:
    parser = ArgumentParser(prog="toporeg", description="Topological regularisers.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (add_arguments, summary) in COMMANDS.items():
        add_arguments(commands.add_parser(name, help=summary, description=summary))
    arguments = parser.parse_args(words)

    title = f"toporeg {arguments.command}"
    try:
        import_module(f"toporeg_train.{arguments.command}").main(arguments)
    except ModuleNotFoundError as missing:
        sys.exit(f"{title} needs {missing.name}; install the extra: pip install '.[train]'")
    except (InputError, OSError) as error:
        sys.exit(f"{title}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
