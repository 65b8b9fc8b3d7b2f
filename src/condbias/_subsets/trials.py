"""Tries sets on any kind of problem: one fit without all but one member gives every last member by downdates."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from condbias._problem import Deletions, Problem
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

    @property
    def count(self) -> int:
        return int(self.candidates.shape[1])

    def part(self, which: Array | slice) -> Trials:
        return Trials(
            self.problem, self.rows[which], self.candidates[which], self.whole[which], self.signs[which]
        )

    @cached_property
    def seconds(self) -> float:
        """A rough time to complete one set in every way."""
        one = _pick(self.problem, self.rows[:1])
        each = 5e-7 if one.settings.joint and one.limit_count() else 2e-8
        deletions = one.seconds(["estimate"], Deletions(one.units))
        return 2e-6 + 1e-8 * one.units + each * self.count + deletions

    @property
    def block(self) -> int:
        """How many sets to complete at a time."""
        return max(1, _BLOCK // (self.problem.units * self.problem.coefficients))

    def complete(self, stems: Positions) -> tuple[Floats, Floats]:
        """The estimate without each stem and each further candidate, and how far that is the wanted way.

        Both have shape (replicates, stems, candidates). A set that is undetermined, or repeats a member,
        gains minus infinity.
        """
        replicates, units = len(self.rows), self.problem.units
        flags = np.zeros((replicates, len(stems), units), dtype=bool)
        np.put_along_axis(flags, self.candidates[:, stems], True, axis=2)
        rows = self.rows if replicates == 1 else self.rows.repeat(len(stems))
        batch = replace(
            _pick(self.problem, rows).without(flags.reshape(-1, units)), replicates=replicates * len(stems)
        )
        estimates = batch.evaluate(["estimate"], Deletions(units))["estimate"].reshape(flags.shape)
        if self.count < units:
            estimates = np.take_along_axis(estimates, self.candidates[:, None], axis=2)
        gains = estimates - self.whole[:, None, None]
        signs = self.signs[:, None, None]
        gains = np.fmax(gains * signs if signs.any() else np.abs(gains), -np.inf)
        np.put_along_axis(gains, stems[None], -np.inf, axis=2)
        return estimates, gains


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
        yield Trials(problem, alike, candidates, whole[alike], signs[alike])


def _pick(problem: Problem, rows: Positions) -> Problem:
    """The batch made of these replicates."""
    if problem.replicates == 1:
        return problem
    given = {field.name: getattr(problem, field.name) for field in fields(problem) if field.init}
    own = {
        name: array[rows]
        for name, array in given.items()
        if isinstance(array, np.ndarray) and array.ndim > 1 and len(array) == problem.replicates
    }
    return replace(problem, replicates=len(rows), **own)
