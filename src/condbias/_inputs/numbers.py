"""Turns any array-like into real numbers, or says which entry is not one."""

from __future__ import annotations

from typing import Any

import numpy as np

from condbias._display.text import quote
from condbias._inputs.frames import is_masked, is_pandas, is_pandas_null
from condbias._kernels.figures import LIMIT
from condbias._types import Array

_REAL = "dfe?" + np.typecodes["AllInteger"]
_PLAIN = frozenset({float, int, bool, type(None), np.float64, np.float32, np.int64, np.int32})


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
    if is_pandas_null(data):
        return np.array(np.nan)
    array = np.asarray(data)
    if is_masked(data):
        blank = np.nan if array.dtype.kind in "fiub" else np.array(None)
        array = np.where(np.ma.getmaskarray(data), blank, array)
    if array.dtype.kind in "cmMV":
        raise TypeError
    if is_pandas(data) and array.dtype.kind == "O":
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
