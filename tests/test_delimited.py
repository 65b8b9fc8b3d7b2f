"""The compiled splitter and its columns, against Python's csv module and string methods."""

import csv
import io
import random
import unicodedata

import numpy as np
import pytest

from condbias._kernels.column import line_labels
from condbias._kernels.delimited import Delimited

PIECES = [
    *'aaB1  ,,,;\t"""\n\n\r\x0b\0#',
    "\r\n",
    '","',
    "é",
    "e\u0301",
    "\u00a0",
    "long enough for two words",
]


def by_csv(text, delimiter):
    """The rows that are not blank, with their lines, up to the first fault; and the line of that fault."""
    lines = list(io.StringIO(text, newline=None))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = {}
    while (start := reader.line_num) < len(lines):
        try:
            cells = next(reader)
        except csv.Error:
            return rows, start + 1
        ends = lines[start], lines[reader.line_num - 1]
        if reader.line_num > start + 1 and all(0 < end.count(delimiter) == len(cells) - 1 for end in ends):
            return rows, start + 1
        if "".join(cells).strip():
            rows[start + 1] = cells
    return rows, 0


def column_of(cells):
    csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL).writerows(["x", cell] for cell in cells)
    return Delimited(text.getvalue().encode()).body(",", 1, ["", ""], {1}, 2, None)[1][1]


@pytest.mark.parametrize("delimiter", ",;\t")
def test_random_text_splits_as_by_csv(delimiter):
    draw = random.Random(delimiter)
    for _ in range(3000):
        text = "".join(draw.choices(PIECES, k=draw.randrange(25)))
        expected, fault = by_csv(text, delimiter)
        delimited = Delimited(text.encode())
        assert delimited.line_breaks == io.StringIO(text, newline=None).read().count("\n")
        assert delimited.count(delimiter) == text.count(delimiter)

        lines, rows, found = delimited.head(delimiter, 100)
        assert found == fault, repr(text)
        assert {line: row for line, row in zip(lines, rows, strict=True) if not 0 < fault <= line} == expected

        lines, columns, found = delimited.body(
            delimiter, 1, ["a", "B", ""], {0, 2}, 3, lambda line, cells: "".join(cells).strip()
        )
        assert (lines.tolist(), found) == (list(expected), fault), repr(text)
        for number, column in columns.items():
            cells = [[*row, "", ""][number] for row in expected.values()]
            assert list(map(column.cell, range(len(cells)))) == cells
            assert column.texts() == [unicodedata.normalize("NFC", cell.strip()) for cell in cells]


@pytest.mark.parametrize("row", ["id,age", " id\t, age", "\t,\u00a0", "# note", "1;2", "1,2,3", "1,2,,"])
def test_only_irregular_rows_are_asked_about(row):
    asked = []
    text = Delimited(f"title\nid,age\nid1,5\n,6\n\n,,\n{row}\nb,7,\n".encode())
    lines, _, _ = text.body(",", 3, ["id", "age"], (), 3, lambda line, cells: asked.append(line))
    assert (lines.tolist(), asked) == ([3, 4, 8], [7])


def test_a_stray_pair_of_quotation_marks_cannot_swallow_a_long_file():
    assert Delimited(b'a\n"' + b"1\n" * 100_000 + b'"\n').head(",", 5)[2] == 2


def test_counts_run_past_a_byte():
    text = Delimited(b"\n" * 1000 + b"," * 999)
    assert (text.line_breaks, text.count(",")) == (1000, 999)


def test_a_column_keeps_to_its_rows():
    column = column_of(["a", "b", "c"]).where(np.array([True, False, True]))
    assert column.texts() == ["a", "c"]
    for row in -1, 2:
        with pytest.raises(IndexError):
            column.cell(row)


def test_line_labels():
    lines = np.array([0, 7, 10, 2_000_000, 2**63 - 1])[::-1]
    assert line_labels(lines) == [f"line {line}" for line in lines]


def test_words_are_found_in_any_case():
    draw, words = random.Random(0), ("mean", "sum", "summary", "a value")
    for _ in range(1000):
        cells = ["".join(draw.choices(["me", "AN", "Su", "m", "a ", "value", "é"], k=3)) for _ in range(2)]
        expected = any(word in cell.lower() for word in words for cell in cells)
        assert column_of(cells).mentions(tuple(map(str.encode, words))) == expected


def spelling(cell):
    return " ".join(cell.casefold().split()).rstrip(".")


def test_slips_are_found_among_few_cells_and_many():
    draw = random.Random(0)
    for _ in range(2000):
        cells = ["".join(draw.choices("aAb .ßsÉé\t", k=draw.randint(1, 4))) for _ in range(6)]
        distinct = set(map(str.strip, cells))
        expected = "" in distinct or len(set(map(spelling, distinct))) < len(distinct)
        assert column_of(cells).may_hold_slips(spelling) == expected, cells
    many = [f"OxA-{number}" for number in range(10_000)] * 2
    assert not column_of(many).may_hold_slips(spelling)
    assert column_of([*many, "oxa-17"]).may_hold_slips(spelling)
