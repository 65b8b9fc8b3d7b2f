"""Random cells and files: the right numbers or a clean message, never a misreading or a crash."""

import csv
import io

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from condbias.table import TableError, read_table
from condbias.table.cells import parse_result, why_unreadable

finite = st.floats(allow_nan=False, allow_infinity=False)
fragments = st.sampled_from(
    [
        *"0123456789.,' <>=+-±eE−≥²%\"\n\t;\0\x1b",
        "000",
        "+/-",
        "..",
        "to",
        "BP",
        "nan",
        "inf",
        "1e308",
        "٣",
        "_",
    ]
)
cells = st.lists(fragments, max_size=8).map("".join) | st.text(max_size=8)
headers = st.lists(st.sampled_from(["age", "error", "lab", "U", "k", "id", "", "Censored", "x"]), max_size=4)


def outcome(data, **options):
    """The table, checked for what every table promises; or None after a clean message."""
    try:
        table = read_table(io.BytesIO(data), **options)
    except TableError as error:
        message = str(error)
    else:
        exact = np.isfinite(table.value)
        assert_array_equal(exact, ~(np.isfinite(table.lower) | np.isfinite(table.upper)))
        assert not np.isinf([table.value, table.lower, table.upper]).any()
        assert not (table.lower >= table.upper).any()
        assert table.error is None or (table.error[exact] > 0).all()
        assert repr(table).replace("\n", "").isprintable()
        return table
    assert message.replace("\n", "").isprintable()
    return None


def as_csv(rows, delimiter=","):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    return text.getvalue()


@given(cells)
def test_any_cell_gives_numbers_or_a_cause(cell):
    parts = parse_result(cell)
    if parts is None:
        assert ";" in why_unreadable(cell)
    for number in filter(None, parts or ()):
        data = as_csv([["lab", "value"], ["A", number]]).encode()
        if not any(outcome(data, decimal=mark) for mark in ".,"):
            assert "e" in number.lower()  # Only an exponent can make it too large.


@given(st.lists(finite, min_size=1, max_size=5))
def test_floats_in_a_plain_csv_keep_every_bit(numbers):
    table = outcome(as_csv([["lab", "value"], *(["A", number] for number in numbers)]).encode())
    assert table.value.tolist() == numbers


@given(
    rows=st.lists(
        st.tuples(st.sampled_from(["", ">", "< "]), st.integers(-(10**8), 10**8)), min_size=1, max_size=6
    ),
    decimals=st.integers(0, 4),
    marks=st.sampled_from([".", ".,", ". ", ".'", ",", ",.", ",\u00a0"]),
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_any_locale_reads_right_when_its_mark_is_given_or_shown(rows, decimals, marks, delimiter, encoding):
    local = str.maketrans({".": marks[0], ",": marks[1:]})
    numbers = [whole / 10**decimals for _, whole in rows]
    written = [
        sign + f"{number:,.{decimals}f}".translate(local)
        for (sign, _), number in zip(rows, numbers, strict=True)
    ]
    data = as_csv([["lab", "value", "±"], *(["é", cell, f"0{marks[0]}5"] for cell in written)], delimiter)
    given_mark = outcome(data.encode(encoding), decimal=marks[0])
    # A number far off its column may be queried when the mark is not given.
    for table in given_mark, outcome(data.encode(encoding)) or given_mark:
        columns = {"": table.value, ">": table.lower, "< ": table.upper}
        assert [columns[sign][row] for row, (sign, _) in enumerate(rows)] == numbers


@given(headers, st.lists(st.lists(cells, max_size=4), max_size=5), st.sampled_from(",;\t"), st.booleans())
def test_any_cells_give_a_table_or_a_message(header, rows, delimiter, quoted):
    rows = [["value", *header], *rows]
    text = as_csv(rows, delimiter) if quoted else "\n".join(map(delimiter.join, rows))
    outcome(text.encode())


@given(st.sampled_from([b"", b"age,error\n", b"\xff\xfe"]), st.binary())
def test_any_bytes_give_a_table_or_a_message(start, rest):
    outcome(start + rest)
