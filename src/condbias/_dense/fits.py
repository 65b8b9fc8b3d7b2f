"""The outcomes of a fit and of its deletions, for a given W."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from condbias._dense.case import Case, blank_outcomes, chunks
from condbias._dense.moments import Predictions, solve
from condbias._dense.regression import Regression, first_dependent, independent_columns
from condbias._problem import Deletions
from condbias._status import Status
from condbias._types import Array, Positions

NOBODY = np.empty((1, 0), dtype=np.intp)
_SPREAD = ["chi2", "chi2_dof", "variance"]


def fit(case: Case, predictions: Predictions | None = None) -> Array:
    """A column with each replicate's outcome."""
    outcomes = _fit(case, predictions)
    if case.prior_is_apart:
        outcomes[_SPREAD] = _fit(_without_prior(case))[_SPREAD]
    return outcomes


def delete(case: Case, deletions: Deletions) -> Array:
    """A row of outcomes for each replicate."""
    outcomes = _delete(case, deletions)
    if case.prior_is_apart:
        outcomes[_SPREAD] = _delete(_without_prior(case), deletions)[_SPREAD]
    return outcomes


def sets_by_size(deletions: Deletions) -> Iterator[tuple[Positions, Positions]]:
    """For each size of set: the sets' numbers, and a row of members for each."""
    sets = np.arange(deletions.count) if deletions.sets is None else deletions.sets
    sizes, units = np.bincount(sets, minlength=deletions.count), sets.argsort(kind="stable")
    starts = sizes.cumsum() - sizes
    for size in np.unique(sizes):
        numbers = np.flatnonzero(sizes == size)
        yield numbers, units[starts[numbers, None] + np.arange(size)]


def _without_prior(case: Case) -> Case:
    return replace(case, prior=None, with_estimate=False, with_risk=False)


def _fit(case: Case, predictions: Predictions | None = None) -> Array:
    if predictions is not None:
        exact = case.factor.order[: case.factor.exact]
        predictions.completed[:, exact] = case.value[:, exact]
    if first_dependent(case) >= 0:
        return _fit_deficient(case)
    outcomes, _ = solve(Regression(case), NOBODY, predictions)
    if not (len(case.factor.order) or case.estimates_coefficient):
        outcomes["offset"] = np.nan
    return outcomes


def _fit_deficient(case: Case) -> Array:
    """The figures that are determined even though some coefficient is not."""
    shape, settings = (len(case.value), 1), case.problem.settings
    if not case.factor.exact:
        return blank_outcomes(shape, Status.NO_EXACT)
    columns, bounds_determined, target_determined = independent_columns(case)
    if not len(columns):
        return blank_outcomes(shape, Status.RANK_DEFICIENT)
    outcomes, _ = solve(Regression(replace(case, design=case.design[:, columns])), NOBODY)
    outcomes["status"] = Status.RANK_DEFICIENT
    if not (bounds_determined and target_determined):
        outcomes["offset"] = outcomes["unit_risk"] = np.nan
    if settings.joint and not bounds_determined:
        outcomes["sigma"] = settings.sigma
    return outcomes


def _delete(case: Case, deletions: Deletions) -> Array:
    factor = case.factor
    regression = Regression(case) if factor.exact and first_dependent(case) < 0 else None
    outcomes = blank_outcomes((len(case.value), deletions.count))
    for numbers, members in sets_by_size(deletions):
        doubted = np.ones((len(outcomes), len(numbers)), dtype=bool)
        if regression is not None:
            size = members.shape[1]
            dimension = case.design.shape[1] + factor.bounded + size
            for part in chunks(len(numbers), size * len(factor.order) + (factor.bounded + 1) * dimension):
                outcomes[:, numbers[part]], doubted[:, part] = solve(regression, members[part])
        for column in np.flatnonzero(doubted.any(axis=0)):
            replicates = np.flatnonzero(doubted[:, column])
            reduced = case.select(replicates).without(members[column], factor.extra)
            outcomes[replicates, numbers[column]] = _fit(reduced)[:, 0]
    return outcomes
