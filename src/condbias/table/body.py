"""The rows below the header, as the columns that are needed."""

import re
from collections.abc import Collection, Container, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from condbias._kernels.column import Column, line_labels
from condbias._kernels.delimited import Delimited
from condbias._types import Flags
from condbias.table.header import Head
from condbias.table.limits import MAX_CELLS
from condbias.table.problems import Problems, check_quotation

_COMMENTS = ("# ", "```")
_TOO_MANY_CELLS = (
    "the row has more cells than the header; put quotation marks around any cell that holds the separator"
)


class Body(NamedTuple):
    """Cells by column number, with the line of each row."""

    head: Head
    lines: NDArray[np.int64]
    cells: dict[int, Column]

    def where(self, mask: Flags) -> "Body":
        if np.count_nonzero(mask) == len(mask):
            return self
        cells = {column: own.where(mask) for column, own in self.cells.items()}
        return Body(self.head, self.lines[mask], cells)

    def report(self, problems: Problems, column: int, rows: Iterable[int], cause: str) -> None:
        title, cells = self.head.title(column), self.cells[column]
        for row in rows:
            problems.add_line(int(self.lines[row]), cause, title, cells.cell(row).strip() or None)

    def text(self, column: int) -> list[str]:
        return self.cells[column].texts()

    def holding(self, column: int, texts: Container[str]) -> Flags:
        """The rows whose cell is one of `texts`."""
        return np.fromiter(map(texts.__contains__, self.text(column)), bool, len(self.lines))


def gather(text: Delimited, head: Head, wanted: Collection[int], problems: Problems) -> Body:
    """Keep the wanted columns of every row that is not blank, a comment or the header again."""
    # Where commas separate, one spare cell may be half of 41,000, unless every row ends with a comma.
    widest = max(len(head.names), head.narrowest) if head.delimiter == "," else MAX_CELLS
    keeps = partial(_may_hold_result, head, widest, problems)
    delimiter, first_line = head.delimiter or ",", head.last_line + 1
    lines, cells, fault = text.body(delimiter, first_line, head.names, wanted, widest, keeps)
    check_quotation(fault)
    return Body(head, lines, cells)


def _may_hold_result(head: Head, widest: int, problems: Problems, line: int, cells: list[str]) -> bool:
    width, joined = len(head.names), "".join(cells).strip()
    if not joined or (len(cells) == 1 and joined.startswith(_COMMENTS)):
        return False
    if list(map(str.strip, cells)) == head.names:
        return False
    if len(cells) > widest or "".join(cells[width:]).strip():
        problems.add_line(line, _TOO_MANY_CELLS)
        return False
    if len(cells) == 1 < width and re.search(r"[;\t|,] ?[<>]?\d", joined):
        problems.add_line(line, "is not split like the header; use one separator", cell=joined)
        return False
    return True


def row_labels(cells: Column | None, lines: NDArray[np.int64]) -> list[str]:
    """A row without a label is named by its line."""
    if cells is None:
        return line_labels(lines)
    if all(texts := cells.texts()):
        return texts
    return [text or line for text, line in zip(texts, line_labels(lines), strict=True)]
