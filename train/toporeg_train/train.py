"""`toporeg train`: from its arguments to a list of runs, and their errors as they finish."""

from argparse import Namespace
from itertools import product
from pathlib import Path
from textwrap import shorten

import torch
from pydantic import ValidationError
from tqdm import tqdm

from toporeg_train.batches import SUB_BATCHES
from toporeg_train.data import Data
from toporeg_train.errors import InputError
from toporeg_train.methods import METHODS
from toporeg_train.settings import PRESETS, Preset, Protocol, Run, describe_options
from toporeg_train.sources.folder import SKIPPED, read_folder
from toporeg_train.sources.npz import read_npz
from toporeg_train.store import first_fault
from toporeg_train.sweep import Outcome, Sweep

PAPERS_STEPS = 9_610
PAPERS_METHODS = "sub-batches", "separation"
USUAL_METHODS = "vanilla", "one-line"
VALIDATION_SHARE = 0.1


def main(arguments: Namespace) -> None:
    if arguments.device == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda was asked for, but PyTorch finds no GPU")
    preset = PRESETS.get(arguments.preset or arguments.data)
    data = read_data(arguments)
    try:
        protocol = choose_protocol(arguments, data, preset)
        runs = [
            Run(
                data=data.name,
                data_digest=data.digest,
                protocol=protocol,
                method=method,
                options=options,
                split=split,
            )
            for split in range(arguments.splits)
            for method, options in variants(arguments, preset)
        ]
    except ValidationError as error:
        raise InputError(first_fault(error)) from error

    spare = len(data.pool.labels) - protocol.train_size
    if arguments.validate and not spare and data.validation is None:
        raise InputError("--validate needs images to spare: lower --train-size")
    tqdm.write(introduce(data, protocol, len(runs)))
    sweep = Sweep(data, arguments.out, tested=not arguments.validate)
    for outcome in sweep.outcomes(runs, arguments.device, arguments.jobs):
        tqdm.write(describe(outcome))
    tqdm.write(f"For the table: toporeg table {arguments.out}" + " --validate" * arguments.validate)


def read_data(arguments: Namespace) -> Data:
    if arguments.data in PRESETS:
        if arguments.side is not None:
            raise InputError(f"--side is for your own images, not for {arguments.data}")
        from toporeg_train.sources.published import read_published  # Takes seconds to import.

        return read_published(PRESETS[arguments.data].data, arguments.root)
    path = Path(arguments.data)
    if not path.exists():
        raise InputError(f"{path} is no file, no folder and none of {', '.join(PRESETS)}")
    out = arguments.out.resolve()
    if out.is_relative_to(path.resolve()) and not out.name.startswith(SKIPPED):
        raise InputError(f"--out {arguments.out} is in {path}, and would be read as a class")
    return (read_folder if path.is_dir() else read_npz)(path, arguments.side)


def choose_protocol(arguments: Namespace, data: Data, preset: Preset | None) -> Protocol:
    """Without a preset: nearly all the images, for about as many steps as the paper's MNIST."""
    given = {name: getattr(arguments, name) for name in Protocol.model_fields}
    chosen = preset.protocol.model_dump() if preset else {}
    chosen |= {name: value for name, value in given.items() if value is not None}
    available = len(data.pool.labels)
    spare = 0 if data.validation else int(VALIDATION_SHARE * available)
    size = chosen.setdefault("train_size", available - spare)
    least = max(SUB_BATCHES, len(data.classes))
    if not least <= size <= available:
        raise InputError(
            f"cannot train on {size} images: it takes at least {least}, and {data.name} has"
            f" {available} outside its test set (see --train-size)"
        )
    chosen.setdefault("epochs", max(1, round(PAPERS_STEPS / (size // SUB_BATCHES))))
    return Protocol(**chosen)


def variants(arguments: Namespace, preset: Preset | None) -> list[tuple[str, dict[str, float]]]:
    """Each method with every combination of the values given for its options."""
    given: dict[str, list[float]] = {}
    for name, values in arguments.set:
        given[name] = list(dict.fromkeys(given.get(name, []) + values))
    named = arguments.methods or (PAPERS_METHODS if preset else USUAL_METHODS)
    methods = list(METHODS) if "all" in named else dict.fromkeys(named)
    known = {name for method in methods for name in METHODS[method].options}
    if unknown := given.keys() - known:
        raise InputError(
            f"--set {min(unknown)}: the options of these methods are"
            f" {', '.join(sorted(known)) or 'none'}"
        )
    found = []
    for method in methods:
        defaults = METHODS[method].options | (preset.options.get(method, {}) if preset else {})
        grid = product(*(given.get(name, [value]) for name, value in defaults.items()))
        found += [(method, dict(zip(defaults, values, strict=True))) for values in grid]
    return found


def introduce(data: Data, protocol: Protocol, runs: int) -> str:
    """Shows how the data was understood."""
    classes = shorten(", ".join(data.classes), 70, placeholder=" ...")
    shape = " x ".join(map(str, data.test.images.shape[1:]))
    return (
        f"{data.name}: images of {shape} in {len(data.classes)} classes ({classes})\n"
        f"Runs: {runs}, each of {protocol.epochs:,} epochs on {protocol.train_size:,} images."
        f" Test images: {len(data.test.labels):,}{', held out' * data.holds_out_test}."
    )


def describe(outcome: Outcome) -> str:
    run, result = outcome
    title = f"{run.method} {describe_options(run.options)}".strip()
    if result is None:
        news = "is being run by another process"
    elif result.diverged:
        news = "diverged; lower its weight or --learning-rate"
    else:
        errors = {"validation": result.validation_error, "test": result.test_error}
        news = ", ".join(f"{on} error {e:.2f}%" for on, e in errors.items() if e is not None)
    return f"{title}, split {run.split}: {news}"
