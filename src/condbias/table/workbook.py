"""From an xlsx, xls or ods workbook to delimited text."""

import io
import os
import pickle
import subprocess
import sys
import zipfile
from collections.abc import Collection

from condbias._display.text import printable
from condbias._kernels.delimited import Delimited
from condbias.table import _sheet_reader, limits, names
from condbias.table.cells import holds_number
from condbias.table.problems import TableError, listing, option, quote
from condbias.table.source import NOT_A_TABLE

_SHEET_LIMITS = (limits.MAX_ROWS, limits.MAX_COLUMNS, limits.MAX_CELLS)
_TOO_LARGE = (
    f"past the limit of {limits.MAX_ROWS:,} rows, {limits.MAX_COLUMNS:,} columns "
    f"or {limits.MAX_CELLS:,} cells; "
    "delete any stray cell far from the table, or save the table as CSV"
)


def _check_unzipped_size(data: bytes) -> None:
    try:
        size = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise TableError("the workbook is damaged or cut short; save it again") from error
    if size > limits.MAX_UNZIPPED_BYTES:
        raise TableError(
            f"the file unzips to {size // 2**20:,} MB, past the limit of "
            f"{limits.MAX_UNZIPPED_BYTES // 2**20:,} MB; save the table as CSV"
        )


def _run_reader(data: bytes, sheet: str | None) -> bytes:
    request = (sys.path, limits.MAX_WORKBOOK_MEMORY, data, sheet, limits.HEAD_ROWS, _SHEET_LIMITS)
    try:
        run = subprocess.run(
            [sys.executable, "-P", _sheet_reader.__file__],
            input=pickle.dumps(request),
            capture_output=True,
            timeout=limits.MAX_WORKBOOK_SECONDS,
            env=os.environ | {"RUST_BACKTRACE": "0"},
        )
    except subprocess.TimeoutExpired as error:
        raise TableError(f"the workbook is damaged or {_TOO_LARGE}") from error
    if run.returncode == 0:
        return run.stdout
    complaint = run.stderr.decode(errors="replace").strip()
    if "memory" in complaint.lower() or "limit" in complaint:
        raise TableError(f"the workbook is damaged or {_TOO_LARGE}")
    reason = printable(complaint.rpartition("\n")[2].split(": ", 1)[-1][:200])
    raise TableError(f"{NOT_A_TABLE}, with no password ({reason})")


def _holds_results(head: bytes, asked: Collection[str]) -> bool:
    """Whether a sheet's first rows have numbers below a name that is asked for, or is usual for values."""
    named: set[int] = set()
    for row in Delimited(head, from_sheet=True).head(",", limits.HEAD_ROWS)[1]:
        cells = {column: cell for column, cell in enumerate(row) if cell}
        if any(holds_number(cells[column]) for column in named & cells.keys()):
            return True
        named.update(
            column for column, cell in cells.items() if names.key(cell) in asked or names.is_value(cell)
        )
    return False


def sheet_text(data: bytes, sheet: str | None, asked: Collection[str]) -> tuple[str | None, Delimited]:
    """The name of the sheet that was read, and its text."""
    if data.startswith(b"PK"):
        _check_unzipped_size(data)
    outcome, detail = pickle.loads(_run_reader(data, sheet))
    if outcome == "several":
        detail = [name for name, head in detail.items() if _holds_results(head, asked)] or [*detail]
        if len(detail) == 1:
            return sheet_text(data, detail[0], asked)
    if outcome == "large":
        raise TableError(f"the sheet reaches row {detail[0]:,} and column {detail[1]:,}, {_TOO_LARGE}")
    if outcome != "text":
        cause = "several sheets hold data" if sheet is None else f"there is no sheet {quote(sheet)}"
        raise TableError(f"{cause}; choose one of {listing(detail)} with {option('sheet')}")
    name, text = detail
    return name, Delimited(text, from_sheet=True)
