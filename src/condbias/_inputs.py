"""Turns users' array-likes into the arrays that the kernels read."""

from __future__ import annotations

import math
import operator
import os
from collections.abc import Iterator, Sequence, Set
from typing import Any

import numpy as np

from condbias._kernels.figures import LIMIT
from condbias._kernels.labels import number_labels
from condbias._kernels.memory import copied_rows, empty_rows, plain_row
from condbias._text import clipped, printable
from condbias._types import Array, Flags, Floats, Positions

# Below this many numbers a copy is made at once rather than piece by piece beside the fit.
_SMALL = 1 << 16
_REAL = "dfe?" + np.typecodes["AllInteger"]
_PLAIN = frozenset({float, int, bool, type(None), np.float64, np.float32, np.int64, np.int32})


def quote(label: object) -> str:
    """A user's label as it appears in a message."""
    return clipped(printable(repr(label.item() if isinstance(label, np.generic) else label)), 60)


def as_numbers(data: Any, name: str) -> Array:
    """A real array, which may share memory with `data`. Whatever is masked or null becomes NaN."""
    if type(data) is np.ndarray and data.dtype.char in _REAL:
        return data
    if type(data) is float or (type(data) is int and abs(data) < LIMIT):
        return np.array(data, dtype=np.float64)
    try:
        with np.errstate(all="ignore"):
            return _convert(data)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(_why_not_numbers(data, name)) from None


def _convert(data: Any) -> Array:
    if isinstance(data, list | tuple) and not _PLAIN.issuperset(map(type, data)):
        # NumPy would drop the mask of a row, and refuse a pandas null.
        return np.array([_convert(row) for row in data])
    if _is_pandas_null(data):
        return np.array(np.nan)
    array = np.asarray(data)
    if _is_masked(data):
        blank = np.nan if array.dtype.kind in "fiub" else np.array(None)
        array = np.where(np.ma.getmaskarray(data), blank, array)
    if array.dtype.kind in "cmMV":
        raise TypeError
    if _is_pandas(data) and array.dtype.kind == "O":
        array = data.to_numpy(dtype=object, na_value=np.nan)
    return np.asarray(array, dtype=np.float64)


def _why_not_numbers(data: Any, name: str) -> str:
    try:
        cells = np.asarray(data, dtype=object)
    except ValueError:
        cells = np.empty(0, dtype=object)
    for index, cell in np.ndenumerate(cells):
        if isinstance(cell, list | tuple) or getattr(cell, "ndim", 0) > 0:
            return f"{name} has rows of unequal length. Pad the shorter ones with NaN."
        try:
            _convert(cell)
        except (TypeError, ValueError, OverflowError):
            if not index:
                return f"{name} is {quote(cell)}. Give a real number, or a list or array of them."
            return (
                f"{name}[{', '.join(map(str, index))}] is {quote(cell)}, which is not a real number. Put NaN "
                "for a missing or bounded result, and a limit in `lower` or `upper`; cb.read_table does that "
                "for a file."
            )
    return f"{name} must be an array of real numbers."


def _is_pandas(data: Any) -> bool:
    return hasattr(data, "iloc")


def _is_pandas_null(data: Any) -> bool:
    return type(data).__name__ == "NAType"


def _is_masked(data: Any) -> bool:
    # The first tests spare ordinary input the import of numpy.ma.
    return type(data) is not np.ndarray and isinstance(data, np.ndarray) and np.ma.isMaskedArray(data)


def check_index(data: Any, name: str, index: Any, owner: str, axis: int = -1) -> None:
    """Refuse a pandas input whose index along the units is not `index`, if there is one."""
    if index is not None and _is_pandas(data) and not data.axes[axis].equals(index):
        raise ValueError(
            f"{name} and {owner} have different pandas indexes, so their rows may not match. "
            "Align them with .reindex, or pass .to_numpy() to match by position."
        )


def pandas_names(data: Any) -> list[Any] | None:
    return list(data.axes[-1]) if _is_pandas(data) else None


def check_order(names: list[Any] | None, owner: str, coefficients: Array | None) -> None:
    """Refuse a pandas input that names the coefficients, but in another order than the model's."""
    if names is None or coefficients is None or names == (wanted := coefficients.tolist()):
        return
    if set(names) == set(wanted):
        raise ValueError(
            f"{owner} names the coefficients in another order than the model, whose own follow the columns "
            f"of X or the groups' first appearance. Reorder it with .reindex({quote(wanted)})."
        )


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
        if self.batched and _is_pandas(value):
            self._replicate_index = value.index
        return self._keep(array, value, name)

    def note_index(self, data: Any, name: str, axis: int = -1) -> None:
        """Remember the pandas index along the units, and refuse one that disagrees with it."""
        check_index(data, name, self.index, self._indexed_by, axis)
        if self.index is None and _is_pandas(data):
            self.index, self._indexed_by = data.axes[axis], name

    def _keep(self, array: Array, data: Any, name: str) -> Floats:
        """The array that was read from `data`, which is a copy already if that was a list or masked."""
        if array is not data:
            self.note_index(data, name)
            if isinstance(data, list | tuple) or _is_masked(data):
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


def as_labels(data: Any, name: str, count: int) -> Array:
    """A private array of `count` labels of any kind."""
    if isinstance(data, str):
        raise ValueError(f"{name} is the text {quote(data)}. Pass the column itself: a label for each unit.")
    if type(data) is np.ndarray:
        array = data.copy()
    elif isinstance(data, list | tuple) and _are_small_numbers(data):
        array = np.array(data)
    elif isinstance(data, Sequence) and not isinstance(data, range):
        array = np.fromiter(data, dtype=object, count=len(data))
    elif _is_masked(data):
        array = np.array(data.tolist())
    else:
        array = np.array(data)
    if array.shape != (count,):
        raise ValueError(
            f"{name} has shape {array.shape}, but there are {count} units. Give one label for each."
        )
    return array


def _are_small_numbers(labels: Sequence[Any]) -> bool:
    """Whether NumPy keeps these apart. It would trim or pad text, and round huge or mixed numbers."""
    return (
        len(set(map(type, labels))) == 1
        and isinstance(labels[0], int | float | np.number)
        and max(labels) < 2**63 - 1
    )


def factorize(labels: Array, name: str) -> tuple[Positions, Array]:
    """Number the labels in order of first appearance. Returns each unit's number, and the distinct labels."""
    try:
        codes, firsts = number_labels(labels)
    except TypeError:
        raise ValueError(f"{name} holds labels that cannot be compared. Use text or numbers.") from None
    distinct = labels[firsts]
    if labels.dtype.kind not in "iubSU":
        for label, position in zip(distinct.tolist(), firsts.tolist(), strict=True):
            if label is None or _is_pandas_null(label) or label != label:
                raise ValueError(f"{name} is missing at row {position}. Give every unit a label.")
    return codes, distinct


def as_selection(positions: Any, replicates: int, count: int, index: Any = None) -> Flags:
    """Positions, or a mask along `index`, as flags with one shared row or one row for each replicate."""
    if _is_masked(positions):
        positions = positions.filled(False) if positions.dtype.kind == "b" else positions.tolist()
    try:
        array = np.asarray(list(positions) if isinstance(positions, Set | Iterator) else positions)
    except ValueError:
        raise ValueError(
            "The lists of positions differ in length. Pass a mask with a row for each replicate instead."
        ) from None
    if array.size and array.dtype.kind not in "iub":
        stray = next((cell for cell in array.flat if not isinstance(cell, int)), array.flat[0])
        raise ValueError(
            f"Positions are whole numbers counted from 0, not {quote(stray)}. "
            "To choose by label, pass a mask such as fit.data.labels == label."
        )
    if array.dtype.kind == "b":
        check_index(positions, "The mask", index, "the fit")
    rows = np.atleast_2d(array)
    if (
        rows.ndim > 2
        or len(rows) not in (1, replicates)
        or (array.dtype.kind == "b" and rows.shape[1] != count)
    ):
        raise ValueError(
            f"The positions have shape {array.shape}. Give a list of them, one list for each replicate, "
            f"or a mask of {count} flags."
        )
    if array.dtype.kind == "b":
        return np.array(rows, order="C")
    outside = rows[(rows >= count) | (rows < -count)]
    if outside.size:
        raise ValueError(f"Position {outside[0]} is out of range: the {count} units are at 0 to {count - 1}.")
    flags = np.zeros((len(rows), count), dtype=bool)
    flags[np.arange(len(rows))[:, None], rows.astype(np.intp)] = True
    return flags


def choice(given: Any, name: str, options: tuple[str, ...]) -> str:
    if not isinstance(given, str) or given not in options:
        raise ValueError(f"{name} is {quote(given)}. Choose from: {', '.join(map(repr, options))}.")
    return given


def whole_number(given: Any, name: str, least: int) -> int:
    try:
        number = operator.index(given)
    except TypeError:
        number = least - 1
    if number < least:
        raise ValueError(f"{name} is {quote(given)}. It must be a whole number, at least {least}.")
    return number


def positive_number(given: Any, name: str, pointer: str = "") -> float:
    number = _one_number(given, name, pointer)
    if not 1 / LIMIT <= number <= LIMIT:
        raise ValueError(f"{name} is {number:g}. It must be positive, from {1 / LIMIT:g} to {LIMIT:g}.")
    return number


def fraction(given: Any, name: str) -> float:
    number = _one_number(given, name)
    if not 0 < number < 1:
        raise ValueError(
            f"{name} is {number:g}. It must be a fraction between 0 and 1, such as 0.95 for 95%."
        )
    return number


def _one_number(given: Any, name: str, pointer: str = "") -> float:
    array = as_numbers(given, name)
    if array.ndim:
        raise ValueError(f"{name} is one number, not an array. {pointer}".rstrip())
    return float(array)


def worker_count(workers: Any) -> int:
    """-1 means one for each processor that this process may use."""
    if type(workers) is int and workers > 0:
        return workers
    if isinstance(workers, int | np.integer) and workers == -1:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return whole_number(workers, "workers", 1)
