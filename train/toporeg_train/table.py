"""`toporeg table`: finished runs, by experiment and method, beside the published errors."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import mean, stdev
from textwrap import fill
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from tabulate import tabulate

from toporeg_train.errors import InputError
from toporeg_train.methods import METHODS
from toporeg_train.paper import PUBLISHED_ERRORS
from toporeg_train.settings import PRESETS, Protocol, describe_options
from toporeg_train.store import Result, read_result


class Experiment(NamedTuple):
    """Runs that can be compared with each other."""

    data: str
    data_digest: str
    protocol: Protocol

    @property
    def preset(self) -> str | None:
        """Only the paper's data under the paper's protocol may stand beside its figures."""
        alike = (
            name
            for name, preset in PRESETS.items()
            if preset.data == self.data and preset.protocol == self.protocol
        )
        return next(alike, None)

    def title(self) -> str:
        protocol = self.protocol
        changes = protocol.model_dump(exclude_defaults=True, exclude={"train_size", "epochs"})
        details = "".join(f", {name}={value}" for name, value in changes.items())
        return self.preset or (
            f"{self.data}, {protocol.train_size:,} images, {protocol.epochs:,} epochs{details}"
        )


class Row(NamedTuple):
    method: str
    options: str
    errors: list[float]
    diverged: int
    published: tuple[float, float] | None

    @property
    def deviation(self) -> float:
        return stdev(self.errors) if len(self.errors) > 1 else 0

    def cells(self) -> list[str]:
        error = f"{mean(self.errors):.2f}" if self.errors else "" if self.diverged else "not run"
        spread = f" ± {self.deviation:.2f}" if len(self.errors) > 1 else ""
        runs = f"{len(self.errors)}" + (f", and {self.diverged} diverged" if self.diverged else "")
        published = "{} ± {}".format(*self.published) if self.published else ""
        return [self.method, self.options, error + spread, runs, published]


def main(arguments: Namespace) -> None:
    kind = "validation" if arguments.validate else "test"
    by_experiment = defaultdict(list)
    for result in read_results(arguments.folders, kind):
        run = result.run
        by_experiment[Experiment(run.data, run.data_digest, run.protocol)].append(result)

    titles = [experiment.title() for experiment in by_experiment]
    tables = {}
    for title, (experiment, results) in zip(titles, by_experiment.items(), strict=True):
        height, width, _ = results[0].image_shape
        version = f" (data {experiment.data_digest[:6]}, {height} x {width})" * (
            titles.count(title) > 1
        )
        tables[title + version] = rows(results, None if arguments.validate else experiment.preset)
    tables = dict(sorted(tables.items(), key=lambda item: (item[0] not in PRESETS, item[0])))

    for title, table in tables.items():
        print(f"{title}\n\n{as_text(table, kind)}\n")
    missing = [preset for preset in PRESETS if preset not in titles]
    if not arguments.validate and 0 < len(missing) < len(PRESETS):
        print(f"Not run: {', '.join(missing)}")
    draw(tables, kind).savefig(arguments.picture, dpi=110)
    print(f"The plot is in {arguments.picture}")


def read_results(folders: Sequence[Path], kind: str) -> Iterable[Result]:
    """A run that was copied to two of the folders counts once."""
    results: dict[str, Result] = {}
    for folder in folders:
        if not (paths := sorted(folder.glob(f"{kind}/[!.]*.json"))):
            raise InputError(f"{folder / kind} holds no results of `toporeg train`")
        results |= {result.run.digest(): result for result in map(read_result, paths)}
    return results.values()


def rows(results: Sequence[Result], preset: str | None) -> list[Row]:
    published = PUBLISHED_ERRORS[preset] if preset else {}
    groups: dict[str, dict[str, list[float | None]]] = {method: {} for method in METHODS}
    for result in sorted(results, key=lambda result: sorted(result.run.options.items())):
        variants = groups.setdefault(result.run.method, {})
        error = result.validation_error if result.test_error is None else result.test_error
        variants.setdefault(describe_options(result.run.options), []).append(error)
    for method in published:
        groups[method] = groups[method] or {"": []}
    return [
        Row(
            METHODS[method].title if method in METHODS else method,
            options,
            [error for error in errors if error is not None],
            errors.count(None),
            published.get(method),
        )
        for method, variants in groups.items()
        for options, errors in variants.items()
    ]


def as_text(table: Sequence[Row], kind: str) -> str:
    header = ["Method", "Options", f"{kind.capitalize()} error, %", "Runs", "Published"]
    columns = len(header) - (not any(row.published for row in table))
    cells = [row.cells()[:columns] for row in table]
    return tabulate(cells, header[:columns], tablefmt="github", disable_numparse=True)


def draw(tables: dict[str, list[Row]], kind: str) -> Figure:
    heights = [len(table) + 3 for table in tables.values()]
    figure = Figure(figsize=(9, 0.34 * sum(heights)), layout="constrained")
    panels = figure.subplots(len(tables), height_ratios=heights, squeeze=False)[:, 0]
    for axes, (title, table) in zip(panels, tables.items(), strict=True):
        draw_rows(axes, table)
        axes.set_title(fill(title, 70), parse_math=False, fontsize=10)
        axes.set_xlabel(f"{kind} error, %")
    return figure


def draw_rows(axes: Axes, table: Sequence[Row]) -> None:
    for place, row in enumerate(table):
        if row.errors:
            axes.plot(
                row.errors, [place] * len(row.errors), ".", color="C0", alpha=0.4, label="a run"
            )
            axes.errorbar(
                mean(row.errors), place, xerr=row.deviation, fmt="oC0", label="mean ± deviation"
            )
        if row.published:
            axes.errorbar(
                row.published[0],
                place + 0.3,
                xerr=row.published[1],
                fmt="dC1",
                markersize=4,
                label="published",
            )
    methods = [row.method for row in table]
    names = [
        f"{row.method}, {row.options}" if methods.count(row.method) > 1 else row.method
        for row in table
    ]
    axes.set_yticks(range(len(table)), names, parse_math=False)
    axes.set_ylim(len(table) - 0.3, -0.7)
    axes.grid(axis="x", alpha=0.3)
    handles, labels = axes.get_legend_handles_labels()
    once = dict(zip(labels, handles, strict=True))
    axes.legend(once.values(), once.keys(), fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
