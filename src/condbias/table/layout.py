"""The delimiter, and the row that is the header, as judged from the first rows."""

from collections.abc import Collection
from itertools import chain, filterfalse, pairwise
from operator import attrgetter
from typing import NamedTuple

from condbias._kernels.delimited import Delimited
from condbias.table import names
from condbias.table.cells import holds_number
from condbias.table.limits import HEAD_ROWS
from condbias.table.source import DELIMITERS

# Enough to tell a header from a title, however wide the table.
_CELLS_JUDGED = 60
# So many rows with numbers below a row with two known names settle that it is the header.
_CONVINCING_ROWS = 10
# A known name counts as this many other cells of text.
_KNOWN_SCORE = 3


class Merit(NamedTuple):
    """Larger for rows that look more like a header with a table below it."""

    named: bool = False  # parted, under a known name
    known: int = 0  # how many of the header's names are
    parted: bool = False  # the header and most rows have several cells
    as_wide: int = -1  # how many rows have as many cells as the header


class Layout(NamedTuple):
    """The first rows that are not blank, under one delimiter."""

    delimiter: str
    lines: list[int]
    rows: list[list[str]]
    # The line of a misplaced quotation mark, or 0.
    fault: int
    # The position of the header among the rows.
    header: int = 0
    merit: Merit = Merit()


def best_layout(text: Delimited, asked: Collection[str]) -> Layout:
    """`asked` holds the keys of the columns named in options."""
    if text.from_sheet:
        return _layout(text, ",", asked)
    present = text.on_first_lines(DELIMITERS, HEAD_ROWS)
    layouts = {}
    for delimiter in present:
        layouts[delimiter] = layout = _layout(text, delimiter, asked)
        if _is_unrivalled(text, layout):
            break
    # Every delimiter that is absent gives the same single column, which loses to several under a known name.
    absent = [delimiter for delimiter in DELIMITERS if delimiter not in present]
    if absent and not any(layout.merit.named for layout in layouts.values()):
        layouts[absent[0]] = _layout(text, absent[0], asked)
    return max(filter(None, map(layouts.get, DELIMITERS)), key=attrgetter("merit"))


def _is_unrivalled(text: Delimited, layout: Layout) -> bool:
    """Whether it parts known names, and no other delimiter stands on their line or above it."""
    if not (layout.merit.named and layout.merit.known > 1):
        return False
    return text.on_first_lines(DELIMITERS, layout.lines[layout.header]) == [layout.delimiter]


def _layout(text: Delimited, delimiter: str, asked: Collection[str]) -> Layout:
    lines, rows, fault = text.head(delimiter, HEAD_ROWS)
    if not rows:
        return Layout(delimiter, lines, rows, fault)
    header, known = _best_header(rows, asked)
    width, *below = map(len, rows[header:])
    parted = width > 1 and 2 * below.count(1) <= len(below)
    merit = Merit(parted and known > 0, known, parted, below.count(width))
    return Layout(delimiter, lines, rows, fault, header, merit)


def _best_header(rows: list[list[str]], asked: Collection[str]) -> tuple[int, int]:
    """The position of the row most like a header, and how many of its names are known.

    A row scores for each cell of text, and more for a known name. Numbers on the next row break a tie.
    """
    best, best_score, best_known, best_text = 0, (-1, False), 0, None
    unbeatable = _KNOWN_SCORE * max(map(len, rows)), True
    numeric_since_best = 0
    judged = pairwise(chain(map(_judged, rows), [([], False)]))
    for position, ((text, numeric), (_, next_numeric)) in enumerate(judged):
        # A repeat of the header further down must not displace it.
        if (_KNOWN_SCORE * len(text), next_numeric) > best_score and text != best_text:
            known = sum([names.is_known(cell) or names.key(cell) in asked for cell in text])
            points = _KNOWN_SCORE * known + len(text) - known if known or not numeric else 0
            if (points, next_numeric) > best_score:
                best, best_score, best_known, best_text = position, (points, next_numeric), known, text
                numeric_since_best = 0
        numeric_since_best += numeric
        if best_score == unbeatable or (best_known > 1 and numeric_since_best >= _CONVINCING_ROWS):
            break
    return best, best_known


def _judged(cells: list[str]) -> tuple[list[str], bool]:
    """A row's cells of text, and whether it has numbers too."""
    filled = [*filter(str.strip, cells)][:_CELLS_JUDGED]
    text = [*filterfalse(holds_number, filled)]
    return text, len(text) < len(filled)
