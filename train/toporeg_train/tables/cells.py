"""The cells of a CSV or Excel file, as text."""

import csv
import datetime
import io
import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from python_calamine import CalamineWorkbook

from toporeg_train.errors import InputError, reading

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAX_MEGABYTES = 100
SEPARATORS = ["\t", ";", ",", "|", " "]  # The first wins where several fit.


class Row(NamedTuple):
    place: str  # For messages.
    cells: list[str]


class Sheet(NamedTuple):
    name: str
    rows: list[Row]  # None is blank, and all are as long.
    separator: str  # Empty in a workbook.


def read_sheet(path: Path, sheet: str | None, separator: str | None, skip: int) -> Sheet:
    if path.stat().st_size > MAX_MEGABYTES * 1e6:
        raise InputError(f"{path} is over {MAX_MEGABYTES} MB; give a sample of its rows")
    if path.suffix.lower() in WORKBOOKS:
        name, lines = _read_workbook(path, sheet)
        separator, lines = "", lines[skip:]
    else:
        name = str(path)
        separator, lines = _read_text(path, separator, skip)
    cleaned = (Row(f"{name}, row {number}", list(map(_text, cells))) for number, cells in lines)
    rows = [row for row in cleaned if any(row.cells)]
    if len(rows) < 2:
        raise InputError(f"{name} has no rows of data" + "; choose a --sheet" * (not separator))
    return Sheet(name, _as_long(rows), separator)


def _read_workbook(path: Path, sheet: str | None) -> tuple[str, list[tuple[int, list[object]]]]:
    with reading(path), CalamineWorkbook.from_path(path) as book:
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"{path} has no sheet {sheet!r}, but {', '.join(book.sheet_names)}")
        chosen = book.get_sheet_by_name(sheet or book.sheet_names[0], load_merged_cells=False)
        name = f"{path}, sheet {chosen.name!r}" if len(book.sheet_names) > 1 else str(path)
        return name, list(enumerate(map(list, chosen.to_python(skip_empty_area=False)), 1))


def _read_text(
    path: Path, separator: str | None, skip: int
) -> tuple[str, list[tuple[int, list[object]]]]:
    with reading(path, "Save it as CSV UTF-8"):
        lines = path.read_text("utf-8-sig").split("\n")[skip:]
    if not any(map(str.strip, lines)):
        raise InputError(f"{path} is empty")
    with reading(path, "Name the --separator, or --skip any lines above the table"):
        sniffer = csv.Sniffer()
        sniffer.preferred = SEPARATORS
        # Given quotes, it would take whatever stands beside them for the separator.
        sample = re.sub(r'"[^"]*"|["\']', "x", "\n".join(filter(str.strip, lines[:50])))
        separator = separator or sniffer.sniff(sample, "".join(SEPARATORS)).delimiter
        text = io.StringIO("\n".join(line.strip(" ") for line in lines))
        reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
        return separator, [(skip + reader.line_num, list(cells)) for cells in reader]


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else repr(cell)
    text = cell.isoformat() if isinstance(cell, datetime.date) else str(cell)
    return unicodedata.normalize("NFKC", text).strip()


def _as_long(rows: list[Row]) -> list[Row]:
    """Separators at the end of a line mean nothing, but a row must reach the last column in use."""
    width = max(max(i for i, cell in enumerate(row.cells) if cell) for row in rows) + 1
    for row in rows:
        if len(row.cells) < width:
            longest = max(rows, key=lambda other: len(other.cells))
            raise InputError(
                f"{row.place} has {len(row.cells)} cells, but {longest.place} has"
                f" {len(longest.cells)}; mend it, --skip any lines above the table or a short"
                " header, or name the --separator"
            )
    return [Row(row.place, row.cells[:width]) for row in rows]
