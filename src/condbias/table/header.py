"""Find the delimiter and the header from the first rows."""

from collections.abc import Collection
from itertools import filterfalse, islice, zip_longest
from operator import attrgetter
from typing import NamedTuple

from condbias._kernels.delimited import Delimited

from . import names
from .cells import holds_number
from .limits import HEAD_ROWS, MAX_COLUMNS
from .problems import Problems, TableError, check_quotation
from .source import DELIMITERS

# Enough to tell a header from a title, however wide the table.
_CELLS_JUDGED = 60
# So many rows with numbers below a row with two known names settle that it is the header.
_CONVINCING_ROWS = 10


class Head(NamedTuple):
    """The header and the first rows below it."""

    # None for a sheet.
    delimiter: str | None
    names: list[str]
    # Each name with the cells just above and below it that qualify it, such as "2σ".
    descriptions: list[str]
    preamble: str
    # The line of the header, or of its row of units.
    last_line: int
    # Each column's first cells, and the number of cells in the shortest of those rows.
    samples: list[tuple[str, ...]]
    narrowest: int

    def sample(self, column: int) -> list[str]:
        return list(map(str.strip, self.samples[column]))

    def has_numbers(self, column: int) -> bool:
        return any(map(holds_number, map(str.strip, self.samples[column])))

    def title(self, column: int) -> str:
        """The name by which an option can ask for a column."""
        name = self.names[column]
        return name if name and self.names.count(name) == 1 else f"#{column + 1}"


def _filled(cells: list[str]) -> list[str]:
    return list(filter(str.strip, cells))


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


class _Split(NamedTuple):
    """The first rows under one delimiter."""

    delimiter: str
    lines: list[int]
    rows: list[list[str]]
    fault: int
    header: int = 0
    known: int = 0
    # Larger for rows that look more like a header with a table below it.
    merit: tuple[int, ...] = ()


def _split(text: Delimited, delimiter: str, asked: Collection[str]) -> _Split:
    lines, rows, fault = text.head(delimiter, HEAD_ROWS)
    if not rows:
        return _Split(delimiter, lines, rows, fault)
    header, known = _best_header(rows, asked)
    width, *below = map(len, rows[header:])
    parted = width > 1 and 2 * below.count(1) <= len(below)
    merit = (parted and known > 0, known, parted, below.count(width))
    return _Split(delimiter, lines, rows, fault, header, known, merit)


_merit = attrgetter("merit")


def _best_split(text: Delimited, asked: Collection[str]) -> _Split:
    if text.from_sheet:
        return _split(text, ",", asked)
    present = text.on_first_lines(DELIMITERS, HEAD_ROWS)
    splits = {delimiter: _split(text, delimiter, asked) for delimiter in present}
    best = max(splits.values(), key=_merit, default=None)
    if best is not None and best.merit > (True,):
        return best
    # Every delimiter that is absent gives the same single column.
    for delimiter in [absent for absent in DELIMITERS if absent not in present][:1]:
        splits[delimiter] = _split(text, delimiter, asked)
    return max((splits[delimiter] for delimiter in DELIMITERS if delimiter in splits), key=_merit)


def find_header(text: Delimited, asked: Collection[str], problems: Problems) -> Head:
    """`asked` holds the keys of the columns named in options."""
    delimiter, lines, rows, fault, position, known, _ = _best_split(text, asked)
    check_quotation(fault)
    if not rows:
        raise TableError("the file is empty; it needs a header row and one result on each row below it")
    line, header = lines[position], rows[position]
    if len(header) > MAX_COLUMNS:
        raise TableError(
            f"line {line} is past the limit of {MAX_COLUMNS:,} columns; put each result on a row"
        )
    if not known and any(map(holds_number, header)):
        raise TableError(f"line {line}: the table has no header; add a row of names, such as lab,value,error")
    preamble, qualifiers = "", []
    for above, cells in zip(lines, rows[:position], strict=False):
        numbers = sum(map(holds_number, cells))
        if numbers > 1 or (numbers and len(_filled(cells)) >= len(_filled(header))):
            problems.add_line(above, f"numbers stand above the header on line {line}; move or delete them")
        preamble += " ".join([*cells, ""])
        qualifiers = [cells] if len(_filled(cells)) > 1 else []
    below = rows[position + 1 :]
    if below and _is_units_row(below[0]):
        qualifiers.append(below.pop(0))
        line = lines[position + 1]
    descriptions = header
    for cells in qualifiers:
        descriptions = [
            " ".join([own, *cells[column : column + 1]]) for column, own in enumerate(descriptions)
        ]
    width = len(header)
    samples = list(islice(zip_longest(*below, fillvalue=""), width))
    samples += [("",) * len(below)] * (width - len(samples))
    titles = [" ".join(name.split()) for name in header]
    narrowest = min(map(len, below), default=0)
    return Head(
        None if text.from_sheet else delimiter, titles, descriptions, preamble, line, samples, narrowest
    )


def _is_units_row(cells: list[str]) -> bool:
    has_unit = False
    for cell in filter(str.strip, cells):
        if names.is_unit(cell) or names.is_error(cell):
            has_unit = True
        # A result such as "A, Modern" has a label that could pass for a unit.
        elif cell.strip() != "-" and cell.lower() not in ("unit", "units"):
            return False
    return has_unit
