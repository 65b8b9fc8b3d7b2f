"""The set of a given size that moves the estimate furthest, and the smallest that moves it past a value."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from condbias._inputs import as_numbers, choice, whole_number
from condbias._kernels.figures import LIMIT
from condbias._problem import Problem
from condbias._subsets import greedy
from condbias._subsets.enumeration import best_sets, is_affordable
from condbias._subsets.means import count_fewest, is_mean, push_means
from condbias._subsets.result import Found, Subset
from condbias._subsets.trials import Trials, trials_of
from condbias._types import Floats, Positions

__all__ = ["Subset", "most_influential", "smallest_set"]

_SIGNS = {"either": 0, "up": 1, "down": -1}


def most_influential(problem: Problem, k: int, direction: str) -> Subset:
    k = whole_number(k, "k", 1)
    sign = _SIGNS[choice(direction, "direction", tuple(_SIGNS))]
    counts = _candidate_counts(problem)
    if k > (most := problem.units if problem.batched else counts[0]):
        raise ValueError(f"k is {k:,}, but there are only {most:,} units to delete. Choose a smaller k.")
    whole, signs = _estimates(problem), np.full(problem.replicates, sign, dtype=np.intp)
    wanted = ~np.isnan(whole) & (counts >= k)
    means = wanted & is_mean(problem) & (counts > k)
    found = Found.nothing(problem.replicates, k)
    push_means(problem, k * means.astype(np.intp), signs, found)
    for trials in trials_of(problem, wanted & ~means, whole, signs):
        _furthest(trials, k, found)
    if not problem.batched and np.isnan(found.estimate[0]):
        raise ValueError(
            f"Every set of {k:,} that was tried leaves the estimate undetermined. Choose a smaller k."
        )
    return Subset(problem, found)


def smallest_set(problem: Problem, past: Any) -> Subset:
    levels, whole = _levels(past, problem), _estimates(problem)
    signs = (levels > whole).astype(np.intp) - (levels < whole)
    means = is_mean(problem)
    sizes = count_fewest(problem, levels, signs * means)
    # With a prior, the smallest set may be every result. Whether that leaves an estimate is the model's to say.
    means &= sizes < _candidate_counts(problem)
    sizes *= means
    found = Found.nothing(problem.replicates, sizes.max(initial=0))
    found.put(levels == whole, np.empty(0, dtype=np.intp), levels[levels == whole], 0.0)
    found.optimal[:] = (levels == whole) | (sizes < 0)
    push_means(problem, sizes, signs, found)
    for trials in trials_of(problem, (signs != 0) & ~means, whole, signs):
        _fewest(trials, np.abs(levels - whole)[trials.rows], found)
    if not problem.batched and np.isnan(found.estimate[0]):
        claim = "No deletion" if found.optimal[0] else "The search found no deletion that"
        raise ValueError(
            f"{claim} moves the estimate from {whole[0]:.8g} past {levels[0]:.8g}. Choose a nearer value."
        )
    found.optimal &= ~np.isnan(found.estimate)
    found.positions = found.positions[:, : found.sizes().max(initial=0)]
    return Subset(problem, found)


def _estimates(problem: Problem) -> Floats:
    whole: Floats = problem.evaluate(["estimate"])["estimate"][:, 0]
    if not problem.batched and np.isnan(whole[0]):
        raise ValueError("This fit has no estimate to move. Delete fewer units from it first.")
    return whole


def _candidate_counts(problem: Problem) -> Positions:
    candidates = problem.exact()
    if problem.lower is not None or problem.upper is not None:
        candidates = candidates | problem.bounded()
    return np.broadcast_to(np.count_nonzero(candidates, axis=1), problem.replicates)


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


def _put_enumerated(trials: Trials, size: int, found: Found, goals: Floats | None = None) -> Any:
    """Record each best set that determines an estimate, and passes its goal if it has one. Returns which do."""
    sets, estimate = best_sets(trials, size)
    bias = trials.whole - estimate
    good = ~np.isnan(estimate) if goals is None else -trials.signs * bias > goals
    if good.any():
        found.put(trials.rows[good], sets[good], estimate[good], bias[good])
        found.optimal[trials.rows[good]] = True
    return good


def _put_searched(one: Trials, best: greedy.Candidate | None, found: Found) -> None:
    if best is not None:
        found.put(one.rows[0], one.candidates[0, best.members], best.estimate, one.whole[0] - best.estimate)


def _furthest(trials: Trials, size: int, found: Found) -> None:
    if is_affordable(trials, size):
        _put_enumerated(trials, size, found)
        return
    for row, wanted in enumerate(trials.signs):
        one = trials.part(slice(row, row + 1))
        ways = [replace(one, signs=np.array([sign])) for sign in ([wanted] if wanted else [-1, 1])]
        rivals = [best for way in ways if (best := greedy.furthest(way, size))]
        _put_searched(one, max(rivals, key=lambda rival: rival.gain, default=None), found)


def _fewest(trials: Trials, goals: Floats, found: Found) -> None:
    """Try every set of each size in turn, and search from the first size that has too many."""
    size = 1
    while len(goals) and size <= trials.count and is_affordable(trials, size):
        short = ~_put_enumerated(trials, size, found, goals)
        trials, goals, size = trials.part(short), goals[short], size + 1
    if size > trials.count:
        found.optimal[trials.rows] = True
        return
    for row, goal in enumerate(goals):
        one = trials.part(slice(row, row + 1))
        best = greedy.fewest(one, goal)
        _put_searched(one, best, found)
        found.optimal[one.rows] = best is not None and len(best.members) == size
