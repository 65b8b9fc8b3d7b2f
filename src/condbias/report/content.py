"""The findings of a run, in a form that the terminal, the page and the exports all read."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from condbias._display.rounding import rounded

_WITHOUT_UNITS = {
    "zeta": "z.2f",
    "studentized_residual": "z.2f",
    "min_deletion_residual": "z.2f",
    "envelope_99": "z.2f",
    "probability": ".2g",
    "p_value": ".2g",
    "sigma": ".3g",
    "f14c_bias": ".2e",
}
_HEADINGS = {"std_error": "std error", "studentized_residual": "residual", "zeta": "ζ", "tau": "τ"}
_HEADINGS |= {"sigma": "σ", "min_deletion_residual": "next residual", "envelope_99": "99% envelope"}
_HEADINGS |= {"f14c_bias": "F14C bias"}


class Plot(NamedTuple):
    caption: str
    draw: Callable[[Any], object]
    """Draws on the axes that it is given."""


class Column(NamedTuple):
    heading: str
    cells: list[str]
    numeric: bool


@dataclass(frozen=True)
class Section:
    """One table, with what a reader needs to understand it."""

    name: str
    """Its key in JSON, and the ending of its CSV file's name."""
    title: str
    text: str
    columns: Mapping[str, NDArray[Any]]
    shown: Sequence[str]
    """The columns for people. "result" joins the value or limits to the error."""
    precision: float
    """Figures in the results' units are shown to three digits of this."""
    order: NDArray[np.intp] | None = None
    """The rows as people see them, the most important first."""
    headings: Mapping[str, str] = field(default_factory=dict)
    figures: Mapping[str, object] = field(default_factory=dict)
    """Single figures, for JSON."""
    plots: Sequence[Plot] = ()

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def display(self, most_rows: int) -> list[Column]:
        """The first rows as text, without the columns that are empty in all of them."""
        rows = np.arange(min(len(self), most_rows)) if self.order is None else self.order[:most_rows]
        columns = [self._column(name, rows) for name in self.shown]
        return [column for column in columns if any(column.cells)]

    def _column(self, name: str, rows: NDArray[np.intp]) -> Column:
        heading = self.headings.get(name) or _HEADINGS.get(name) or name.replace("_", " ")
        if name == "result":
            parts = (self.columns[part][rows].tolist() for part in ("value", "error", "lower", "upper"))
            return Column(heading, list(map(_result, *parts)), True)
        column = self.columns[name][rows]
        if column.dtype.kind != "f":
            cells = ["" if cell is None else str(cell) for cell in column.tolist()]
            return Column(heading, cells, column.dtype.kind in "iu" or name == "line")
        return Column(heading, [self._number(name, number) for number in column.tolist()], True)

    def _number(self, name: str, number: float) -> str:
        if math.isnan(number):
            return ""
        if name == "predicted" and math.isinf(number):
            return "background"
        if name in _WITHOUT_UNITS:
            return format(number, _WITHOUT_UNITS[name])
        return rounded(number, self.precision)


def _result(value: float, error: float, lower: float, upper: float) -> str:
    if not math.isnan(value):
        text = f"{value:.12g}"
    elif math.isnan(upper):
        text = f">{lower:.12g}"
    else:
        text = f"<{upper:.12g}" if math.isnan(lower) else f"{lower:.12g} to {upper:.12g}"
    return text if math.isnan(error) else f"{text} ± {error:.6g}"


@dataclass(frozen=True)
class Analysis:
    """The findings for one sample. One that could not be fitted has a `failure` and nothing else."""

    name: str | None
    count: int
    failure: str | None = None
    title: str = ""
    facts: Sequence[tuple[str, str]] = ()
    """The consensus, the verdict and so on, each under its name."""
    leaders: str = ""
    """The most influential results, as a small table of text."""
    figures: Mapping[str, object] = field(default_factory=dict)
    plots: Sequence[Plot] = ()
    sections: Sequence[Section] = ()


@dataclass(frozen=True)
class Run:
    """All the analyses of one file, and what is needed to repeat them."""

    source: str
    sha256: str
    command: str
    reading: Sequence[tuple[str, str]]
    """How the file was read, each fact under its name."""
    settings: Mapping[str, object]
    analyses: Sequence[Analysis]
