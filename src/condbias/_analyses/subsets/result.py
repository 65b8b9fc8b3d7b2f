"""A set of units, and what deleting them together does."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from textwrap import fill
from typing import Any

import numpy as np

from condbias._display.rounding import rounded
from condbias._display.tabular import Tabular, html_paragraph
from condbias._kernels.figures import shaped
from condbias._problems.base import Deletions, Problem
from condbias._problems.replicates import labels_at
from condbias._types import Array, Figure, Flags, Floats, Positions


@dataclass
class Found:
    """A set for each replicate, filled in by the searches. Where there is none the estimate is NaN."""

    positions: Positions  # padded with -1
    estimate: Floats
    bias: Floats
    optimal: Flags

    @classmethod
    def nothing(cls, replicates: int, width: int) -> Found:
        positions = np.full((replicates, width), -1, dtype=np.intp)
        estimate = np.full(replicates, np.nan)
        return cls(positions, estimate, estimate.copy(), np.zeros(replicates, dtype=bool))

    def part(self, rows: slice) -> Found:
        """A view of some replicates."""
        return Found(self.positions[rows], self.estimate[rows], self.bias[rows], self.optimal[rows])

    def put(self, rows: Any, sets: Positions, estimate: Figure, bias: Figure) -> None:
        size = sets.shape[-1]
        if (missing := size - self.positions.shape[1]) > 0:
            self.positions = np.pad(self.positions, ((0, 0), (0, missing)), constant_values=-1)
        self.positions[rows, :size], self.positions[rows, size:] = np.sort(sets), -1
        self.estimate[rows], self.bias[rows] = estimate, bias

    def sizes(self) -> Positions:
        sizes: Positions = np.count_nonzero(self.positions >= 0, axis=1)
        return sizes


@dataclass(frozen=True, eq=False, repr=False)
class Subset(Tabular):
    """A set of units to delete together, with a row for each. In a batch everything gains a leading axis."""

    _problem: Problem
    _found: Found

    def _of_members(self, rows: Floats) -> Floats:
        positions = self._found.positions
        members = np.where(positions < 0, np.nan, np.take_along_axis(rows, positions, 1))
        own: Floats = shaped(self._problem, members)
        return own

    @property
    def positions(self) -> Positions:
        """The members, in input order. In a batch, -1 pads a set that is shorter than the others."""
        positions: Positions = shaped(self._problem, self._found.positions)
        return positions

    @property
    def labels(self) -> Array:
        """The members' labels, or their positions if there are none. Padding has the label None."""
        return labels_at(self._problem, self.positions)

    @property
    def size(self) -> Figure:
        """The number of members."""
        return shaped(self._problem, self._found.sizes())

    @property
    def bias(self) -> Figure:
        """The estimate less the estimate without the set: positive if the set pulls it up."""
        return shaped(self._problem, self._found.bias)

    @property
    def estimate(self) -> Figure:
        """The estimate without the set. In a batch it is NaN where no set was found."""
        return shaped(self._problem, self._found.estimate)

    @property
    def optimal(self) -> Figure:
        """Whether it is proven that no set moves the estimate further or, for `smallest_set`, is smaller."""
        return shaped(self._problem, self._found.optimal)

    @property
    def value(self) -> Floats:
        """The members' values, with NaN for each that is not exact."""
        return self._of_members(self._problem.value)

    @cached_property
    def own_bias(self) -> Floats:
        """The bias from deleting each member alone."""
        problem = self._problem
        return self._of_members(problem.evaluate(["bias"], Deletions(problem.units))["bias"])

    def columns(self) -> dict[str, Array]:
        columns = {"label": self.labels, "value": self.value, "own_bias": self.own_bias}
        if self._problem.labels is not None:
            columns["position"] = self.positions
        if self._problem.batched:
            columns |= {name: getattr(self, name)[:, None] for name in ("bias", "estimate", "optimal")}
        return columns

    def _heading(self) -> list[str]:
        if self._problem.batched:
            return []
        before, size = self.estimate + self.bias, self.size
        if not size:
            return [f"The estimate is already {before:.8g}, with nothing deleted."]
        noun = "unit" if self._problem.settings.population else "result"
        members = f"this {noun}" if size == 1 else f"these {size:,} {noun}s"
        start, end, shift = (rounded(x, abs(self.bias)) for x in (before, self.estimate, self.bias))
        proof = "The set is proven optimal."
        if not self.optimal:
            proof = "There were too many sets to try them all, so a better one may exist."
        move = f"Deleting {members} moves the estimate from {start} to {end}."
        return [move, f"The bias is {shift}.", proof]

    def __repr__(self) -> str:
        table = super().__repr__() if self._problem.batched or self.size else ""
        return "\n".join([*(fill(line, 80) for line in self._heading()), "", table]).strip("\n")

    def _repr_html_(self) -> str:
        return html_paragraph(" ".join(self._heading())) + super()._repr_html_()
