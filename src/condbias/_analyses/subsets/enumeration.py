"""Trying every set of one size."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import fields
from functools import partial
from itertools import chain, combinations, islice

import numpy as np

from condbias._analyses.subsets.result import Found
from condbias._analyses.subsets.trials import Trials
from condbias._kernels import regression_subsets
from condbias._problems.base import Problem
from condbias._problems.linear import LinearProblem
from condbias._problems.stratified import StratifiedProblem
from condbias._problems.threads import share
from condbias._types import Positions

# Every set is tried if that is quick, or if there are few enough and it is not slow. The times are worked out
# from the problem's size and never measured, so that the answer is the same on every machine.
QUICK_SECONDS = 2.0
FEW_SETS, SLOW_SECONDS = 300_000, 60.0


def try_every_set(trials: Trials, size: int) -> Found:
    """The best set of each replicate that the budget allows; `optimal` marks those replicates.

    The estimate is NaN for the others, and where no set determines one.
    """
    found, count = Found.nothing(len(trials.rows), size), trials.count
    sets, stems = _set_count(count, size), _set_count(count, size - 1)
    budget = SLOW_SECONDS if sets <= FEW_SETS else QUICK_SECONDS
    by_stems = 5 / 9 * stems * trials.seconds
    if size > 1 and _is_regression(trials):
        units, p = trials.problem.units, trials.problem.coefficients
        refit = 3e-7 + 1e-9 * (units + 0.3 * count * p) * (p + 3)
        by_tree = refit + 1e-9 * (p + size + 8) * (0.3 * sets + 4 * stems)
        if by_tree <= min(budget, by_stems):
            _walk_trees(trials, int(min(budget, by_stems) / refit), found)
    if (size == 1 or by_stems <= budget) and not found.optimal.all():
        rows = np.flatnonzero(~found.optimal)
        _complete_stems(trials.part(rows), rows, found)
        found.optimal[:] = True
    found.bias = trials.whole - found.estimate
    return found


def _set_count(count: int, size: int) -> int:
    """The binomial coefficient, or a lesser one where that is far past any budget already."""
    return math.comb(count, min(size, count - size, 30))


def _is_regression(trials: Trials) -> bool:
    """Whether the estimate is linear in independent values, and X is small enough to write out."""
    problem = trials.problem
    if trials.bounded or not problem.settings.population:
        return False
    return isinstance(problem, LinearProblem) or (
        isinstance(problem, StratifiedProblem) and problem.units * problem.coefficients <= 10**7
    )


def _as_linear(problem: Problem) -> LinearProblem:
    if isinstance(problem, LinearProblem):
        return problem
    design = problem.design_rows(np.arange(problem.units))
    common = {field.name: getattr(problem, field.name) for field in fields(Problem) if field.init}
    rows = np.ascontiguousarray(design.reshape(len(design), -1))
    return LinearProblem(design=rows, variance=problem.variances(), **common)


def _walk_trees(trials: Trials, most_refits: int, found: Found) -> None:
    step = max(trials.block, trials.problem.workers)
    for first in range(0, len(trials.rows), step):
        rows = slice(first, first + step)
        part, own = trials.part(rows), found.part(rows)
        problem = _as_linear(part.batch())
        task = partial(regression_subsets.run, problem, trials.count, most_refits, part.signs, own)
        share(task, problem.replicates, problem.workers)


def _stems(count: int, length: int, block: int) -> Iterator[Positions]:
    """Sets of `length` places, such that every set that is one longer contains one of them.

    Mark every third place. A set can always lose a member so that its marked ones are even in number or are
    all that is left, and only about 5/9 of the stems are like that.
    """
    stems = combinations(range(count), length)
    for left in range(math.comb(count, length), 0, -block):
        rows = min(left, block)
        some = np.fromiter(chain.from_iterable(islice(stems, rows)), np.intp).reshape(rows, length)
        marked = np.count_nonzero(some % 3 == 0, axis=1)
        if len(some := some[(marked % 2 == 0) | (marked == length)]):
            yield some


def _complete_stems(trials: Trials, rows: Positions, found: Found) -> None:
    """Estimates are compared, not biases, whose differences a gross outlier would round away."""
    replicates, size = len(rows), found.positions.shape[1]
    signs = [sign for sign in (-1, 1) if (trials.signs != -sign).any()]
    sets = np.zeros((len(signs), replicates, size), dtype=np.intp)
    records = np.full((len(signs), replicates), -np.inf)
    for stems in _stems(trials.count, size - 1, trials.block):
        step = max(1, trials.block // len(stems))
        for first in range(0, replicates, step):
            estimates = trials.part(slice(first, first + step)).complete(stems)
            for sign, best, record in zip(signs, sets[:, first:], records[:, first:], strict=True):
                scores = np.fmax(sign * estimates, -np.inf).reshape(len(estimates), -1)
                top = scores.argmax(axis=1)
                better = np.flatnonzero(scores[np.arange(len(top)), top] > record[: len(top)])
                stem, last = np.divmod(top[better], trials.count)
                record[better] = scores[better, top[better]]
                best[better] = np.column_stack([stems[stem], last])
    sides = np.array(signs)[:, None]
    side = np.where(trials.signs == -sides, -np.inf, records - sides * trials.whole).argmax(axis=0)
    chosen = side, np.arange(replicates)
    found.positions[rows] = np.take_along_axis(trials.candidates, sets[chosen], axis=1)
    found.estimate[rows] = np.where(records > -np.inf, sides * records, np.nan)[chosen]
