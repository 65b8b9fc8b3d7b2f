"""The table that a study returns."""

from collections.abc import Iterable, Sequence
from typing import Any, overload

import numpy as np

from condbias._display.tabular import Tabular
from condbias._types import Array

Row = dict[str, Any]


class Results(Tabular, Sequence[Row]):
    """One dict per cell and metric: the cell's parameters, `metric`, `mean`, `mc_error` and `failed`."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._rows = list(rows)

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, position: int) -> Row: ...

    @overload
    def __getitem__(self, position: slice) -> "Results": ...

    def __getitem__(self, position: int | slice) -> "Row | Results":
        return Results(self._rows[position]) if isinstance(position, slice) else dict(self._rows[position])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Results | list):
            return NotImplemented
        try:
            # Unlike ==, this compares array parameters and takes NaN to equal NaN.
            np.testing.assert_equal(self._rows, list(other))
        except AssertionError:
            return False
        return True

    def columns(self) -> dict[str, Array]:
        names = self._rows[0] if self._rows else ()
        return {name: _column([row[name] for row in self._rows]) for name in names}


def _column(values: list[Any]) -> Array:
    kinds = set(map(type, values))
    if kinds <= {int, float} or kinds == {bool}:
        return np.array(values)
    return np.fromiter(values, dtype=object, count=len(values))
