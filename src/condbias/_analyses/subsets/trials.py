"""Tries sets on any problem: one fit without a stem gives, by downdates, every set with one more member."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from condbias._problems.base import Deletions, Problem
from condbias._problems.replicates import own_arrays, select
from condbias._types import Array, Flags, Floats, Positions

# About this many numbers are held at a time.
_BLOCK = 1 << 19


@dataclass(frozen=True)
class Trials:
    """Some replicates that have equally many candidates. A set is written as places among the candidates."""

    problem: Problem
    rows: Positions  # the replicates
    candidates: Positions  # a row for each of them
    whole: Floats  # their estimates
    signs: Positions  # the way to move them, or 0 for either
    bounded: bool  # whether any candidate is

    @property
    def count(self) -> int:
        return int(self.candidates.shape[1])

    def part(self, which: Array | slice) -> Trials:
        own = self.rows[which], self.candidates[which], self.whole[which], self.signs[which]
        return Trials(self.problem, *own, self.bounded)

    def batch(self, copies: int = 1) -> Problem:
        """These replicates as a problem, with each repeated. Arrays that they share are not copied."""
        problem, replicates = self.problem, len(self.rows) * copies
        if problem.replicates == 1:
            return problem if copies == 1 else replace(problem, replicates=copies)
        rows = self.rows if len(self.rows) == 1 else self.rows.repeat(copies)
        return select(problem, rows, replicates)

    @cached_property
    def seconds(self) -> float:
        """A rough time to complete one set in every way."""
        one = self.part(slice(1)).batch()
        seconds = 2e-6 + 1e-8 * one.units + 2e-8 * self.count
        seconds += one.seconds(["estimate"], Deletions(one.units))
        if one.settings.joint and self.bounded:
            seconds += 5e-7 * self.count + 1e-5 * one.limit_count()
        return seconds

    @cached_property
    def block(self) -> int:
        """How many sets to complete at a time."""
        problem = self.problem
        copied = max((array[0].size for array in own_arrays(problem).values()), default=0)
        return max(1, _BLOCK // max(copied, problem.units * problem.coefficients))

    def complete(self, stems: Positions) -> Floats:
        """The estimate without each stem and each further candidate: (replicates, stems, candidates).

        It is NaN where it is undetermined, or the candidate is in the stem.
        """
        units = self.problem.units
        flags = np.zeros((len(self.rows), len(stems), units), dtype=bool)
        np.put_along_axis(flags, self.candidates[:, stems], True, axis=2)
        batch = self.batch(len(stems)).without(flags.reshape(-1, units))
        estimates = batch.evaluate(["estimate"], Deletions(units))["estimate"].reshape(flags.shape)
        if self.count < units:
            estimates = np.take_along_axis(estimates, self.candidates[:, None], axis=2)
        np.put_along_axis(estimates, stems[None], np.nan, axis=2)
        return estimates


def trials_of(problem: Problem, wanted: Flags, whole: Floats, signs: Positions) -> Iterator[Trials]:
    """The wanted replicates, grouped so that each is searched just as it would be alone."""
    if not wanted.any():
        return
    shape = problem.replicates, problem.units
    exact, bounded = np.broadcast_to(problem.exact(), shape), np.broadcast_to(problem.bounded(), shape)
    limits = sum(np.isfinite(side).sum(axis=1) for side in problem.limits())
    rows = np.flatnonzero(wanted)
    counts = np.stack(np.broadcast_arrays(exact.sum(axis=1), bounded.sum(axis=1), limits))[:, rows]
    order = np.lexsort(counts)
    for alike in np.split(rows[order], 1 + np.flatnonzero(np.diff(counts[:, order]).any(axis=0))):
        candidates = np.nonzero(exact[alike] | bounded[alike])[1].reshape(len(alike), -1)
        yield Trials(problem, alike, candidates, whole[alike], signs[alike], bool(bounded[alike[0]].any()))
