"""Chooses the problems, deals their folds out to the cores, and prints the errors."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from tabulate import tabulate
from tqdm import tqdm

from toporeg_train.boundary import picture, problems
from toporeg_train.boundary.folds import INNER, OUTER, Trial, folds_of, try_method
from toporeg_train.boundary.problems import Problem
from toporeg_train.data import Array
from toporeg_train.errors import InputError
from toporeg_train.tables.read import Layout, read_table

Mistakes = Mapping[str, Array]  # Each method's, for every row of a problem.


def main(arguments: Namespace) -> None:
    chosen, methods = choose_problems(arguments), list(dict.fromkeys(arguments.methods))
    mistakes = []
    for problem in chosen:
        print(describe(problem), flush=True)
        trials = cross_validate(problem, methods, arguments.seed, arguments.jobs)
        mistakes.append({x: np.concatenate([t.wrong for t in trials[x]]) for x in methods})
        if len(chosen) > 1:  # So that nothing is lost if a long run is stopped.
            print(
                "  " + ", ".join(f"{x} {mistakes[-1][x].mean():.2%}" for x in methods), flush=True
            )
    print(f"\nError in %, over {OUTER} folds, each with settings chosen on {INNER} inner ones:\n")
    print(one_table(mistakes[0]) if len(chosen) == 1 else suite_table(chosen, mistakes))

    if len(chosen) == 1 and problem.table.features.shape[1] == 2:
        first = next(folds_of(problem, arguments.seed))
        models = {method: trials[method][0].model for method in methods}
        picture.draw(models, first, problem.table).savefig(arguments.picture, dpi=110)
        print(f"\nThe boundaries are in {arguments.picture}")


def choose_problems(arguments: Namespace) -> list[Problem]:
    name, noise, seed = " ".join(arguments.data), arguments.label_noise, arguments.seed
    given = {field.name: getattr(arguments, field.name) for field in fields(Layout)}
    if name not in ("synthetic", "uci", "moons", "blobs"):
        return [Problem(name, read_table(list(map(Path, arguments.data)), Layout(**given)), noise)]
    for option, value in given.items():
        if value not in (getattr(Layout, option), []):
            raise InputError(f"--{option} is for your own table, and not for {name}")
    if name in ("moons", "blobs"):
        table = problems.moons(1000, seed) if name == "moons" else problems.blobs(500, seed)
        return [Problem(name, table, noise)]
    if noise:
        raise InputError(f"{name} has its own label noise; leave --label-noise out")
    return list(problems.synthetic(seed) if name == "synthetic" else problems.uci(arguments.root))


def describe(problem: Problem) -> str:
    table = problem.table
    sizes = zip(table.classes, np.bincount(table.labels), strict=True)
    classes = ", ".join(f"{name!r} {size}" for name, size in sizes)
    summary = f"{len(table.labels)} rows, {len(table.names)} features; classes {classes}."
    return "\n  ".join([f"{problem.title}: {summary}", *table.notes])


def cross_validate(
    problem: Problem, methods: Sequence[str], seed: int, jobs: int | None
) -> dict[str, list[Trial]]:
    tasks = (
        delayed(try_method)(x, fold, seed) for fold in folds_of(problem, seed) for x in methods
    )
    finished = Parallel(jobs or -1, return_as="generator")(tasks)
    trials = list(tqdm(finished, total=OUTER * len(methods), leave=False, disable=None))
    return {method: trials[i :: len(methods)] for i, method in enumerate(methods)}


def one_table(mistakes: Mistakes) -> str:
    best = min(mistakes.values(), key=np.mean)
    rows = []
    for method, wrong in mistakes.items():
        excess = 100 * (wrong.astype(float) - best)
        margin = f"{excess.mean():.2f} ± {excess.std(ddof=1) / len(excess) ** 0.5:.2f}"
        rows.append([method, f"{100 * wrong.mean():.2f}", "" if wrong is best else margin])
    header = ["Method", "Error", "Above the best, ± standard error"]
    return tabulate(rows, header, "github", disable_numparse=True)


def suite_table(suite: Sequence[Problem], mistakes: Sequence[Mistakes]) -> str:
    """With the published errors in brackets."""
    methods = list(mistakes[0])
    measured = np.array([[100 * wrong.mean() for wrong in each.values()] for each in mistakes])
    published = np.array([problem.published for problem in suite])
    rows = []
    for title, ours, theirs in [
        *zip((problem.title for problem in suite), measured, published, strict=True),
        ("Average", measured.mean(0), published.mean(0)),
    ]:
        brackets = {
            x: f" ({y:.2f})" for x, y in zip(problems.PUBLISHED_COLUMNS, theirs, strict=True)
        }
        cells = (f"**{x:.2f}**" if np.isclose(x, ours.min()) else f"{x:.2f}" for x in ours)
        rows.append(
            [title, *(x + brackets.get(y, "") for x, y in zip(cells, methods, strict=True))]
        )
    return tabulate(rows, ["Measured (published)", *methods], "github", disable_numparse=True)
