"""Deals the trainings out to the cores, and prints the table."""

import time
from argparse import Namespace
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from filelock import FileLock, Timeout
from joblib import Parallel, delayed
from scipy import stats
from tabulate import tabulate
from tqdm import tqdm

from toporeg_train.data import Array, Examples
from toporeg_train.errors import InputError
from toporeg_train.methods import METHODS
from toporeg_train.objectives import OBJECTIVES
from toporeg_train.run import describe_machine
from toporeg_train.suite.fit import error, fit
from toporeg_train.suite.sources import Places, read_source, source_digest
from toporeg_train.suite.tasks import TASKS, Task
from toporeg_train.suite.trials import Ledger, Score, Trial

BASELINE = "vanilla"


def main(arguments: Namespace) -> None:
    if arguments.splits < 2:
        raise InputError(f"an interval needs at least 2 splits, but got {arguments.splits}")
    methods = list(dict.fromkeys([BASELINE, *arguments.methods]))
    arguments.out.mkdir(parents=True, exist_ok=True)
    errors = {name: _errors_on(name, methods, arguments) for name in dict.fromkeys(arguments.tasks)}
    print(
        f"Test error in % over {arguments.splits} splits, and each method's change of it with a"
        " paired 95% interval:\n"
    )
    print(table(errors, methods))


def table(errors: Mapping[str, Array], methods: Sequence[str]) -> str:
    """Each task's `errors` are [method, split], with the baseline first."""
    rows = {TASKS[name].title: each for name, each in errors.items()}
    if len(rows) > 1:
        rows["Average"] = np.mean(list(errors.values()), 0)
    cells = [
        [title, f"{each[0].mean():.2f}", *map(_interval, each[1:] - each[0])]
        for title, each in rows.items()
    ]
    header = ["Task", "Cross-entropy", *(METHODS[method].title for method in methods[1:])]
    return tabulate(cells, header, "github", disable_numparse=True)


def _interval(changes: Array) -> str:
    return (
        f"{changes.mean():+.2f} ± {stats.t.ppf(0.975, len(changes) - 1) * stats.sem(changes):.2f}"
    )


def _errors_on(name: str, methods: Sequence[str], arguments: Namespace) -> Array:
    task, path = TASKS[name], arguments.out / f"{name}.json"
    try:
        with FileLock(path.with_suffix(".lock"), blocking=False):
            ledger = Ledger(path, task.tuning_splits)
            _complete(task, [t for x in methods for t in ledger.tuning(x)], ledger, arguments)
            tests = [ledger.tests(method, arguments.splits) for method in methods]
            _complete(task, [trial for each in tests for trial in each], ledger, arguments)
    except Timeout as timeout:
        raise InputError(f"another process is working on {path}") from timeout
    return np.array([ledger.errors(each) for each in tests])


def _complete(task: Task, trials: Sequence[Trial], ledger: Ledger, arguments: Namespace) -> None:
    missing, places = ledger.missing(trials), Places(arguments.root, arguments.cifar10)
    if missing or arguments.cifar10:
        ledger.require_data(source_digest(task.source, places))
    if not missing:
        return
    data = read_source(task.source, places)

    def job(trial: Trial) -> object:
        training, validation = task.split(data, trial.split)
        held_out = data.test if trial.tested else validation
        return delayed(_score)(task, trial, training, held_out, len(data.classes))

    workers = Parallel(arguments.jobs or -1, return_as="generator_unordered", max_nbytes=None)
    scores = workers(map(job, missing))
    for score in tqdm(scores, task.title, len(missing), leave=False, disable=None):
        ledger.add(score)


def _score(task: Task, trial: Trial, training: Examples, held_out: Examples, classes: int) -> Score:
    """On one split, all methods start from the same weights and see the same batches."""
    start = time.perf_counter()
    torch.set_num_threads(1)
    torch.manual_seed(trial.split)
    network = task.network(training.images, classes)
    fit(task, network, training, OBJECTIVES[trial.method](trial.options, network.head))
    return Score(
        trial=trial,
        error=error(network, held_out),
        seconds=round(time.perf_counter() - start, 1),
        machine=describe_machine(torch.device("cpu"), 1),
    )
