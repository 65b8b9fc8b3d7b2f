"""The Cholesky factor of W, with the exact units first, then the bounded ones, then the unobserved."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy.linalg import lapack

from condbias._types import Array, Floats, Poll, Positions


class Kind(IntEnum):
    EXACT = 0
    BOUNDED = 1
    UNOBSERVED = 2
    ABSENT = 3  # deleted from a consensus


class NotDefiniteError(Exception):
    def __init__(self, row: int) -> None:
        self.row = row


@dataclass(frozen=True)
class Factor:
    """W + extra·I = LL′, on the units that are not absent."""

    kinds: Array
    extra: float
    order: Positions
    exact: int
    bounded: int
    predicted_rows: Floats  # the rows of L after the exact units'
    inverse: Floats  # the transpose of L⁻¹; of the exact units alone in a population

    @property
    def places(self) -> Positions:
        """Where each unit is in `order`, or its length for an absent one."""
        places = np.full(len(self.kinds), len(self.order))
        places[self.order] = np.arange(len(self.order))
        return places


def factorise(matrix: Floats, kinds: Array, extra: float, population: bool, poll: Poll) -> Factor:
    exact, bounded, _, absent = np.bincount(kinds, minlength=len(Kind)).tolist()
    size = len(kinds) - absent
    order = kinds.argsort(kind="stable")[:size]
    in_place = np.array_equal(order, np.arange(len(kinds)))
    # The transpose of a symmetric matrix is the same matrix, in the layout that LAPACK overwrites.
    lower = (matrix.copy() if in_place else matrix[np.ix_(order, order)]).T
    variances = lower.diagonal() + extra
    np.fill_diagonal(lower, variances)
    if size:
        lower, failure = lapack.dpotrf(lower, lower=True, overwrite_a=True)
        lost = lower.diagonal() ** 2 <= (64 + size) * np.finfo(float).eps * variances
        if failure or lost.any():
            lost[failure - 1] |= failure > 0
            raise NotDefiniteError(int(order[lost.argmax()]))
    poll()
    predicted_rows = np.array(lower[exact:], order="C")
    inverse = lower[:exact, :exact] if population else lower
    if len(inverse):
        inverse, _ = lapack.dtrtri(inverse, lower=True, overwrite_c=True)
    poll()
    return Factor(kinds, extra, order, exact, bounded, predicted_rows, inverse.T)
