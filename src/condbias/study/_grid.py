"""The cells of a study."""

import itertools
import math
import reprlib
from collections.abc import Collection, Mapping, Set
from typing import Any

import numpy as np

from condbias._display.text import printable

Cell = dict[str, Any]

_MAX_CELLS = 10**6
_RESERVED = ("rng", "size", "metric", "mean", "mc_error", "failed")


def check_grid(grid: Mapping[str, Collection[Any]]) -> dict[str, list[Any]]:
    """The grid as plain lists."""
    if not isinstance(grid, Mapping):
        raise TypeError(
            f"grid must map parameter names to lists, such as {{'n': [6, 57]}}, not {reprlib.repr(grid)}. "
            "Pass {} for a single cell."
        )
    for name, values in grid.items():
        _check_parameter(name, values)
    count = math.prod(len(values) for values in grid.values())
    if count > _MAX_CELLS:
        raise ValueError(f"The grid has {count:,} cells, and the limit is {_MAX_CELLS:,}. Split the study.")
    return {name: list(map(_plain, values)) for name, values in grid.items()}


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


def _check_parameter(name: object, values: Any) -> None:
    if not isinstance(name, str):
        raise TypeError(f"The grid's names must be strings, not {name!r}.")
    if name in _RESERVED:
        raise ValueError(
            f"Rename the grid's parameter {name!r}: {', '.join(_RESERVED)} are taken by the trial's "
            "arguments and the result's columns."
        )
    # A set is refused because its order, and so each cell's stream, can change between processes.
    if (
        not isinstance(values, Collection)
        or isinstance(values, str | bytes | Set | Mapping)
        or getattr(values, "ndim", 1) == 0
    ):
        raise TypeError(
            f"grid[{name!r}] must be a list, not {reprlib.repr(values)}. Put a single value in a list too."
        )
    if len(values) == 0:
        raise ValueError(f"grid[{name!r}] is empty. Give it at least one value.")


def cross(grid: dict[str, list[Any]]) -> list[Cell]:
    """Every combination, with the last parameter varying fastest."""
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def describe(cell: Cell) -> str:
    values = ", ".join(f"{name}={reprlib.repr(value)}" for name, value in cell.items())
    return printable(f"the cell {values}") if cell else "the only cell"
