"""The rows below the header: the cells that are needed, and which rows to keep."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from . import names
from .header import Head
from .problems import Problems, listing, option, quote
from .source import Block, Row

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
_COMMENTS = ("# ", "```")
_COLOUR_CODES = re.compile(r"\x1b\[[\d;]*m")
_TOO_MANY_CELLS = (
    "the row has more cells than the header; put quotation marks around any cell that holds the separator"
)


@dataclass(frozen=True)
class Body:
    """Cells by column number, with the line of each row."""

    head: Head
    lines: list[int]
    cells: dict[int, list[str]]
    _texts: dict[int, list[str]] = field(default_factory=dict)

    def where(self, mask: NDArray[np.bool_]) -> "Body":
        if mask.all():
            return self
        keep = mask.tolist()
        cells = {column: list(compress(own, keep)) for column, own in self.cells.items()}
        return Body(self.head, list(compress(self.lines, keep)), cells)

    def report(self, problems: Problems, column: int, rows: Iterable[int], cause: str) -> None:
        title = self.head.title(column)
        for row in rows:
            problems.add_line(self.lines[row], cause, title, self.cells[column][row].strip() or None)

    def text(self, column: int) -> list[str]:
        """A column's cells without padding, and with accents in one Unicode form."""
        if column not in self._texts:
            cells = list(map(str.strip, self.cells[column]))
            if not "".join(cells).isascii():
                cells = [unicodedata.normalize("NFC", cell) for cell in cells]
            self._texts[column] = cells
        return self._texts[column]


def gather(
    head: Head, blocks: Iterable[Block], wanted: Collection[int], delimiter: str | None, problems: Problems
) -> Body:
    """Keep the wanted columns of every row that is not blank, a comment or the header again."""
    body = Body(head, [], {column: [] for column in sorted({0, *wanted})})
    width = len(head.names)
    # Where commas separate, one spare cell may be half of 41,000, unless every row ends with a comma.
    widest = max(width, min((len(cells) for _, cells in head.rows), default=0)) if delimiter == "," else None
    for lines, rows in blocks:
        if not _is_plain(head, rows):
            kept = dict(_regular(head, zip(lines, rows, strict=True), widest, problems))
            lines, rows = [*kept], [*kept.values()]
        body.lines.extend(lines)
        for column, cells in body.cells.items():
            cells.extend(map(itemgetter(column), rows))
    return body


def _is_plain(head: Head, rows: Sequence[list[str]]) -> bool:
    """A test in bulk, which passes only rows that `_regular` would keep as they are."""
    if set(map(len, rows)) != {len(head.names)}:
        return False
    firsts = set(map(str.strip, map(itemgetter(0), rows)))
    may_be_comment = len(head.names) == 1 and any(cell.startswith(_COMMENTS) for cell in firsts)
    return firsts.isdisjoint(["", head.names[0]]) and not may_be_comment


def _regular(head: Head, rows: Iterable[Row], widest: int | None, problems: Problems) -> Iterator[Row]:
    """The rows that may hold a result, each with a cell for every column."""
    width = len(head.names)
    for line, cells in rows:
        joined = "".join(cells).strip()
        if not joined or (len(cells) == 1 and joined.startswith(_COMMENTS)):
            continue
        if cells[0].strip() == head.names[0] and list(map(str.strip, cells)) == head.names:
            continue
        if len(cells) > width and ("".join(cells[width:]).strip() or (widest and len(cells) > widest)):
            problems.add_line(line, _TOO_MANY_CELLS)
        elif len(cells) == 1 < width and re.search(r"[;\t|,] ?[<>]?\d", joined):
            problems.add_line(line, "is not split like the header; use one separator", cell=joined)
        else:
            yield line, cells + [""] * (width - len(cells))


def select_rows(body: Body, column: int, wanted: list[str], problems: Problems) -> list[bool]:
    """Rows whose cell is one of `wanted`: as spelt, else in any case."""
    cells = body.text(column)
    present = dict.fromkeys(cells)
    accepted: set[str] = set()
    for value in wanted:
        found = (
            [value] if value in present else [cell for cell in present if names.key(cell) == names.key(value)]
        )
        accepted.update(found)
        if not found:
            problems.add(
                f"no row has {quote(value)} in column {quote(body.head.title(column))}; "
                f"give {option('select')} one of {listing(present)}"
            )
    return [cell in accepted for cell in cells]


def row_labels(body: Body, column: int | None) -> list[str]:
    cells = [""] * len(body.lines) if column is None else body.text(column)
    if all(cells):
        return cells
    return [cell or f"line {line}" for cell, line in zip(cells, body.lines, strict=True)]


def rows_not_omitted(body: Body, label: int | None, omit: list[str], problems: Problems) -> list[bool]:
    """Any row answers to its label and to its line, as in 'line 7'."""
    labels, lines = row_labels(body, label), row_labels(body, None)
    omitted = {unicodedata.normalize("NFC", name) for name in omit}
    for name in sorted(omitted.difference(labels, lines)):
        problems.add(
            f"no row is labelled {quote(name)}; give {option('omit')} a line, as in 'line 7', "
            f"or one of {listing(dict.fromkeys(labels), 10)}"
        )
    return [own not in omitted and line not in omitted for own, line in zip(labels, lines, strict=True)]


def _mentions_summary(cells: list[str]) -> bool:
    """A quick test that spares most files a match on every cell."""
    joined = "\n".join(cells).lower()
    # Looking for one letter is many times faster than looking for a word.
    return any(all(letter in joined for letter in word) and word in joined for word in _SUMMARY_WORDS)


def check_summary_rows(body: Body, columns: Collection[int], label: int | None, problems: Problems) -> None:
    """Report rows that `columns`, the ones that identify a result, show to be a mean or the like."""
    remedy = f"delete the row, or give {option('omit')} its line, as in 'line 7'"
    texts = {column: body.text(column) for column in sorted(columns)}
    found: dict[int, int] = {}
    certain = False
    for column, cells in texts.items() if any(map(_mentions_summary, texts.values())) else ():
        matches = {cell: match for cell in set(cells) if (match := _SUMMARY(cell))}
        rows = [row for row, cell in enumerate(cells) if cell in matches] if matches else []
        # The word describes real results if most rows have it, or if the row has a label of its own.
        if 2 * len(rows) > len(cells):
            continue
        for row in rows:
            if label is None or label == column or not texts[label][row]:
                found[row] = column
                # A laboratory may well be called SD or MAX, so such words count only beside a plainer one.
                certain |= not matches[cells[row]]["weak"]
    if certain:
        for row, column in found.items():
            body.report(problems, column, [row], f"marks a summary, not a result; {remedy}")
    unnamed_last = all(not cells[-1] for cells in texts.values())
    if len(body.lines) > 2 and unnamed_last and any(all(cells[:-1]) for cells in texts.values()):
        problems.add_line(
            body.lines[-1], f"the last row alone has no label and may be a summary; label or {remedy}"
        )


def category_slips(cells: list[str]) -> dict[str, str]:
    """Every row needs a group, laboratory or sample, and a slip of the keyboard must not found a new one."""
    usual: dict[str, str] = {}
    slips: dict[str, str] = {}
    for cell, _ in Counter(cells).most_common():
        commonest = usual.setdefault(names.key(_COLOUR_CODES.sub("", cell)).rstrip("."), cell)
        if not cell:
            slips[cell] = "the cell is empty; fill it in on every row"
        elif cell != commonest:
            slips[cell] = (
                f"differs from {quote(commonest)} only in how it is typed; spell them alike or apart"
            )
    return slips


def check_categories(body: Body, column: int, problems: Problems) -> None:
    cells = body.text(column)
    slips = category_slips(cells)
    for row, cell in enumerate(cells if slips else ()):
        if cell in slips:
            body.report(problems, column, [row], slips[cell])
