"""Trying every set of one size."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import chain, combinations, islice

import numpy as np

from condbias._subsets.trials import Trials
from condbias._types import Floats, Positions

# Every set is tried if that is quick, or if there are few enough and it is not slow. The times are worked out
# from the problem's size and never measured, so that the answer is the same on every machine.
QUICK_SECONDS = 2.0
FEW_SETS, SLOW_SECONDS = 300_000, 60.0


def set_count(count: int, size: int) -> int:
    """The binomial coefficient, or a lesser one where that is far past any budget already."""
    return math.comb(count, min(size, count - size, 30))


def is_affordable(trials: Trials, size: int) -> bool:
    if size == 1:
        return True
    seconds = 5 / 9 * set_count(trials.count, size - 1) * trials.seconds
    return seconds <= (SLOW_SECONDS if set_count(trials.count, size) <= FEW_SETS else QUICK_SECONDS)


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


def best_sets(trials: Trials, size: int) -> tuple[Positions, Floats]:
    """Each replicate's best set, as positions, and the estimate without it; NaN if no set determines one."""
    replicates = len(trials.rows)
    sets = np.zeros((replicates, size), dtype=np.intp)
    estimate, record = np.full(replicates, np.nan), np.full(replicates, -np.inf)
    for stems in _stems(trials.count, size - 1, trials.block):
        step = max(1, trials.block // len(stems))
        for first in range(0, replicates, step):
            estimates, gains = trials.part(slice(first, first + step)).complete(stems)
            own = np.arange(len(gains))
            stem, last = np.divmod(gains.reshape(len(own), -1).argmax(axis=1), trials.count)
            better = gains[own, stem, last] > record[first + own]
            own, stem, last = own[better], stem[better], last[better]
            record[first + own], estimate[first + own] = gains[own, stem, last], estimates[own, stem, last]
            sets[first + own] = np.column_stack([stems[stem], last])
    return np.take_along_axis(trials.candidates, sets, axis=1), estimate
