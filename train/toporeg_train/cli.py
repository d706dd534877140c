"""The `toporeg` command. Each subcommand's module is imported only once its arguments are good."""

import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path

from toporeg_train.errors import InputError
from toporeg_train.methods import METHODS, OPTION_RANGES, SUITE_CANDIDATES

PRESETS = ("mnist-250", "svhn-250", "cifar10-500", "cifar10-1k")
TASKS = ("mnist", "wrong-labels", "long-tail", "embeddings", "table", "fashion", "fine-tuning")
RUNS = "toporeg-runs"
CLASSIFIERS = ("k-NN", "Logistic", "SVM", "Elastica", "Volume", "KLR-L1", "KLR-L2", "Topological")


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


def whole(text: str) -> int:
    if not 0 <= int(text) < 2**32:
        raise ArgumentTypeError(f"must be from 0 to {2**32 - 1}, but got {text}")
    return int(text)


def share(text: str) -> float:
    if not 0 <= float(text) < 0.5:
        raise ArgumentTypeError(f"must be at least 0 and under 0.5, but got {text}")
    return float(text)


def threshold(text: str) -> str:
    return text if text in ("mean", "median") else str(float(text))


def character(text: str) -> str:
    if len(text := "\t" if text in ("tab", r"\t") else text) != 1:
        raise ArgumentTypeError(f"must be one character, or tab, but got {text!r}")
    return text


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


def add_root(add: Callable[..., object]) -> None:
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "toporeg/data")
    add("--root", type=Path, default=cache, help="torchvision's folder (~/.cache/toporeg/data)")


def add_choice(parser: ArgumentParser, kind: str, names: Sequence[str]) -> None:
    parser.add_argument(
        f"--{kind}s",
        nargs="+",
        choices=names,
        default=names,
        metavar=kind.upper(),
        help=f"of {', '.join(names)} (all)",
    )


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
    add_root(add)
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


def add_suite(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add_choice(parser, "task", TASKS)
    add_choice(parser, "method", list(SUITE_CANDIDATES))
    add("--splits", type=count, default=5, help="training sets to draw (5)")
    add("--out", type=Path, default=f"{RUNS}/suite", help=f"for results ({RUNS}/suite)")
    add_root(add)
    add("--cifar10", type=Path, metavar="FILE", help="an .npz of it, instead of torchvision's")
    add("--jobs", type=count, help="trainings at a time (one for each core)")


def add_cloud(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--components", type=int, nargs="+", choices=[2, 4, 9], default=[2, 4, 9], help="(all)"
    )
    parser.add_argument("--steps", type=count, default=2500, help="(2500)")
    parser.add_argument("--seed", type=int, default=0, help="(0)")
    add_picture(parser, "cloud")


def add_bounds(parser: ArgumentParser) -> None:
    add_picture(parser, "bounds")


def add_boundary(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="+", help="moons, blobs, a suite (synthetic or uci), or CSV or Excel files")
    add_choice(parser, "method", CLASSIFIERS)
    add("--label-noise", type=share, default=0, help="share of training labels to change (0)")
    add("--seed", type=whole, default=0, help="of the generated data, the folds and the noise (0)")
    add("--root", type=Path, default=Path(), help="holds the files of uci (.)")
    add("--jobs", type=count, help="folds at a time (one for each core)")
    add_picture(parser, "boundary")

    add = parser.add_argument_group(
        "your table", "Columns go by name, or by number from 1."
    ).add_argument
    add("--label", help="the column of classes (one called label, class, target or outcome)")
    add("--ignore", nargs="+", action="extend", default=[], metavar="COLUMN", help="no features")
    add("--threshold", type=threshold, help="cuts a numeric label: at a number, mean or median")
    add("--header", action=BooleanOptionalAction, help="the first row holds names (as it looks)")
    add("--skip", type=whole, default=0, help="rows above the table (0)")
    add("--sheet", help="of a workbook (the first)")
    add("--separator", type=character, help="between cells (as it looks)")
    add("--decimal", choices=[".", ","], metavar="MARK", help="point or comma (as it looks)")


COMMANDS = {
    "demo": (add_demo, "Train on 50 small digits, with and without the separation loss."),
    "train": (add_train, "Train image classifiers, on the separation paper's data or your own."),
    "table": (add_table, "Print and plot the errors of finished runs beside the published ones."),
    "suite": (add_suite, "Compare the separation loss with its rivals on seven small tasks."),
    "cloud": (add_cloud, "Separate Gaussian mixtures with the loss alone, and draw them."),
    "bounds": (add_bounds, "Draw the separation paper's bounds on a class's mass."),
    "boundary": (add_boundary, "Cross-validate the boundary loss and its rivals on a table."),
}


def make_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="toporeg", description="Topological regularisers.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (add_arguments, summary) in COMMANDS.items():
        add_arguments(commands.add_parser(name, help=summary, description=summary))
    return parser


def main(words: list[str] | None = None) -> None:
    arguments = make_parser().parse_args(words)
    title = f"toporeg {arguments.command}"
    try:
        import_module(f"toporeg_train.{arguments.command}").main(arguments)
    except ModuleNotFoundError as missing:
        sys.exit(f"{title} needs {missing.name}; install the extra: pip install '.[train]'")
    except (InputError, OSError) as error:
        sys.exit(f"{title}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
