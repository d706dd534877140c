import datetime
import re

import numpy as np
import pytest
from openpyxl import Workbook

from toporeg_train.errors import InputError
from toporeg_train.tables.read import Layout, read_table

HEADER = ["mass", "colour", "count", "Label"]
ROWS = [
    [f"{1200.25 + i * i}", ["red", "bleu é", "?"][i % 3], "" if i == 4 else f"{i % 5}", "+-"[i % 2]]
    for i in range(24)
]
FEATURES = [[1200.25 + i * i, *np.eye(3)[i % 3], np.nan if i == 4 else i % 5] for i in range(24)]


def text_of(rows, separator=","):
    return "".join(separator.join(row) + "\n" for row in rows)


CLEAN = text_of([HEADER, *ROWS])
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.fixture
def read(tmp_path):
    def read(*contents, **layout):
        paths = [tmp_path / f"part{i}.csv" for i in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(paths, Layout(**layout))

    return read


def assert_clean(table):
    np.testing.assert_array_equal(table.features, FEATURES)
    assert (table.labels.tolist(), table.classes) == ([0, 1] * 12, ["+", "-"])


def with_column(name, cell_of):
    return text_of([[*HEADER, name], *([*row, cell_of(i)] for i, row in enumerate(ROWS))], ";")


SAME = {
    "clean": (CLEAN, {}),
    "Windows": ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
    "tabs": (CLEAN.replace(",", "\t"), {}),
    "spaces around": (CLEAN.replace(",", " , "), {}),
    "quotes": (text_of([[f'"{cell}"' for cell in row] for row in [HEADER, *ROWS]]), {}),
    "blank rows and columns": (CLEAN.replace("\n", ",\n \n") + ",,,,\n", {}),
    "decimal commas": (SEMICOLONS.replace(".", ","), {}),
    "thousands": (re.sub(r"1(\d\d\d)\.", r"1.\1,", SEMICOLONS), {}),
    "units": (CLEAN.replace(".25", ".25 kg"), {}),
    "decomposed accents": (CLEAN.replace("é", "e\u0301", 1), {}),
    "words for missing": (CLEAN.replace(",,", ",#DIV/0!,").replace("?", "N/A", 2), {}),
    "no header": (text_of(ROWS), {"label": "4"}),
    "numbered columns": (text_of([["0", "1", "2", "3"], *ROWS]), {"label": "3", "header": True}),
    "a title": ("Results, final\n\n" + CLEAN, {"skip": 2}),
    "row numbers": (with_column("", str), {}),
    "shuffled row numbers": (with_column("n", lambda i: str(i * 7 % 29)), {}),
    "a filtered index": (
        text_of([["", *HEADER], *([str(i * i), *x] for i, x in enumerate(ROWS))]),
        {},
    ),
    "camel-case identifiers": (with_column("PassengerId", lambda i: str(i * i)), {}),
    "square metres": (CLEAN.replace(".25", ".25 m²"), {}),
    "identifiers": (with_column("Patient ID", lambda i: str(i * i)), {}),
    "names": (with_column("name", lambda i: f"x{i}"), {}),
    "ignored": (with_column("day", lambda i: f"1/{i}/2020"), {"ignore": ["DAY"]}),
    "a row with no label": (CLEAN + "1,red,1,\n", {}),
}


@pytest.mark.parametrize(("content", "layout"), SAME.values(), ids=SAME)
def test_forms_of_one_table(read, content, layout):
    assert_clean(read(content, **layout))


def test_parts_are_joined(read):
    assert_clean(read(text_of([HEADER, *ROWS[:9]]), text_of([HEADER, *ROWS[9:]], ";")))
    with pytest.raises(InputError, match=r"part1\.csv has other columns"):
        read(CLEAN, CLEAN.replace("mass", "weight"))


def test_each_columns_reading_is_said(read):
    notes = read(with_column("name", lambda i: f"x{i}") + "1;red;1;?;y\n").notes
    assert notes == [
        "Left out 1 of 25 rows, whose label is '?'.",
        "'mass': numbers.",
        "'colour': 3 categories.",
        "'count': numbers, missing where ''.",
        "'name': left out, as names that mostly occur once.",
    ]
    slip = read(CLEAN.replace("red", "Red.", 1)).notes[1]
    assert slip == "'colour': 4 categories, of which 'Red.' or 'red' may be a slip."


@pytest.mark.parametrize("text", ["rock 'n' roll", '"The ""Old"" Inn, York"'])
def test_quotes_do_not_mislead_about_the_separator(read, text):
    assert_clean(read(CLEAN.replace("red", text)))


def test_sodium_is_a_class_debts_are_numbers_and_repeated_identifiers_are_categories(read):
    assert read(CLEAN.replace("+", "Na")).classes == ["Na", "-"]
    assert read(with_column("debt", lambda i: f"-${i}.50")).features[1, -1] == -1.5
    assert read(with_column("store_id", lambda i: str(i % 3))).names.count("store_id") == 3


def test_a_workbook(tmp_path):
    book = Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Data")
    for row in [[], [None, *HEADER, "day"]]:
        sheet.append(row)
    for i, (mass, *rest) in enumerate(ROWS):
        sheet.append([None, float(mass), *rest, datetime.date(2024, 1, 31 - i % 9)])
    book.save(path := tmp_path / "t.XLSX")
    assert_clean(read_table([path], Layout(sheet="Data", ignore=["6"])))
    assert read_table([path], Layout(sheet="Data")).features[:2, -1].tolist() == [45322, 45321]
    for sheet, message in (None, "no rows of data; choose a --sheet"), ("x", "no sheet 'x', but"):
        with pytest.raises(InputError, match=message):
            read_table([path], Layout(sheet=sheet))


def test_sequences_spaces_and_a_threshold(read):
    lines = [f"{i % 4}.5  {'acgt'[i % 4] * 19}{'AT'[i % 2]}{i:05b}\n" for i in range(24)]
    text = "".join(
        re.sub("[01]{5}$", lambda x: x[0].translate({48: "a", 49: "g"}), x) for x in lines
    )
    table = read(text, label="1", threshold="mean", separator=" ")
    assert table.features.shape == (24, 19 * 4 + 1 + 5)
    assert (table.classes, table.labels[:4].tolist()) == (["up to 2", "over 2"], [0, 0, 1, 1])


def test_a_few_numbers_among_words_are_categories_and_labels_go_by_value(read):
    text = with_column("doors", lambda i: ["2", "3", "4", "5more"][i % 4])
    table = read(text.replace("+", "1.0", 3).replace("+", "1").replace("-", "0"))
    assert table.names.count("doors") == 4
    assert table.labels.tolist() == [0, 1] * 12


REFUSED = {
    "is empty": ("\n", {}),
    "has no rows of data": (text_of([HEADER]), {}),
    "Save it as CSV UTF-8": (CLEAN.encode("cp1252"), {}),
    "needs a --label; .*'mass', 'colour'": (CLEAN.replace("Label", "kind"), {}),
    "has no columns '9'": (CLEAN, {"label": "9"}),
    "has 2 columns 'mass'": (CLEAN.replace("count", "mass"), {"label": "mass"}),
    "row 1 has 1 cells.*--skip": ("Title\n" + CLEAN, {}),
    "row 26 has 5": (CLEAN + "1,5,red,1,+\n", {}),
    "row 3, column 'mass': 'about 3' is not": (CLEAN.replace("1201.25", "about 3"), {}),
    "row 3, column 'mass': 'inf' is not a finite": (CLEAN.replace("1201.25", "inf"), {}),
    "'1e999' is not a finite": (CLEAN.replace("1201.25", "1e999"), {}),
    "'2 lb' is not": (CLEAN.replace("1201.25", "2 lb").replace(".25", " kg"), {}),
    "'1201,25' is not": (SEMICOLONS.replace("1201.", "1201,"), {}),
    "'1,200' may have decimals or thousands": (re.sub(r"1(\d+)\.25", r"1,\1", SEMICOLONS), {}),
    "'1.200' may have decimals": (re.sub(r"1(\d+)\.25", r"1.\1", CLEAN.replace(",", "\t")), {}),
    "'ND' is not .*--ignore": (with_column("x", lambda i: "ND" if i > 10 else f"0.{i + 10}"), {}),
    "'inf' is not": (with_column("x", lambda i: "inf" if i > 20 else f"{i % 3}"), {}),
    "'a.' and 'a' look like one class": (CLEAN.replace("+", "a", 6).replace("+", "a."), {}),
    "may number the columns": (text_of([["0", "1", "2", "3"], *ROWS]), {}),
    "'1/0/2020' looks like a date": (with_column("day", lambda i: f"1/{i}/2020"), {}),
    "say --header or --no-header": (CLEAN.replace("mass", "2020"), {}),
    "row 26, column 'Label': 'x' is the class of only 1": (CLEAN + "1,red,1,x\n", {}),
    "is the only class": (CLEAN.replace("-", "+"), {}),
    "has 60 values.*--threshold": (
        text_of([["x", "label"], *([f"{i}"] * 2 for i in range(60))]),
        {},
    ),
    "which --threshold needs": (CLEAN, {"threshold": "mean"}),
    "has no feature that varies": (CLEAN, {"ignore": ["1", "2", "3"]}),
    "the limit is 20,000": (CLEAN + text_of(ROWS) * 900, {}),
}


@pytest.mark.parametrize("message", REFUSED)
def test_the_cause_is_named(read, message):
    content, layout = REFUSED[message]
    with pytest.raises(InputError, match=message):
        read(content, **layout)
