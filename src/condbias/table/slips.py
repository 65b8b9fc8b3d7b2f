"""Slips in the columns that identify a result: a mean among the rows, or a group spelt in two ways."""

import re
from collections import Counter
from collections.abc import Collection

from condbias._kernels.column import Column
from condbias.table import names
from condbias.table.body import Body
from condbias.table.problems import Problems, option, quote

_SUMMARY_WORDS = (
    *("mean", "average", "avg", "median", "consensus", "total", "sum", "summary", "overall"),
    *("mittelwert", "moyenne", "reference value", "assigned value", "kcrv"),
)
_SUMMARY = re.compile(
    r"\W*(?:(?:(?:un)?weighted|wtd|grand|sub|overall|pooled|arithmetic|robust|lab|sample)\W*)?"
    rf"(?:{'|'.join(_SUMMARY_WORDS)}|(?P<weak>sd|std|stdev|standard|min|max|minimum|maximum|count|n))"
    r"(?:\W*$| ?[(:=±]| (?:of|value|age|all|dev|deviation|error)\b)",
    re.IGNORECASE,
).match
_SUMMARY_BYTES = tuple(word.encode() for word in _SUMMARY_WORDS)
_COLOUR_CODES = re.compile(r"\x1b\[[\d;]*m")
_REMEDY = f"delete the row, or give {option('omit')} its line, as in 'line 7'"


def check_summary_rows(body: Body, columns: Collection[int], label: int | None, problems: Problems) -> None:
    """Report rows that `columns`, the ones that identify a result, show to be a mean or the like."""
    identifying = [body.cells[column] for column in columns]
    if any([cells.mentions(_SUMMARY_BYTES) for cells in identifying]):
        for row, column in _summary_rows(body, columns, label).items():
            body.report(problems, column, [row], f"marks a summary, not a result; {_REMEDY}")
    last = len(body.lines) - 1
    unnamed_last = not any([cells.cell(last).strip() for cells in identifying])
    if last > 1 and unnamed_last and any(all(cells.texts()[:-1]) for cells in identifying):
        cause = f"the last row alone has no label and may be a summary; label or {_REMEDY}"
        problems.add_line(int(body.lines[last]), cause)


def _summary_rows(body: Body, columns: Collection[int], label: int | None) -> dict[int, int]:
    """Each such row, with the column that marks it."""
    found: dict[int, int] = {}
    certain = False
    for column in sorted(columns):
        cells = body.text(column)
        matches = {cell: match for cell in set(cells) if (match := _SUMMARY(cell))}
        rows = [row for row, cell in enumerate(cells) if cell in matches] if matches else []
        # The word describes real results if most rows have it, or if the row has a label of its own.
        if 2 * len(rows) > len(cells):
            continue
        for row in rows:
            if label is None or label == column or not body.text(label)[row]:
                found[row] = column
                # A laboratory may well be called SD or MAX, so such words count only beside a plainer one.
                certain |= not matches[cells[row]]["weak"]
    return found if certain else {}


def _spelling(cell: str) -> str:
    return names.key(_COLOUR_CODES.sub("", cell)).rstrip(".")


def category_slips(cells: Column) -> dict[str, str]:
    """Every row needs a group, laboratory or sample, and a slip of the keyboard must not found a new one."""
    if not cells.may_hold_slips(_spelling):
        return {}
    usual: dict[str, str] = {}
    slips: dict[str, str] = {}
    for cell, _ in Counter(cells.texts()).most_common():
        commonest = usual.setdefault(_spelling(cell), cell)
        if not cell:
            slips[cell] = "the cell is empty; fill it in on every row"
        elif cell != commonest:
            cause = f"differs from {quote(commonest)} only in how it is typed"
            slips[cell] = f"{cause}; spell them alike or apart"
    return slips


def check_categories(body: Body, column: int, problems: Problems) -> None:
    slips = category_slips(body.cells[column])
    for row, cell in enumerate(body.text(column) if slips else ()):
        if cell in slips:
            body.report(problems, column, [row], slips[cell])
