"""The table that `read_table` returns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from condbias._display.tabular import Tabular, format_columns
from condbias._types import Array, Floats, Positions
from condbias.table.problems import quote

_ROWS_SHOWN = 12
_ARRAYS = ("labels", "line", "each", "lab", "group", "value", "error", "lower", "upper")


def text_array(texts: list[str]) -> NDArray[np.object_]:
    return np.fromiter(texts, object, len(texts))


@dataclass(frozen=True, eq=False, repr=False)
class Table(Tabular):
    """Results in file order, as read-only arrays with one entry each.

    Attributes
    ----------
    value, lower, upper
        NaN marks a result that is not exact, and an open side.
    error
        Standard deviations, NaN for a limit without one. None if the file has no errors.
    labels, group, lab, each
        Text. All but `labels` are None if there is no such column.
    line
        Each result's line in the file, or row in the sheet, counted from 1.
    sheet
        The name of the sheet that was read; None for a text file.
    skipped_lines
        Lines that were passed over because they hold no result; `skipped` is their number.
    omitted
        The number of rows left out by `omit` and `select`.
    unused_lab
        The header of a column of laboratories that was found but not used, because it has empty cells or
        names that differ only in how they are typed. Naming it as `lab` lists them.
    """

    value: Floats
    error: Floats | None
    lower: Floats
    upper: Floats
    group: NDArray[np.object_] | None
    lab: NDArray[np.object_] | None
    each: NDArray[np.object_] | None
    line: NDArray[np.int64]
    sheet: str | None
    skipped_lines: tuple[int, ...]
    omitted: int
    unused_lab: str | None
    _headers: tuple[tuple[str, str], ...]
    # Making a string for each row takes longer than reading the numbers, so it waits until they are wanted.
    _labels: NDArray[np.object_] | Callable[[], list[str]]

    def __post_init__(self) -> None:
        for field in vars(self).values():
            if isinstance(field, np.ndarray):
                field.setflags(write=False)

    @property
    def labels(self) -> NDArray[np.object_]:
        labels = self._labels
        if callable(labels):
            labels = text_array(labels())
            labels.setflags(write=False)
            object.__setattr__(self, "_labels", labels)
        return labels

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_labels": self.labels}

    def _arrays(self) -> dict[str, Any]:
        return {name: array for name in _ARRAYS if (array := getattr(self, name)) is not None}

    def __len__(self) -> int:
        return len(self.value)

    @property
    def headers(self) -> dict[str, str]:
        """The header of each column that was used, by role: "value", "error", "label" and so on."""
        return dict(self._headers)

    @property
    def skipped(self) -> int:
        return len(self.skipped_lines)

    def split(self) -> "dict[str | None, Table]":
        """One table for each value of `each`, in order of first appearance; {None: self} without `each`.

        The parts keep the whole file's `skipped` and `omitted`.
        """
        if self.each is None:
            return {None: self}
        rows: dict[str, list[int]] = {}
        for row, name in enumerate(self.each.tolist()):
            rows.setdefault(name, []).append(row)
        return {name: self._take(np.array(own)) for name, own in rows.items()}

    def _take(self, rows: Positions) -> "Table":
        arrays = {name: array[rows] for name, array in self._arrays().items()}
        return replace(self, _labels=arrays.pop("labels"), **arrays)

    def columns(self) -> dict[str, Array]:
        return {"label" if name == "labels" else name: array for name, array in self._arrays().items()}

    def __repr__(self) -> str:
        counts = f"Table of {len(self):,} results, {np.isnan(self.value).sum():,} of them limits"
        if self.skipped:
            counts += f"; rows with no result: {self.skipped:,}"
        if self.omitted:
            counts += f"; rows left out: {self.omitted:,}"
        used = ", ".join(f"{role} {quote(name)}" for role, name in self._headers)
        shown = {
            name: array
            for name, array in self.columns().items()
            if name not in ("lower", "upper") or not np.isnan(array).all()
        }
        return f"{counts}\nColumns: {used}\n{format_columns(shown, _ROWS_SHOWN)}"
