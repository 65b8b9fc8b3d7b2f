"""Labels of units, and selections of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set
from typing import Any

import numpy as np

from condbias._display.text import quote
from condbias._inputs.frames import check_index, is_masked, is_pandas_null
from condbias._kernels.labels import flag_positions, number_labels
from condbias._types import Array, Flags, Positions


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
    elif is_masked(data):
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
            if label is None or is_pandas_null(label) or label != label:
                raise ValueError(f"{name} is missing at row {position}. Give every unit a label.")
    return codes, distinct


def as_selection(positions: Any, replicates: int, count: int, index: Any = None) -> Flags:
    """Positions, or a mask along `index`, as flags with one shared row or one row for each replicate."""
    if (plain := flag_positions(positions, count)) is not None:
        return plain
    if is_masked(positions):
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
