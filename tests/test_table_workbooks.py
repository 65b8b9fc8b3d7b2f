"""Workbooks: the formats, the choice of sheet, typed cells and files built to exhaust memory."""

import datetime
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt
from numpy.testing import assert_array_equal

from condbias.table import TableError, limits, read_table

# A stored 1.234 is certain, whichever mark the typed cells use.
ROWS = [["Round 5"], [], ["lab", "value", "u"], [41, 1.234, 1.5e-7], ["B", "<0,5"], ["C", "2,5±0,1"]]


def saved(book):
    book.save(file := io.BytesIO())
    file.seek(0)
    return file


def xlsx(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(book)


def xls(**sheets):
    book = xlwt.Workbook()
    for name, rows in sheets.items():
        sheet = book.add_sheet(name)
        for i, row in enumerate(rows):
            for j, cell in enumerate(row):
                sheet.write(i, j, cell)
    return saved(book)


def ods(**sheets):
    with pd.ExcelWriter(file := io.BytesIO(), engine="odf") as writer:
        for name, rows in sheets.items():
            frame = pd.DataFrame([dict(enumerate(row)) for row in rows], dtype=object)
            frame.to_excel(writer, sheet_name=name, header=False, index=False)
    file.seek(0)
    return file


@pytest.mark.parametrize("write", [xlsx, xls, ods])
def test_formats(write):
    table = read_table(write(Data=ROWS))
    assert (table.sheet, table.labels.tolist(), table.line.tolist()) == ("Data", ["41", "B", "C"], [4, 5, 6])
    assert_array_equal(table.value, [1.234, np.nan, 2.5])
    assert_array_equal(table.error, [1.5e-7, np.nan, 0.1])
    assert_array_equal(table.upper, [np.nan, 0.5, np.nan])


@pytest.mark.parametrize("mark", ".,")
def test_stored_numbers_keep_every_bit_and_row_under_either_mark(mark):
    rng = np.random.default_rng(0)
    values = [1.234, 1e16, 350.0, *(rng.standard_normal(300) * 10.0 ** rng.integers(-300, 300, 300)).tolist()]
    table = read_table(
        xls(Data=[["id", "value"], *(['a,"\nb', value] for value in values)]), label="id", decimal=mark
    )
    assert table.value.tolist() == values
    assert table.line.tolist() == list(range(2, 305))
    assert set(table.labels) == {'a,"\nb'}


def test_a_sheet_of_notes_is_passed_over():
    assert read_table(xlsx(Notes=[["Results"], ["Version", 2]], Data=ROWS)).sheet == "Data"


def test_choice_of_sheet():
    sheets = {"F": [["age"], [1]], "G": [["age"], [2]]}
    assert read_table(xls(**sheets), sheet="g").value.tolist() == [2]
    assert read_table(xls(**sheets), sheet=1).value.tolist() == [1]
    for sheet in None, "H":
        with pytest.raises(TableError, match="'F', 'G' with --sheet"):
            read_table(xls(**sheets), sheet=sheet)


def test_dates_booleans_and_errors_are_not_numbers():
    cells = ["age", 5, datetime.date(2020, 1, 2), True, "#DIV/0!", datetime.time(3, 4)]
    causes = r"(?s)line 3.*date.*line 4.*logical.*line 5.*spreadsheet error.*line 6.*time"
    with pytest.raises(TableError, match=causes):
        read_table(xlsx(Data=[[cell] for cell in cells]))


@pytest.mark.parametrize("corner", ["XFD1048576", "CA1048576", "XFD3"])
def test_a_far_away_cell_is_refused(corner):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"], book.active[corner] = "age", 5, "x"
    with pytest.raises(TableError, match="stray cell"):
        read_table(saved(book))


def test_archives_that_are_no_workbook(monkeypatch):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", " " * 10_000)
    with pytest.raises(TableError, match="not a table"):
        read_table(io.BytesIO(file.getvalue()))
    monkeypatch.setattr(limits, "MAX_UNZIPPED_BYTES", 5_000)
    with pytest.raises(TableError, match="unzips to"):
        read_table(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("write", [xlsx, xls])
def test_a_workbook_cut_short(write):
    with pytest.raises(TableError, match=r"damaged|not a table"):
        read_table(io.BytesIO(write(Data=ROWS).read(1500)))
