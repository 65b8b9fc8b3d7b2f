"""The header, with what stands above and below it."""

from collections.abc import Collection
from itertools import islice, zip_longest
from typing import NamedTuple

from condbias._kernels.delimited import Delimited
from condbias.table import names
from condbias.table.cells import holds_number
from condbias.table.layout import best_layout
from condbias.table.limits import MAX_COLUMNS
from condbias.table.problems import Problems, TableError, check_quotation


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
        return any(map(holds_number, self.samples[column]))

    def title(self, column: int) -> str:
        """The name by which an option can ask for a column."""
        name = self.names[column]
        return name if name and self.names.count(name) == 1 else f"#{column + 1}"


def _filled(cells: list[str]) -> list[str]:
    return list(filter(str.strip, cells))


def find_header(text: Delimited, asked: Collection[str], problems: Problems) -> Head:
    delimiter, lines, rows, fault, position, merit = best_layout(text, asked)
    check_quotation(fault)
    if not rows:
        raise TableError("the file is empty; it needs a header row and one result on each row below it")
    line, header = lines[position], rows[position]
    if len(header) > MAX_COLUMNS:
        raise TableError(
            f"line {line} is past the limit of {MAX_COLUMNS:,} columns; put each result on a row"
        )
    if not merit.known and any(map(holds_number, header)):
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
    return Head(
        delimiter=None if text.from_sheet else delimiter,
        names=[" ".join(name.split()) for name in header],
        descriptions=list(map(" ".join, _columns([header, *qualifiers], len(header)))),
        preamble=preamble,
        last_line=line,
        samples=_columns(below, len(header)),
        narrowest=min(map(len, below), default=0),
    )


def _columns(rows: list[list[str]], width: int) -> list[tuple[str, ...]]:
    """Short rows are padded, and long ones cut."""
    columns = list(islice(zip_longest(*rows, fillvalue=""), width))
    return columns + [("",) * len(rows)] * (width - len(columns))


def _is_units_row(cells: list[str]) -> bool:
    has_unit = False
    for cell in filter(str.strip, cells):
        if names.is_unit(cell) or names.is_error(cell):
            has_unit = True
        # A result such as "A, Modern" has a label that could pass for a unit.
        elif cell.strip() != "-" and cell.lower() not in ("unit", "units"):
            return False
    return has_unit
