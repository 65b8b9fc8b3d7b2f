"""The delimiter, and the row that is the header, as judged from the first rows."""

from collections.abc import Collection
from itertools import filterfalse, islice
from operator import attrgetter
from typing import NamedTuple

from condbias._kernels.delimited import Delimited

from . import names
from .cells import holds_number
from .limits import HEAD_ROWS
from .source import DELIMITERS

# Enough to tell a header from a title, however wide the table.
_CELLS_JUDGED = 60
# So many rows with numbers below a row with two known names settle that it is the header.
_CONVINCING_ROWS = 10


class Layout(NamedTuple):
    """The first rows that are not blank, under one delimiter."""

    delimiter: str
    lines: list[int]
    rows: list[list[str]]
    # The line of a misplaced quotation mark, or 0.
    fault: int
    # The position of the header among the rows, and how many of its names are known.
    header: int = 0
    known: int = 0
    # Larger for rows that look more like a header with a table below it.
    merit: tuple[int, ...] = ()


def best_layout(text: Delimited, asked: Collection[str]) -> Layout:
    """`asked` holds the keys of the columns named in options."""
    if text.from_sheet:
        return _layout(text, ",", asked)
    present = text.on_first_lines(DELIMITERS, HEAD_ROWS)
    layouts = {delimiter: _layout(text, delimiter, asked) for delimiter in present}
    # Every delimiter that is absent gives the same single column, which loses to several under a known name.
    absent = [delimiter for delimiter in DELIMITERS if delimiter not in present]
    if absent and not any(layout.merit > (True,) for layout in layouts.values()):
        layouts[absent[0]] = _layout(text, absent[0], asked)
    return max(filter(None, map(layouts.get, DELIMITERS)), key=attrgetter("merit"))


def _layout(text: Delimited, delimiter: str, asked: Collection[str]) -> Layout:
    lines, rows, fault = text.head(delimiter, HEAD_ROWS)
    if not rows:
        return Layout(delimiter, lines, rows, fault)
    header, known = _best_header(rows, asked)
    width, *below = map(len, rows[header:])
    parted = width > 1 and 2 * below.count(1) <= len(below)
    merit = (parted and known > 0, known, parted, below.count(width))
    return Layout(delimiter, lines, rows, fault, header, known, merit)


def _best_header(rows: list[list[str]], asked: Collection[str]) -> tuple[int, int]:
    """The position of the row most like a header, and how many of its names are known."""
    best, best_merit, best_known, best_text = 0, (-1, False), 0, None
    numeric_since_best = 0
    judged = map(_judged, rows)
    text, numeric = next(judged)
    for position in range(len(rows)):
        next_text, next_numeric = next(judged, ([], False))
        if text or best_merit[0] <= 0:
            known = sum([names.is_known(cell) or names.key(cell) in asked for cell in text])
            merit = (2 * known + len(text) if known or not numeric else 0, next_numeric)
            # A repeat of the header further down must not displace it.
            if merit > best_merit and text != best_text:
                best, best_merit, best_known, best_text = position, merit, known, text
                numeric_since_best = 0
        numeric_since_best += numeric
        if best_known > 1 and numeric_since_best >= _CONVINCING_ROWS:
            break
        text, numeric = next_text, next_numeric
    return best, best_known


def _judged(cells: list[str]) -> tuple[list[str], bool]:
    """A row's cells of text, and whether it has numbers too."""
    filled = list(islice(filter(str.strip, cells), _CELLS_JUDGED))
    text = list(filterfalse(holds_number, filled))
    return text, len(text) < len(filled)
