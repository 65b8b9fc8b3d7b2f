"""The inputs of one call that have an entry for each unit."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from condbias._inputs.frames import check_index, is_masked, is_pandas
from condbias._inputs.labels import as_labels
from condbias._inputs.numbers import as_numbers
from condbias._kernels.memory import copied_rows, empty_rows, plain_row
from condbias._types import Array, Floats

# Below this many numbers a copy is made at once rather than piece by piece beside the fit.
_SMALL = 1 << 16


class Units:
    """The shape and labels that all inputs of one call share, and the copies still to be made of them."""

    batched = False
    index: Any = None
    _indexed_by = ""
    _replicate_index: Any = None

    def __init__(self, value: Any, name: str) -> None:
        self.name = name
        self.pending: list[tuple[Floats, Array]] = []
        row = plain_row(value)
        self.value = self._read(value, name) if row is None else row
        self.replicates, self.count = self.value.shape

    def _read(self, value: Any, name: str) -> Floats:
        array = as_numbers(value, name)
        if array.ndim not in (1, 2):
            raise ValueError(
                f"{name} has shape {array.shape}. Pass one number for each unit, "
                "or a row of them for each replicate."
            )
        self.batched = array.ndim == 2
        if array.shape[-1] == 0:
            raise ValueError(f"{name} is empty. At least one exact result is needed.")
        if array.shape[-1] == 1 < len(array) and hasattr(value, "columns"):
            raise ValueError(
                f"{name} is a table of one column, which would be {len(array):,} replicates of one unit "
                "each. Pass the column itself, as table[name]."
            )
        if self.batched and is_pandas(value):
            self._replicate_index = value.index
        return self._keep(array, value, name)

    def note_index(self, data: Any, name: str, axis: int = -1) -> None:
        """Remember the pandas index along the units, and refuse one that disagrees with it."""
        check_index(data, name, self.index, self._indexed_by, axis)
        if self.index is None and is_pandas(data):
            self.index, self._indexed_by = data.axes[axis], name

    def _keep(self, array: Array, data: Any, name: str) -> Floats:
        """The array that was read from `data`, which is a copy already if that was a list or masked."""
        if array is not data:
            self.note_index(data, name)
            if isinstance(data, list | tuple) or is_masked(data):
                return np.ascontiguousarray(array).reshape(-1, array.shape[-1])
        return self.own(array)

    def own(self, array: Array) -> Floats:
        """A private float64 copy with a row for each entry of the first axis. A large one is filled later."""
        if array.size < _SMALL or array.ndim == 1 or len(array) == 1:
            return copied_rows(array)
        copy = empty_rows(len(array), math.prod(array.shape[1:]))
        self.pending.append((copy.reshape(array.shape), array))
        return copy

    def rows(self, data: Any, name: str) -> Floats | None:
        """An input with a number for each unit, as one shared row or one row for each replicate."""
        if data is None:
            return None
        if (row := plain_row(data, self.count)) is not None:
            return row
        array = as_numbers(data, name)
        if array.shape == (self.count,):
            return self._keep(array, data, name)
        shapes = (
            {(1, self.count), (self.replicates, self.count), (self.replicates, 1)} if self.batched else set()
        )
        if array.ndim and array.shape not in shapes:
            given = (self.replicates, self.count) if self.batched else (self.count,)
            raise ValueError(
                f"{name} has shape {array.shape}, but {self.name} has shape {given}. "
                "Give one entry for each unit, with NaN where there is none."
            )
        if array.ndim and len(array) == self.replicates:
            check_index(data, name, self._replicate_index, self.name, axis=0)
        if array.ndim and array.shape[1] == self.count:
            return self._keep(array, data, name)
        return self.own(np.broadcast_to(array, (len(array) if array.ndim else 1, self.count)))

    def names(self, data: Any, name: str) -> Array:
        """An input with a label for each unit."""
        array = as_labels(data, name, self.count)
        self.note_index(data, name)
        return array

    def labels(self, labels: Any) -> Array | None:
        """Those given, or else the pandas index. Call this after every other input has been seen."""
        if labels is not None:
            return self.names(labels, "labels")
        return None if self.index is None else as_labels(self.index, "labels", self.count)

    def describe(self, labels: Any) -> dict[str, Any]:
        """A problem's fields for its shape and labels."""
        shape = {"replicates": self.replicates, "units": self.count, "batched": self.batched}
        return {**shape, "value": self.value, "labels": self.labels(labels), "index": self.index}
