"""The set of a given size that moves the estimate furthest, and the smallest that moves it past a value."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from condbias._analyses.subsets import greedy
from condbias._analyses.subsets.enumeration import try_every_set
from condbias._analyses.subsets.means import count_fewest, is_mean, push_means
from condbias._analyses.subsets.result import Found, Subset
from condbias._analyses.subsets.trials import Trials, trials_of
from condbias._inputs import as_numbers, choice, whole_number
from condbias._kernels.figures import LIMIT
from condbias._problems.base import Problem
from condbias._types import Flags, Floats, Positions

__all__ = ["Subset", "most_influential", "smallest_set"]

_SIGNS = {"either": 0, "up": 1, "down": -1}


def most_influential(problem: Problem, k: int, direction: str) -> Subset:
    k = whole_number(k, "k", 1)
    sign = _SIGNS[choice(direction, "direction", tuple(_SIGNS))]
    if k > problem.units:
        _refuse_size(problem, k)
    whole, signs = _estimates(problem), np.full(problem.replicates, sign, dtype=np.intp)
    fitted, found = ~np.isnan(whole), Found.nothing(problem.replicates, k)
    push_means(problem, (fitted & is_mean(problem)) * np.intp(k), signs, found)
    if np.count_nonzero(left := fitted & ~found.optimal):
        enough = _candidate_counts(problem) >= k
        if not (problem.batched or enough[0]):
            _refuse_size(problem, k)
        for trials in trials_of(problem, left & enough, whole, signs):
            _furthest(trials, k, found)
    if not problem.batched and math.isnan(found.estimate[0]):
        raise ValueError(
            f"Every set of {k:,} that was tried leaves the estimate undetermined. Choose a smaller k."
        )
    return Subset(problem, found)


def smallest_set(problem: Problem, past: Any) -> Subset:
    levels, whole = _levels(past, problem), _estimates(problem)
    signs = (levels > whole).astype(np.intp) - (levels < whole)
    sizes = count_fewest(problem, levels, signs * is_mean(problem))
    found, already = Found.nothing(problem.replicates, sizes.max(initial=0)), levels == whole
    found.put(already, np.empty(0, dtype=np.intp), levels[already], 0.0)
    found.optimal[:] = already | (sizes < 0)
    push_means(problem, sizes, signs, found)
    for trials in trials_of(problem, (signs != 0) & ~found.optimal, whole, signs):
        _fewest(trials, (signs * levels)[trials.rows], found)
    if not problem.batched and math.isnan(found.estimate[0]):
        claim = "No deletion" if found.optimal[0] else "The search found no deletion that"
        raise ValueError(
            f"{claim} moves the estimate from {whole[0]:.8g} past {levels[0]:.8g}. Choose a nearer value."
        )
    found.optimal &= ~np.isnan(found.estimate)
    found.positions = found.positions[:, : found.sizes().max(initial=0)]
    return Subset(problem, found)


def _estimates(problem: Problem) -> Floats:
    whole: Floats = problem.evaluate(["estimate"])["estimate"][:, 0]
    if not problem.batched and math.isnan(whole[0]):
        raise ValueError("This fit has no estimate to move. Delete fewer units from it first.")
    return whole


def _candidate_counts(problem: Problem) -> Positions:
    counts: Positions = np.count_nonzero(problem.exact() | problem.bounded(), axis=1)
    return counts


def _refuse_size(problem: Problem, k: int) -> NoReturn:
    most = problem.units if problem.batched else _candidate_counts(problem)[0]
    raise ValueError(f"k is {k:,}, but there are only {most:,} units to delete. Choose a smaller k.")


def _levels(past: Any, problem: Problem) -> Floats:
    levels = as_numbers(past, "past").astype(np.float64)
    if levels.ndim and not (problem.batched and levels.shape == (problem.replicates,)):
        raise ValueError(
            f"past has shape {levels.shape}. Give one number or, in a batch, one for each replicate."
        )
    # A list made from a batch's own estimates has NaN for each replicate that failed.
    if (np.abs(levels) > LIMIT).any() or (levels.ndim == 0 and np.isnan(levels)):
        raise ValueError(f"past must be a number within ±{LIMIT:g}: the value for the estimate to pass.")
    return np.full(problem.replicates, levels)


def _put_proven(trials: Trials, best: Found, which: Flags, found: Found) -> None:
    if which.any():
        found.put(trials.rows[which], best.positions[which], best.estimate[which], best.bias[which])
        found.optimal[trials.rows[which]] = True


def _put_searched(one: Trials, best: greedy.Choice, found: Found) -> None:
    estimate = one.signs[0] * best.score
    found.put(one.rows[0], one.candidates[0, best.members], estimate, one.whole[0] - estimate)


def _furthest(trials: Trials, size: int, found: Found) -> None:
    proven = try_every_set(trials, size)
    _put_proven(trials, proven, ~np.isnan(proven.estimate), found)
    for row in np.flatnonzero(~proven.optimal):
        one, record = trials.part(slice(row, row + 1)), -np.inf
        for sign in [one.signs[0]] if one.signs[0] else [-1, 1]:
            way = replace(one, signs=np.array([sign]))
            if (best := greedy.furthest(way, size)) and best.score - sign * one.whole[0] > record:
                record = best.score - sign * one.whole[0]
                _put_searched(way, best, found)


def _fewest(trials: Trials, goals: Floats, found: Found) -> None:
    """Try every set of each size in turn, and search from the first size that has too many."""
    for size in range(1, trials.count + 1):
        proven = try_every_set(trials, size)
        passed = trials.signs * proven.estimate > goals
        _put_proven(trials, proven, passed, found)
        for row in np.flatnonzero(~proven.optimal):
            one = trials.part(slice(row, row + 1))
            if best := greedy.fewest(one, goals[row]):
                _put_searched(one, best, found)
                found.optimal[one.rows] = len(best.members) == size
        short = proven.optimal & ~passed
        if not short.any():
            return
        trials, goals = trials.part(short), goals[short]
    found.optimal[trials.rows] = True
