"""From files to features and labels."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from toporeg_train.data import Array
from toporeg_train.errors import InputError
from toporeg_train.tables import columns
from toporeg_train.tables.cells import Row, Sheet, read_sheet
from toporeg_train.tables.columns import Column

MAX_ROWS, MAX_FEATURES, MAX_CLASSES = 20_000, 5000, 50
LEAST_PER_CLASS = 6  # One for each outer fold.
LABEL_NAMES = {"class", "label", "target", "outcome"}


@dataclass(frozen=True)
class Layout:
    """Columns go by their name, or by their number from 1."""

    label: str | None = None
    ignore: Sequence[str] = ()
    threshold: str | None = None  # Cuts a numeric label in two: a number, "mean" or "median".
    header: bool | None = None
    sheet: str | None = None
    separator: str | None = None
    decimal: str | None = None
    skip: int = 0


@dataclass(frozen=True)
class Table:
    features: Array  # NaN where a number is missing; categories are one-hot.
    labels: Array
    classes: list[str]
    names: list[str]  # Of the features' columns.
    notes: list[str] = field(default_factory=list)


def read_table(paths: Sequence[Path], layout: Layout) -> Table:
    """Several files are parts of one table."""
    sheets = [read_sheet(path, layout.sheet, layout.separator, layout.skip) for path in paths]
    if (count := sum(len(sheet.rows) for sheet in sheets)) > MAX_ROWS + len(sheets):
        raise InputError(f"there are {count:,} rows, and the limit is {MAX_ROWS:,}; give a sample")
    names, rows = _join(sheets, layout.header)
    label = _find(layout.label, names, sheets[0].name)
    ignored = {_find(name, names, sheets[0].name) for name in layout.ignore}

    notes = []
    labelled = [row for row in rows if row.cells[label] not in columns.MISSING]
    if not labelled:
        raise InputError(f"{sheets[0].name} has no values in the label's column, {names[label]!r}")
    if len(labelled) < len(rows):
        spellings = sorted({row.cells[label] for row in rows} & columns.MISSING)
        notes.append(
            f"Left out {len(rows) - len(labelled)} of {len(rows)} rows, whose label is"
            f" {' or '.join(map(repr, spellings))}."
        )
    places, cells = zip(*labelled, strict=True)
    named = zip(names, zip(*cells, strict=True), strict=True)
    used = {i: Column(*x, places) for i, x in enumerate(named) if i == label or i not in ignored}
    point = layout.decimal or columns.decimal_point(used.values(), sheets[0].separator)
    labels, classes = _labels(used.pop(label), point, layout.threshold)

    blocks, feature_names = [], []
    readings: dict[str, list[str]] = {}
    for column in used.values():
        block, reading = columns.features(column, point)
        readings.setdefault(reading, []).append(column.name)
        if block is None:
            continue
        blocks.append(block)
        feature_names += [column.name] * block.shape[1]
        if len(feature_names) > MAX_FEATURES:
            raise column.fault(
                column.cells[0], f"brings the features past {MAX_FEATURES:,}; --ignore some"
            )
    notes += [f"{_listed(some)}: {reading}." for reading, some in readings.items()]
    if not any(np.nanmax(x, initial=-math.inf) > np.nanmin(x, initial=math.inf) for x in blocks):
        raise InputError(" ".join([f"{sheets[0].name} has no feature that varies.", *notes]))
    return Table(np.hstack(blocks), labels, classes, feature_names, notes)


def _join(sheets: Sequence[Sheet], header: bool | None) -> tuple[list[str], list[Row]]:
    first, rows = None, []
    for sheet in sheets:
        has_header = _has_header(sheet) if header is None else header
        names = [
            (cell or columns.UNNAMED.format(number)) if has_header else str(number)
            for number, cell in enumerate(sheet.rows[0].cells, 1)
        ]
        first = first or names
        if names != first:
            raise InputError(f"{sheet.name} has other columns than {sheets[0].name}")
        rows += sheet.rows[has_header:]
    return first or [], rows


def _has_header(sheet: Sheet) -> bool:
    """Each column votes by whether its first cell is like the others."""
    top = sheet.rows[0].cells
    # As pandas names columns, perhaps but for a first one and the label.
    if len(top) > 4 and top[1:-1] in ([str(i + k) for i in range(len(top) - 2)] for k in (0, 1)):
        return True
    if top == [str(i) for i in range(len(top))] and len(top) > 2:
        raise InputError(
            f"{sheet.rows[0].place} may number the columns; say --header or --no-header"
        )
    like: list[str] = []
    unlike: list[str] = []
    for first, *below in zip(*(row.cells for row in sheet.rows[:1000]), strict=True):
        counts = Counter(cell for cell in below if cell not in columns.MISSING)
        if first.lower() in columns.NO_NUMBER or not counts:
            continue
        if 3 * sum(map(columns.is_number, counts)) >= 2 * len(counts):
            (like if columns.is_number(first) or first in counts else unlike).append(first)
        elif first in counts:
            like.append(first)
        elif 2 * len(counts) <= counts.total():
            unlike.append(first)
    if like and unlike:
        raise InputError(
            f"{sheet.rows[0].place} may be a header, as {unlike[0]!r} suggests, or data, as"
            f" {like[0]!r} does; say --header or --no-header"
        )
    return not like


def _find(wanted: str | None, names: Sequence[str], source: str) -> int:
    accepted = LABEL_NAMES if wanted is None else {wanted.strip().casefold()}
    found = [i for i, name in enumerate(names) if name == wanted]
    found = found or [i for i, name in enumerate(names) if name.casefold() in accepted]
    if len(found) == 1:
        return found[0]
    if not found and wanted and wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    problem = (
        "needs a --label" if wanted is None else f"has {len(found) or 'no'} columns {wanted!r}"
    )
    raise InputError(
        f"{source} {problem}; give the name or number of one of {_listed(names)}."
        " If those are not the columns, --skip any lines above the table or choose a --sheet"
    )


def _listed(names: Sequence[str]) -> str:
    shown = [repr(name) for name in names]
    return ", ".join(shown if len(shown) <= 24 else [*shown[:12], "…", *shown[-12:]])


def _labels(column: Column, point: str, threshold: str | None) -> tuple[Array, list[str]]:
    if threshold is not None:
        column = column._replace(cells=_sides(column, point, threshold))
    elif all(parsed := [columns.parse_number(cell, point) for cell in column.cells]):
        spelt = dict(zip(reversed(parsed), reversed(column.cells), strict=True))  # 1.0 is 1.
        column = column._replace(cells=[spelt[value] for value in parsed])
    if (distinct := len(set(column.cells))) > MAX_CLASSES:
        raise InputError(
            f"the label {column.name!r} has {distinct} values, and the limit is {MAX_CLASSES}"
            " classes; choose another --label, or cut a quantity in two with --threshold"
        )
    labels, classes = columns.categories(column)
    if pair := columns.alike(classes):
        raise column.fault(
            pair[1], f"and {pair[0]!r} look like one class; spell them alike, or more apart"
        )
    if len(classes) < 2:
        raise column.fault(classes[0], "is the only class")
    for name, size in zip(classes, np.bincount(labels), strict=True):
        if size < LEAST_PER_CLASS:
            raise column.fault(
                name,
                f"is the class of only {size} of the rows, and needs {LEAST_PER_CLASS}; remove or"
                " merge it, or --skip it if it is above the table",
            )
    return labels, classes


def _sides(column: Column, point: str, threshold: str) -> list[str]:
    values = columns.numbers(column, point)
    if values is None or np.isnan(values).any():
        row = 0 if values is None else int(np.isnan(values).argmax())
        raise column.fault(column.cells[row], "is not a number, which --threshold needs")
    named = {"mean": np.mean(values), "median": np.median(values)}
    cut = named[threshold] if threshold in named else float(threshold)
    return [f"over {cut:g}" if value > cut else f"up to {cut:g}" for value in values]
