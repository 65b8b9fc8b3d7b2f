"""`read_table`: the steps from a file to a `Table`."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping
from functools import partial

import numpy as np
from numpy.typing import NDArray

from condbias._kernels.delimited import Delimited
from condbias._types import Floats
from condbias.table import names
from condbias.table.body import gather, row_labels
from condbias.table.columns import (
    NO_COLUMN,
    censoring_flags,
    check_overlooked_errors,
    check_standard_errors,
    choose_columns,
    locate,
)
from condbias.table.header import find_header
from condbias.table.marks import MARKS
from condbias.table.measurements import Measurements, absent
from condbias.table.problems import Problems, TableError, option
from condbias.table.result import Table, text_array
from condbias.table.selection import kept_rows
from condbias.table.slips import category_slips, check_categories, check_summary_rows
from condbias.table.source import Source, delimited_text, read_bytes

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_CATEGORIES = ("group", "lab", "each")
_NOTHING_TO_DIVIDE = f"{option('coverage')} needs errors to divide; name their column with {option('error')}"
_NO_RESULT = f"no row has a result; check the file, or name another column with {option('value')}"


def read_table(
    source: Source,
    *,
    value: str | None = None,
    error: str | None = None,
    lower: str | None = None,
    upper: str | None = None,
    group: str | None = None,
    lab: str | None = None,
    each: str | None = None,
    label: str | None = None,
    sheet: str | int | None = None,
    coverage: float | str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    omit: str | Iterable[object] | None = None,
    select: Mapping[str, object] | None = None,
) -> Table:
    """Read results from a CSV, TSV, xlsx, xls or ods file. A cell may read 350, 350±30, >41000 or <0.5.

    Parameters
    ----------
    source
        A path, "-" for standard input, or a file opened in binary mode.
    value, error, lab, label
        Column names, or positions such as "#3". By default they are found from the usual headers.
        "none" for `error` or `lab` reads the table without them.
    lower, upper, group, each
        Columns of limits, of groups, and of samples for `Table.split`. They are never guessed.
    sheet
        A sheet's name, or its number from 1. Needed when several hold results.
    coverage
        The factor by which expanded uncertainties are divided, or the column that holds it.
    decimal
        The decimal mark, "point" or "comma", for a file whose numbers do not show it.
    encoding
        For text that is not UTF-8, UTF-16 or Windows-1252.
    omit
        Labels of rows to leave out. Any row also answers to its line, as in "line 7".
    select
        Keeps the rows whose cells have these values, as in {"include": True, "sample": ["F", "G"]}.

    Raises
    ------
    TableError
        A ValueError that lists the file's problems, each with its line and remedy.

    Examples
    --------
    >>> import io
    >>> table = read_table(io.BytesIO(b"lab;age;error\\nA;38200;450\\nB;>41000;\\n"))
    >>> table.value.tolist(), table.lower.tolist()
    ([38200.0, nan], [nan, 41000.0])
    """
    factor, factor_column = _coverage(coverage)
    mark = _decimal_mark(decimal)
    options = {"value": value, "error": error, "lower": lower, "upper": upper, "coverage": factor_column}
    options |= {"group": group, "lab": lab, "each": each, "label": label}
    asked = {role: str(name) for role, name in options.items() if name is not None}
    conditions, has_coverage = _conditions(select), coverage is not None
    asked_keys = {names.key(name) for name in (*asked.values(), *conditions)}

    problems = Problems()
    sheet_name, text = _open(source, sheet, encoding, asked_keys)
    head = find_header(text, asked_keys, problems)
    chosen = choose_columns(head, asked, has_coverage, problems)
    filters = [
        (column, wanted)
        for name, wanted in conditions.items()
        if (column := locate(head, name, "select", problems)) is not None
    ]
    if not chosen.keys() & {"value", "lower", "upper"}:
        problems.raise_any()
    settled = not problems

    flags, identifying = censoring_flags(head), _identifying_columns(chosen)
    whole = gather(text, head, {*chosen.values(), *dict(filters), *flags, *identifying}, problems)
    body = kept_rows(whole, chosen.get("label"), filters, _texts(omit), problems)

    found = Measurements(body, chosen, mark, problems)
    found.check_results(flags)
    errors = None
    if error != NO_COLUMN and (error_columns := found.error_columns()):
        for column in error_columns:
            check_standard_errors(head, column, has_coverage, problems)
        errors = found.standard_errors(factor)
    elif error is None and settled:
        check_overlooked_errors(head, chosen, problems)
        if has_coverage:
            problems.add(_NOTHING_TO_DIVIDE)

    results = body.where(found.used)
    if not len(results.lines):
        problems.raise_any()
        raise TableError(_NO_RESULT)
    check_summary_rows(results, identifying, chosen.get("label"), problems)
    for column in {chosen[role] for role in _CATEGORIES if role in asked and role in chosen}:
        check_categories(results, column, problems)
    problems.raise_any()
    unused_lab = None
    if "lab" in chosen and "lab" not in asked and category_slips(results.cells[chosen["lab"]]):
        # Nobody asked for it, and it cannot say whose each result is.
        unused_lab = head.title(chosen.pop("lab"))

    def category(role: str) -> NDArray[np.object_] | None:
        return text_array(results.text(chosen[role])) if role in chosen else None

    def numbers(column: Floats | None) -> Floats:
        if column is None:
            return absent(len(results.lines))
        return column if results is body else column[found.used]

    label_cells = results.cells[chosen["label"]] if "label" in chosen else None
    return Table(
        value=numbers(found.numbers.get("value")),
        error=None if errors is None else numbers(errors),
        lower=numbers(found.numbers.get("lower")),
        upper=numbers(found.numbers.get("upper")),
        _labels=partial(row_labels, label_cells, results.lines),
        group=category("group"),
        lab=category("lab"),
        each=category("each"),
        line=results.lines,
        sheet=sheet_name,
        skipped_lines=() if results is body else tuple(body.lines[~found.used].tolist()),
        omitted=len(whole.lines) - len(body.lines),
        unused_lab=unused_lab,
        _headers=tuple((role, head.title(chosen[role])) for role in options if role in chosen),
    )


def _coverage(coverage: float | str | None) -> tuple[float | None, str | None]:
    """The factor, or else the name of its column."""
    if coverage is None:
        return None, None
    try:
        factor = float(coverage)
    except (TypeError, ValueError):
        return None, str(coverage)
    if not 1 <= factor < math.inf:
        raise TableError(f"{option('coverage')} must be at least 1, such as 2, or the name of a column")
    return factor, None


def _decimal_mark(decimal: str | None) -> str | None:
    if decimal is None:
        return None
    for name, mark in MARKS.items():
        if decimal in (name, mark):
            return mark
    raise TableError(f"{option('decimal')} must be 'point' or 'comma'")


def _conditions(select: Mapping[str, object] | None) -> dict[str, list[str]]:
    if not isinstance(select, Mapping | None):
        raise TypeError("select maps each column's name to the values to keep, as in {'sample': ['F', 'G']}")
    return {str(name): _texts(wanted) for name, wanted in (select or {}).items()}


def _texts(values: object) -> list[str]:
    """One value or several, as they would stand in cells."""
    if values is None:
        return []
    if isinstance(values, str) or not isinstance(values, Iterable):
        values = [values]
    return [str(value).strip() for value in values]


def _open(
    source: Source, sheet: str | int | None, encoding: str | None, asked: Collection[str]
) -> tuple[str | None, Delimited]:
    """The sheet's name, if the file is a workbook, and the text."""
    data = read_bytes(source)
    if data.startswith(_WORKBOOK_SIGNATURES):
        from condbias.table.workbook import sheet_text

        return sheet_text(data, None if sheet is None else str(sheet), asked)
    if sheet is not None:
        raise TableError(f"the file is not a workbook and has no sheets; leave out {option('sheet')}")
    return None, delimited_text(data, encoding)


def _identifying_columns(chosen: Mapping[str, int]) -> set[int]:
    """Where a word such as "Mean" would be typed: first, just left of the value, or in a column of names."""
    numeric = {column for role, column in chosen.items() if role not in (*_CATEGORIES, "label")}
    return {0, max(chosen.get("value", 0) - 1, 0), *chosen.values()} - numeric
