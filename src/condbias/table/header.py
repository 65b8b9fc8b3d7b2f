"""Find the header among the first rows."""

from collections.abc import Collection
from dataclasses import dataclass

from . import names
from .cells import holds_number
from .limits import MAX_COLUMNS
from .problems import Problems, TableError
from .source import Row

# Enough to tell a header from a title, however wide the table.
_CELLS_JUDGED = 60
# So many rows with numbers below a row with two known names settle that it is the header.
_CONVINCING_ROWS = 10


@dataclass(frozen=True)
class Head:
    """The header and the first rows below it."""

    names: list[str]
    # Each name with the cells just above and below it that qualify it, such as "2σ".
    descriptions: list[str]
    preamble: str
    rows: list[Row]

    def sample(self, column: int) -> list[str]:
        return [cells[column].strip() if column < len(cells) else "" for _, cells in self.rows]

    def has_numbers(self, column: int) -> bool:
        return any(map(holds_number, self.sample(column)))

    def title(self, column: int) -> str:
        """The name by which an option can ask for a column."""
        name = self.names[column]
        return name if name and self.names.count(name) == 1 else f"#{column + 1}"


def _filled(cells: list[str]) -> list[str]:
    return [cell for cell in cells if cell.strip()]


def _best_header(rows: list[list[str]], asked: Collection[str]) -> tuple[int, int]:
    """The position of the row most like a header, and how many of its names are known."""
    best, best_merit, best_known = 0, (-1, False), 0
    judged = [_filled(cells)[:_CELLS_JUDGED] for cells in rows]
    texts = [[cell for cell in cells if not holds_number(cell)] for cells in judged]
    numeric = [len(text) < len(cells) for text, cells in zip(texts, judged, strict=True)] + [False]
    for position, text in enumerate(texts):
        if best_known > 1 and sum(numeric[best:position]) >= _CONVINCING_ROWS:
            break
        known = sum(names.key(cell) in asked or names.is_known(cell) for cell in text)
        merit = (2 * known + len(text) if known or not numeric[position] else 0, numeric[position + 1])
        # A repeat of the header further down must not displace it.
        if merit > best_merit and (position == 0 or text != texts[best]):
            best, best_merit, best_known = position, merit, known
    return best, best_known


def table_merit(rows: list[list[str]], asked: Collection[str]) -> tuple[int, ...]:
    """Larger for rows that look more like a header with a table below it."""
    rows = [cells for cells in rows if _filled(cells)]
    if not rows:
        return ()
    position, known = _best_header(rows, asked)
    width = len(rows[position])
    below = [len(cells) for cells in rows[position + 1 :]]
    split = width > 1 and 2 * sum(length > 1 for length in below) >= len(below)
    return split and known > 0, known, split, below.count(width)


def find_header(rows: list[Row], asked: Collection[str], problems: Problems) -> Head:
    """`rows` are the first that are not blank; `asked` holds the keys of the columns named in options."""
    if not rows:
        raise TableError("the file is empty; it needs a header row and one result on each row below it")
    position, known = _best_header([cells for _, cells in rows], asked)
    line, header = rows[position]
    if len(header) > MAX_COLUMNS:
        raise TableError(
            f"line {line} is past the limit of {MAX_COLUMNS:,} columns; put each result on a row"
        )
    if not known and any(map(holds_number, header)):
        raise TableError(f"line {line}: the table has no header; add a row of names, such as lab,value,error")
    for line, cells in rows[:position]:
        numbers = sum(map(holds_number, cells))
        if numbers > 1 or (numbers and len(_filled(cells)) >= len(_filled(header))):
            problems.add_line(
                line, f"numbers stand above the header on line {rows[position][0]}; move or delete them"
            )
    below = rows[position + 1 :]
    qualifiers = [cells for _, cells in rows[:position][-1:] if len(_filled(cells)) > 1]
    if below and _is_units_row(below[0][1]):
        qualifiers.append(below.pop(0)[1])
    descriptions = [
        " ".join([name, *(cells[column] for cells in qualifiers if column < len(cells))])
        for column, name in enumerate(header)
    ]
    preamble = " ".join(cell for _, cells in rows[:position] for cell in cells)
    return Head([" ".join(name.split()) for name in header], descriptions, preamble, below)


def _is_units_row(cells: list[str]) -> bool:
    filled = _filled(cells)
    units = [cell for cell in filled if names.is_unit(cell) or names.is_error(cell)]
    # A result such as "A, Modern" has a label that could pass for a unit.
    return bool(units) and all(
        cell in units or cell.strip() == "-" or cell.lower() in ("unit", "units") for cell in filled
    )
