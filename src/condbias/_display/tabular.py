"""Printing and export for every result that is a table."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from condbias._display.text import in_cell, printable, width_of
from condbias._types import Array, Positions

Columns = Mapping[str, Array]

_PAGE_WIDTH = 80
_MAX_ROWS = 60
_GAP = "  "
_DOTS = "..."


class Tabular(ABC):
    """A result that prints as a table and converts to a DataFrame."""

    __slots__ = ()

    @abstractmethod
    def columns(self) -> dict[str, Array]:
        """The columns by name, each of shape (rows,) or, in a batch, (replicates, rows)."""

    def __getstate__(self) -> object:
        """The oldest pickle protocols take a class with slots only if it defines this."""
        return super().__getstate__()

    def to_pandas(self) -> Any:
        """The table as a new DataFrame. A batch is in long form, with a `replicate` column."""
        try:
            import pandas as pd
        except ImportError as error:
            raise ImportError("to_pandas needs pandas: pip install 'condbias[pandas]'") from error
        columns = self.columns()
        return pd.DataFrame(_take(columns, np.arange(_row_count(columns))), copy=False)

    def __repr__(self) -> str:
        return format_columns(self.columns())

    def _repr_html_(self) -> str:
        cells, footer = _cells(self.columns(), _MAX_ROWS)
        names, *rows = zip(*(texts for texts, _ in cells), strict=True)
        head, body = _html_row(names, "th"), "".join(_html_row(row, "td") for row in rows)
        return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>{html_paragraph(footer)}"


def html_paragraph(text: str) -> str:
    return _html_element(text, "p") if text else ""


def _html_row(cells: Iterable[str], tag: str) -> str:
    return f"<tr>{''.join(_html_element(cell, tag) for cell in cells)}</tr>"


def _html_element(text: str, tag: str) -> str:
    from html import escape

    return f"<{tag}>{escape(text)}</{tag}>"


def format_columns(columns: Columns, max_rows: int | None = _MAX_ROWS) -> str:
    """Lay columns out as aligned text, 80 characters wide at most.

    Past `max_rows` rows the middle is left out; None shows every row. Columns that do not fit
    continue below, beside a repeat of the columns that name the row.
    """
    cells, footer = _cells(columns, max_rows)
    aligned = [_align(texts, numeric) for texts, numeric in cells]
    keys = aligned[: 2 if _is_batch(columns) else 1]
    panels = [list(keys)]
    for column in aligned[len(keys) :]:
        if width_of(_GAP.join(texts[0] for texts in [*panels[-1], column])) > _PAGE_WIDTH:
            panels.append(list(keys))
        panels[-1].append(column)
    text = "\n\n".join(
        "\n".join(_GAP.join(row).rstrip() for row in zip(*panel, strict=True)) for panel in panels
    )
    return f"{text}\n{footer}" if footer else text


def _is_batch(columns: Columns) -> bool:
    return any(column.ndim == 2 for column in columns.values())


def _shape(columns: Columns) -> tuple[int, ...]:
    return np.broadcast_shapes(*(column.shape for column in columns.values()))


def _row_count(columns: Columns) -> int:
    return math.prod(_shape(columns))


def _take(columns: Columns, rows: Positions) -> dict[str, Array]:
    """Copy the given rows of the long form, without building the others."""
    if not _is_batch(columns):
        return {name: column[rows] for name, column in columns.items()}
    shape = _shape(columns)
    replicate, row = np.divmod(rows, shape[1])
    taken = {name: np.broadcast_to(column, shape)[replicate, row] for name, column in columns.items()}
    return {"replicate": replicate, **taken}


def _cells(columns: Columns, max_rows: int | None) -> tuple[list[tuple[list[str], bool]], str]:
    """Each column's heading and texts, with whether it is numeric; and a footer if rows are left out."""
    count = _row_count(columns)
    shown = count if max_rows is None else min(count, max_rows)
    head = (shown + 1) // 2
    rows = np.r_[:head, count - (shown - head) : count]
    cells = []
    for name, column in _take(columns, rows).items():
        values = (column.astype(str) if column.dtype.kind in "mM" else column).tolist()
        texts = _format_floats(values) if column.dtype.kind == "f" else [str(value) for value in values]
        if shown < count:
            texts.insert(head, _DOTS)
        cells.append(([printable(text) for text in [name, *texts]], column.dtype.kind in "iuf"))
    return cells, f"[{shown:,} of {count:,} rows]" if shown < count else ""


def _align(texts: list[str], numeric: bool) -> list[str]:
    texts = list(map(in_cell, texts))
    widths = list(map(width_of, texts))
    width = max(widths)
    gaps = (" " * (width - own) for own in widths)
    return [gap + text if numeric else text + gap for text, gap in zip(texts, gaps, strict=True)]


def _format_floats(values: list[float]) -> list[str]:
    """Use shared decimals where the magnitudes allow it, and significant figures where they do not."""
    finite = sorted({value for value in values if math.isfinite(value)})
    exponents = [math.floor(math.log10(abs(value))) for value in finite if value] or [0]
    largest, smallest = max(exponents), min(exponents)
    figures = _figures(finite, largest)
    if largest >= 12 or smallest < -6 or largest - smallest > 6:
        style = f"z.{figures}g"
    else:
        decimals = max(0, figures - 1 - largest, 1 - smallest)
        while decimals and all(round(value, decimals - 1) == value for value in finite):
            decimals -= 1
        style = f"z.{decimals}f"
    return ["NaN" if math.isnan(value) else format(value, style) for value in values]


def _figures(distinct: list[float], exponent: int) -> int:
    """Four figures or more: three for the spread of the values, and up to two more to break ties."""
    spread = distinct[-1] / 2 - distinct[0] / 2 if distinct else 0.0
    scale = 10.0 ** max(exponent, -308)
    if spread <= 1e-14 * scale:  # One value, but for rounding.
        return max(4, exponent + 2) if exponent < 12 else 4
    figures = max(4, exponent - math.floor(math.log10(spread) + math.log10(2)) + 3)
    return max(
        range(figures, figures + 3),
        key=lambda count: len({round(value / scale, count - 1) for value in distinct}),
    )
