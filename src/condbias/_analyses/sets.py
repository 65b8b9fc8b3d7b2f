"""Moves figures between units and the sets that they belong to, such as groups or laboratories."""

from collections.abc import Iterator

import numpy as np

from condbias._types import Array, Positions


class Sets:
    """`numbers` gives each unit's set. They run from 0, and none is left out."""

    def __init__(self, numbers: Positions) -> None:
        self.numbers, self._sizes = numbers, np.bincount(numbers)
        self._order, self._starts = numbers.argsort(kind="stable"), self._sizes.cumsum() - self._sizes

    def __len__(self) -> int:
        return len(self._sizes)

    def gather(self, combine: np.ufunc, rows: Array) -> Array:
        """From a column for each unit to one for each set."""
        return combine.reduceat(rows[:, self._order], self._starts, axis=1)

    def spread(self, rows: Array) -> Array:
        """From a column for each set to one for each unit."""
        return rows[:, self.numbers]

    def by_size(self) -> Iterator[tuple[Positions, Positions]]:
        """The sets of each size in turn, with a row of members for each."""
        for size in np.unique(self._sizes):
            alike = np.flatnonzero(self._sizes == size)
            yield alike, self._order[self._starts[alike, None] + np.arange(size)]


class Singletons:
    """Each unit as a set of its own, which needs no copies."""

    def gather(self, combine: np.ufunc, rows: Array) -> Array:
        return rows

    def spread(self, rows: Array) -> Array:
        return rows
