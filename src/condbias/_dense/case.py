"""Replicates that are fitted together, and the table of outcomes that they give."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from condbias._dense.factor import Factor, Kind, factorise
from condbias._kernels import finishing
from condbias._problem import Problem
from condbias._status import Status
from condbias._types import Array, Floats, Poll, Positions

OUTCOME = np.dtype([(name, np.float64) for name in finishing.OUTCOME_FIELDS])
# Working arrays hold about this many numbers.
CHUNK = 1 << 19


@dataclass(frozen=True)
class Case:
    """Replicates that share W, X, l and the kind of each unit."""

    problem: Problem
    matrix: Floats
    factor: Factor
    design: Floats
    target: Floats | None
    prior: Floats | None  # rows (X, y) of unit variance
    value: Floats  # this and the limits have a row for each replicate
    lower: Floats
    upper: Floats
    with_estimate: bool
    with_risk: bool
    poll: Poll

    def select(self, replicates: Positions | slice) -> Case:
        return replace(
            self, value=self.value[replicates], lower=self.lower[replicates], upper=self.upper[replicates]
        )

    def refactorised(self, kinds: Array, extra: float) -> Case:
        if extra == self.factor.extra and np.array_equal(kinds, self.factor.kinds):
            return self
        population = self.problem.settings.population
        return replace(self, factor=factorise(self.matrix, kinds, extra, population, self.poll))

    def without(self, members: Positions, extra: float) -> Case:
        return self.refactorised(
            after_deleting(self.factor.kinds, members, self.problem.settings.population), extra
        )

    @property
    def prior_is_apart(self) -> bool:
        """A pairwise consensus does not contain the prior's mean, so its error takes no credit for it."""
        settings = self.problem.settings
        return self.prior is not None and not (settings.joint or settings.population)

    @property
    def estimates_coefficient(self) -> bool:
        """Whether the estimate is β itself, so that l is not needed for it."""
        settings = self.problem.settings
        return not settings.population and (
            settings.joint or (self.factor.bounded == 0 and self.prior is None)
        )


def after_deleting(kinds: Array, members: Array, population: bool) -> Array:
    kinds = kinds.copy()
    kinds[members] = Kind.UNOBSERVED if population else Kind.ABSENT
    return kinds


def blank_outcomes(shape: int | tuple[int, ...], status: Status = Status.OK) -> Array:
    outcomes = np.empty(shape, OUTCOME)
    outcomes.view(np.float64).fill(np.nan)
    outcomes["status"] = status
    if status == Status.OK:
        outcomes["tau"] = 0.0
    return outcomes


def scales(problem: Problem, rss: Floats, dof: Floats) -> tuple[Floats, Floats]:
    """σ and the scale of the moments when there are no bounds, with a `dof` for each column of `rss`."""
    sigma, scale = np.empty(rss.shape), np.empty(rss.shape)
    finishing.scales(problem, np.ascontiguousarray(rss), dof, sigma, scale)
    return sigma, scale


def chunks(count: int, numbers_each: int) -> Iterator[slice]:
    step = max(1, CHUNK // max(1, numbers_each))
    return (slice(first, first + step) for first in range(0, count, step))


def times(vectors: Floats, matrices: Floats) -> Floats:
    """Each vector times its matrix. A product for each keeps its bits independent of its neighbours."""
    if vectors.shape[-1] == 1:
        return vectors * matrices[..., 0, :]
    return (np.ascontiguousarray(vectors)[..., None, :] @ matrices)[..., 0, :]


def inner(first: Floats, second: Floats) -> Floats:
    return times(first, np.ascontiguousarray(second)[..., None])[..., 0]
