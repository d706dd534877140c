"""What a column of text stands for: numbers, dates, categories or sequences."""

import datetime
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from toporeg_train.data import Array
from toporeg_train.errors import InputError

MISSING = {"", "?", "NA", "na", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "NULL", "Null", "null"}
#: In lower case. Among words, some of these name a category.
NO_NUMBER = {word.lower() for word in MISSING} | {"-", ".", "none"}
NO_NUMBER |= {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
UNNAMED = "column {}"  # Under a header that leaves its cell blank.
FEW = 10  # Distinct numbers that may be categories, as in 1, 2, 3, "more".

QUANTITY = re.compile(
    r"(?P<sign>[-−]?)(?P<currency>[$€£¥]?) ?"
    r"(?P<number>[-+−]?[.,]?\d(?:[\d.,' ]*\d)?\.?(?:[eE][-+]?\d+)?)"
    r" ?(?P<unit>[^\d\s]*(?:m[23])?)",
    re.ASCII,
)
NUMBERS = {
    point: re.compile(
        rf"[-+−]?(\d*|[1-9]\d{{0,2}}([{thousands}' ]\d{{3}})+)([{point}]\d*)?([eE].*)?"
    )
    for point, thousands in (".,", ",.")
}
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{3}(\d{3})?)?)?)?")
IDENTIFIER = re.compile(r"(?i:(.*[ _])?id)|.*[a-z]I[Dd]|Unnamed: 0")
OTHER_DATE = re.compile(r"\d{1,4}([-/. ])(\d{1,2}|[A-Z][a-z]{2,8})\1\d{2,4}( .*)?|\d{4}/\d\d?/\d")


class Column(NamedTuple):
    name: str
    cells: Sequence[str]
    places: Sequence[str]

    def fault(self, cell: str, complaint: str) -> InputError:
        place = self.places[self.cells.index(cell)]
        return InputError(f"{place}, column {self.name!r}: {cell!r} {complaint}")


def parse_number(cell: str, point: str) -> tuple[float, str] | None:
    """The value and its unit, if `point` is the decimal mark."""
    if ISO_DATE.fullmatch(cell):
        try:
            since = datetime.datetime.fromisoformat(cell) - datetime.datetime(1899, 12, 30)
        except ValueError:
            return None
        return since / datetime.timedelta(days=1), "date"  # As spreadsheets count.
    quantity = QUANTITY.fullmatch(cell)
    number = quantity["sign"] + quantity["number"] if quantity else ""
    if not quantity or not NUMBERS[point].fullmatch(number):
        return None
    digits = re.sub(rf"[^-+\deE{point}]", "", number.replace("−", "-"))
    return float(digits.replace(point, ".")), quantity["currency"] + quantity["unit"]


def is_number(cell: str) -> bool:
    return any(parse_number(cell, point) for point in ".,")


def decimal_point(columns: Iterable[Column], separator: str) -> str:
    """From the cells that can be read in only one way."""
    evidence: Counter[str] = Counter()
    doubtful = []
    for column in columns:
        for cell in dict.fromkeys(column.cells):
            if "," not in cell and "." not in cell:
                continue
            by_point, by_comma = (parse_number(cell, point) for point in ".,")
            if by_point and by_comma and by_point != by_comma:
                doubtful += [(column, cell)] * ("," in cell or separator in (";", "\t"))
            elif bool(by_point) != bool(by_comma):
                evidence["." if by_point else ","] += 1
    if evidence:
        return evidence.most_common(1)[0][0]
    for column, cell in doubtful[:1]:
        raise column.fault(cell, "may have decimals or thousands; name the --decimal mark")
    return "."


def numbers(column: Column, point: str) -> Array | None:
    """With NaN where one is missing, or None if the column holds something else."""
    counts = Counter(cell for cell in column.cells if cell.lower() not in NO_NUMBER)
    parsed = {cell: parse_number(cell, point) for cell in counts}
    numeric = [cell for cell in counts if parsed[cell] or is_number(cell)]
    most_cells = 2 * sum(counts[cell] for cell in numeric) > counts.total()
    if not most_cells and len(numeric) <= max(FEW, len(counts) / 2):
        return None
    units = Counter(value[1] for value in parsed.values() if value)
    unit = max(units, key=units.__getitem__, default="")
    values = {cell: value[0] for cell, value in parsed.items() if value and value[1] == unit}
    for cell in counts:
        if math.isfinite(values.get(cell, math.nan)):
            continue
        if len(numeric) <= FEW and counts[cell] > 1 and not re.search(r"\d[.,]\d|^-?[Ii]nf", cell):
            return None
        raise column.fault(
            cell,
            "is not a finite number like the others; mend it, empty it, --ignore the column, or"
            " --skip the row if it is above the table",
        )
    return np.array([values.get(cell, math.nan) for cell in column.cells])


def categories(column: Column) -> tuple[Array, list[str]]:
    """Each cell's number, and the names in the order in which they appear. Missing is one more."""
    cells = ["" if cell in MISSING else cell for cell in column.cells]
    counts = Counter(cells)
    codes = {cell: code for code, cell in enumerate(counts)}
    return np.array([codes[cell] for cell in cells]), list(counts)


def alike(names: Iterable[str]) -> tuple[str, str] | None:
    """Two that differ only in case or in a full stop."""
    seen: dict[str, str] = {}
    for name in names:
        if (first := seen.setdefault(name.casefold().rstrip(".") or name, name)) != name:
            return first, name
    return None


def one_hot(codes: Array) -> Array:
    """One column is enough for two categories."""
    count = codes.max() + 1
    return np.asarray(codes[:, None] == np.arange(count <= 2, count), dtype=float)


def features(column: Column, point: str) -> tuple[Array | None, str]:
    """`[rows, any]`, or None if the column is left out, and what to tell the user of it."""
    given = [cell for cell in column.cells if cell not in MISSING]
    if not given:
        return None, "left out, as empty"
    values = numbers(column, point)
    is_identifier = IDENTIFIER.fullmatch(column.name)
    if values is not None and not is_identifier:
        if _numbers_rows(values, column.name):
            return None, "left out, as row numbers"
        gaps = sorted({x for x, gap in zip(column.cells, np.isnan(values), strict=True) if gap})
        return values[:, None], "numbers" + f", missing where {_either(gaps)}" * bool(gaps)
    if 2 * sum(map(bool, map(OTHER_DATE.fullmatch, given))) > len(given):
        raise column.fault(
            given[0], "looks like a date; write it as 2024-01-31, or --ignore the column"
        )
    if 2 * len(set(given)) <= len(column.cells):
        codes, names = categories(column)
        doubt = f", of which {_either(pair)} may be a slip" if (pair := alike(names)) else ""
        return one_hot(codes), f"{len(names)} categories{doubt}"
    if min(map(len, given)) < 20 or not re.fullmatch("[A-Za-z-]+", "".join(given)):
        return None, "left out, as names that mostly occur once"
    length = Counter(map(len, given)).most_common(1)[0][0]
    return _sequences(column, length), f"sequences of {length} letters"


def _numbers_rows(values: Array, name: str) -> bool:
    """If the table was ever sorted by class, a row's number would give the class away."""
    if (np.diff(values) == 1).mean() > 0.9:
        return True
    distinct = (values % 1 == 0).all() and len(np.unique(values)) == len(values)
    return bool(distinct and (name == UNNAMED.format(1) or np.ptp(values) < 2 * len(values)))


def _either(cells: Iterable[str]) -> str:
    return " or ".join(map(repr, cells))


def _sequences(column: Column, length: int) -> Array:
    """Such as DNA: each position is a category."""
    for cell in column.cells:
        if len(cell) != length and cell not in MISSING:
            raise column.fault(
                cell, f"is a sequence, but not of {length} letters as the others are"
            )
    letters = np.array(
        [list(c.lower() if len(c) == length else " " * length) for c in column.cells]
    )
    return np.hstack([one_hot(np.unique(each, return_inverse=True)[1]) for each in letters.T])
