"""The rows that `select` and `omit` keep."""

import re
import unicodedata

import numpy as np

from condbias._types import Flags
from condbias.table import names
from condbias.table.body import Body, row_labels
from condbias.table.problems import Problems, TableError, listing, option, quote

# A column, and the values that it may have.
Filter = tuple[int, list[str]]


def kept_rows(
    body: Body, label: int | None, filters: list[Filter], omit: list[str], problems: Problems
) -> Body:
    masks = [_selected(body, column, wanted, problems) for column, wanted in filters]
    if omit:
        masks.append(~_omitted(body, label, omit, problems))
    kept = body.where(np.all(masks, axis=0)) if masks else body
    if not len(kept.lines):
        problems.raise_any()
        if len(body.lines):
            raise TableError(f"{option('select')} and {option('omit')} leave no row; ask for more")
        raise TableError("the table has no rows below its header; check that the file was saved whole")
    return kept


def _selected(body: Body, column: int, wanted: list[str], problems: Problems) -> Flags:
    """Rows whose cell is one of `wanted`: as spelt, else in any case."""
    present = dict.fromkeys(body.text(column))
    accepted: set[str] = set()
    for value in wanted:
        key = names.key(value)
        found = [value] if value in present else [cell for cell in present if names.key(cell) == key]
        accepted.update(found)
        if not found:
            problems.add(
                f"no row has {quote(value)} in column {quote(body.head.title(column))}; "
                f"give {option('select')} one of {listing(present)}"
            )
    return body.holding(column, accepted)


def _omitted(body: Body, label: int | None, omit: list[str], problems: Problems) -> Flags:
    """Any row answers to its label and to its line, as in 'line 7'."""
    omitted = {unicodedata.normalize("NFC", name) for name in omit}
    lines = [int(name[5:]) for name in omitted if re.fullmatch("line [1-9][0-9]{0,9}", name)]
    rows: Flags = np.isin(body.lines, lines)
    found = set(row_labels(None, body.lines[rows]))
    if label is not None:
        labelled = omitted.intersection(body.text(label)) - {""}
        rows |= body.holding(label, labelled)
        found |= labelled
    if unknown := sorted(omitted - found):
        cells = None if label is None else body.cells[label]
        labels = listing(dict.fromkeys(row_labels(cells, body.lines)), 10)
        for name in unknown:
            problems.add(
                f"no row is labelled {quote(name)}; give {option('omit')} a line, as in 'line 7', "
                f"or one of {labels}"
            )
    return rows
