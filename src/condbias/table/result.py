"""The table that `read_table` returns."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._text import printable
from .problems import quote

if TYPE_CHECKING:
    import pandas

_ROWS_SHOWN = 10
_ARRAYS = ("line", "labels", "each", "lab", "group", "value", "error", "lower", "upper")


@dataclass(frozen=True, eq=False, repr=False)
class Table:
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
    """

    value: NDArray[np.float64]
    error: NDArray[np.float64] | None
    lower: NDArray[np.float64]
    upper: NDArray[np.float64]
    labels: NDArray[np.object_]
    group: NDArray[np.object_] | None
    lab: NDArray[np.object_] | None
    each: NDArray[np.object_] | None
    line: NDArray[np.int64]
    sheet: str | None
    skipped_lines: tuple[int, ...]
    omitted: int
    _columns: tuple[tuple[str, str], ...]

    def __post_init__(self) -> None:
        for array in self._arrays().values():
            array.flags.writeable = False

    def _arrays(self) -> dict[str, Any]:
        return {name: array for name in _ARRAYS if (array := getattr(self, name)) is not None}

    def __len__(self) -> int:
        return len(self.value)

    @property
    def columns(self) -> dict[str, str]:
        """The header of each column that was used, by role: "value", "error", "label" and so on."""
        return dict(self._columns)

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

    def _take(self, rows: NDArray[np.intp]) -> "Table":
        return replace(self, **{name: array[rows] for name, array in self._arrays().items()})

    def to_pandas(self) -> "pandas.DataFrame":
        """A data frame indexed by label."""
        import pandas

        return pandas.DataFrame(self._arrays()).set_index("labels").rename_axis("label")

    def _result_text(self, row: int) -> str:
        numbers = [("", self.value[row]), (">", self.lower[row]), ("<", self.upper[row])]
        if self.error is not None:
            numbers.append(("± ", self.error[row]))
        return " ".join(f"{sign}{number:.10g}" for sign, number in numbers if not np.isnan(number))

    def __repr__(self) -> str:
        counts = f"Table of {len(self):,} results, {np.isnan(self.value).sum():,} of them limits"
        if self.skipped:
            counts += f"; rows with no result: {self.skipped:,}"
        if self.omitted:
            counts += f"; rows left out: {self.omitted:,}"
        used = ", ".join(f"{role} {quote(name)}" for role, name in self._columns)
        shown = range(min(len(self), _ROWS_SHOWN))
        texts = {name: array for name, array in self._arrays().items() if array.dtype != np.float64}
        columns = [
            [name, *(printable(str(array[row])[:20]) for row in shown)] for name, array in texts.items()
        ]
        columns.append(["result", *map(self._result_text, shown)])
        padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
        rows = ["  ".join(cells).rstrip() for cells in zip(*padded, strict=True)]
        more = [f"and {len(self) - len(shown):,} more"] if len(self) > len(shown) else []
        return "\n".join([counts, f"Columns: {used}", *rows, *more])
