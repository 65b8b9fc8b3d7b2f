"""`read_table`: the steps from a file to a `Table`."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from . import names
from .body import (
    Body,
    category_slips,
    check_categories,
    check_summary_rows,
    gather,
    row_labels,
    rows_not_omitted,
    select_rows,
)
from .columns import (
    NO_COLUMN,
    censoring_flags,
    check_overlooked_errors,
    check_standard_errors,
    choose_columns,
    locate,
)
from .header import find_header, table_merit
from .limits import HEAD_ROWS
from .measurements import Floats, Measurements
from .numerals import MARKS
from .problems import Problems, TableError, option
from .result import Table
from .source import (
    Block,
    Source,
    choose_delimiter,
    first_rows,
    in_blocks,
    read_bytes,
    text_blocks,
    text_lines,
)

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_CATEGORIES = ("group", "lab", "each")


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
    select = select or {}
    asked_keys = {names.key(name) for name in (*asked.values(), *select)}

    problems = Problems()
    sheet_name, delimiter, blocks = _open(source, sheet, encoding, asked_keys)
    leading = first_rows(blocks)
    head = find_header(leading[:HEAD_ROWS], asked_keys, problems)
    chosen = choose_columns(head, asked, coverage is not None, problems)
    selection = {locate(head, name, "select", problems): _texts(wanted) for name, wanted in select.items()}
    if not chosen.keys() & {"value", "lower", "upper"}:
        problems.raise_any()
    settled = not problems

    flags, identifying = censoring_flags(head), _identifying_columns(chosen)
    filters = {column: wanted for column, wanted in selection.items() if column is not None}
    wanted = {*chosen.values(), *filters, *flags, *identifying}
    blocks = chain(in_blocks(head.rows + leading[HEAD_ROWS:]), blocks)
    whole = gather(head, blocks, wanted, delimiter, problems)
    body = _kept_rows(whole, chosen.get("label"), filters, _texts(omit), problems)

    found = Measurements(body, chosen, delimiter, mark, problems)
    found.check_results(flags)
    errors = None
    if error != NO_COLUMN and ("error" in chosen or found.inline_errors):
        for role in ["error"] * ("error" in chosen) + ["value"] * found.inline_errors:
            check_standard_errors(head, chosen[role], coverage is not None, problems)
        errors = found.standard_errors(factor)
    elif error is None and settled:
        check_overlooked_errors(head, chosen, problems)
        if coverage is not None:
            problems.add(
                f"{option('coverage')} needs errors to divide; name their column with {option('error')}"
            )

    used = found.exact | found.bounded
    results = body.where(used)
    if results.lines:
        check_summary_rows(results, identifying, chosen.get("label"), problems)
    for column in {chosen[role] for role in _CATEGORIES if role in asked and role in chosen}:
        check_categories(results, column, problems)
    problems.raise_any()
    if not results.lines:
        raise TableError(
            f"no row has a result; check the file, or name another column with {option('value')}"
        )
    unused_lab = None
    if "lab" in chosen and "lab" not in asked and category_slips(results.text(chosen["lab"])):
        # Nobody asked for it, and it cannot say whose each result is.
        unused_lab = head.title(chosen.pop("lab"))

    def category(role: str) -> NDArray[np.object_] | None:
        return np.fromiter(results.text(chosen[role]), object) if role in chosen else None

    def numbers(role: str) -> Floats:
        return found.numbers[role][used]

    lines = np.fromiter(body.lines, np.int64)
    return Table(
        value=numbers("value"),
        error=None if errors is None else errors[used],
        lower=numbers("lower"),
        upper=numbers("upper"),
        labels=np.fromiter(row_labels(results, chosen.get("label")), object),
        group=category("group"),
        lab=category("lab"),
        each=category("each"),
        line=lines[used],
        sheet=sheet_name,
        skipped_lines=tuple(lines[~used].tolist()),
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
    except ValueError:
        return None, str(coverage)
    if not 1 <= factor < math.inf:
        raise TableError(f"{option('coverage')} must be at least 1, such as 2, or the name of a column")
    return factor, None


def _decimal_mark(decimal: str | None) -> str | None:
    if decimal is None or decimal in MARKS.values():
        return decimal
    if decimal not in MARKS:
        raise TableError(f"{option('decimal')} must be 'point' or 'comma'")
    return MARKS[decimal]


def _texts(values: object) -> list[str]:
    """One value or several, as they would stand in cells."""
    if values is None:
        return []
    if isinstance(values, str) or not isinstance(values, Iterable):
        values = [values]
    return [str(value).strip() for value in values]


def _open(
    source: Source, sheet: str | int | None, encoding: str | None, asked: Collection[str]
) -> tuple[str | None, str | None, Iterator[Block]]:
    """The sheet's name for a workbook, the delimiter for text, and the rows."""
    data = read_bytes(source)
    if data.startswith(_WORKBOOK_SIGNATURES):
        from .workbook import sheet_rows

        name, rows = sheet_rows(data, None if sheet is None else str(sheet), asked)
        return name, None, in_blocks(rows)
    if sheet is not None:
        raise TableError(f"the file is not a workbook and has no sheets; leave out {option('sheet')}")
    lines = text_lines(data, encoding)
    delimiter = choose_delimiter(lines, partial(table_merit, asked=asked))
    return None, delimiter, text_blocks(lines, delimiter)


def _identifying_columns(chosen: Mapping[str, int]) -> set[int]:
    """Where a word such as "Mean" would be typed: first, just left of the value, or in a column of names."""
    numeric = {column for role, column in chosen.items() if role not in (*_CATEGORIES, "label")}
    return {0, max(chosen.get("value", 0) - 1, 0), *chosen.values()} - numeric


def _kept_rows(
    body: Body, label: int | None, filters: Mapping[int, list[str]], omit: list[str], problems: Problems
) -> Body:
    masks = [select_rows(body, column, wanted, problems) for column, wanted in filters.items()]
    if omit:
        masks.append(rows_not_omitted(body, label, omit, problems))
    kept = body.where(np.all(masks, axis=0)) if masks else body
    if not kept.lines:
        problems.raise_any()
        if body.lines:
            raise TableError(f"{option('select')} and {option('omit')} leave no row; ask for more")
        raise TableError("the table has no rows below its header; check that the file was saved whole")
    return kept
