"""Reads a covariance matrix, and says what is wrong with one that cannot be used."""

from __future__ import annotations

import math
from typing import Any

from condbias._display.text import quote
from condbias._inputs import Units, as_numbers, check_index
from condbias._kernels.dense import symmetrise
from condbias._kernels.figures import LIMIT
from condbias._types import Array, Floats

MOST_UNITS = 10_000


def read_matrices(units: Units, covariance: Any) -> Floats:
    """A private copy of W, shared or one for each replicate."""
    count = units.count
    if count > MOST_UNITS:
        raise ValueError(
            f"There are {count:,} units, and the limit with `covariance` is {MOST_UNITS:,}. "
            "For independent units pass `error` or `variance` instead."
        )
    array = as_numbers(covariance, "covariance")
    stacks = [(1, count, count), (units.replicates, count, count)] if units.batched else []
    if array.shape not in [(count, count), *stacks]:
        batch = f", or {stacks[1]} for one matrix in each replicate" if stacks else ""
        raise ValueError(
            f"covariance has shape {array.shape}, but there are {count} units. "
            f"Give it shape ({count}, {count}){batch}."
        )
    units.note_index(covariance, "covariance", axis=0)
    # Columns that were merely left unnamed are fine, but the same names in another order are not.
    if hasattr(covariance, "iloc") and set(covariance.columns) == set(covariance.index):
        check_index(covariance, "The columns of covariance", covariance.index, "its rows")
    return units.own(array.reshape(-1, count, count)).reshape(-1, count, count)


def why_unusable(matrix: Floats, row: int, labels: Array | None) -> str:
    """Of a matrix that has an impossible entry, or else whose factorisation failed at `row`."""
    entry = symmetrise(matrix)
    return _not_definite(row, labels) if entry is None else _bad_entry(matrix, *entry, labels)


def _name(row: int, labels: Array | None) -> str:
    return str(row) if labels is None else f"{row} ({quote(labels[row])})"


def _bad_entry(matrix: Floats, row: int, column: int, labels: Array | None) -> str:
    above, below = float(matrix[row, column]), float(matrix[column, row])
    if row == column:
        return (
            f"Row {_name(row, labels)}: its variance, on the diagonal of `covariance`, is {above:g}. "
            f"Every unit, even a bounded or missing one, needs one from {LIMIT**-2:g} to {LIMIT**2:g}."
        )
    pair = f"Rows {_name(row, labels)} and {_name(column, labels)}"
    if not (math.isfinite(above) and math.isfinite(below)):
        return (
            f"{pair}: their entry in `covariance` is missing or infinite. Fill in both triangles, "
            "with 0 for independent units."
        )
    correlation = below / math.sqrt(matrix[row, row] * matrix[column, column])
    if abs(correlation) < 1 - 1e-13:
        return (
            f"{pair}: `covariance` is not symmetric, with {above:.9g} above the diagonal and {below:.9g} "
            "below it. Make the two equal."
        )
    return (
        f"{pair}: `covariance` is not positive definite, as their correlation is {correlation:.6g}. "
        "It must be strictly between -1 and 1: check that the diagonal holds variances, and that no unit "
        "is repeated."
    )


def _not_definite(row: int, labels: Array | None) -> str:
    return (
        f"Row {_name(row, labels)}: `covariance` is not positive definite, as this unit's correlations with "
        "the others leave it no variance of its own. Check them, or drop a unit that is derived from others."
    )
