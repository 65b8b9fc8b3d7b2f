"""Greedy search with exchanges, on one replicate and in one direction, for when there are too many sets."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from condbias._problem import MOST_SECONDS
from condbias._subsets.trials import Trials
from condbias._types import Floats, Positions

# The rough time that growing a set, and then improving it, may each take.
_SECONDS = 0.5
# The Python around each batch of trials takes about this long.
_STEP_SECONDS = 2e-4
_WIDEST_BEAM = 16
_FEWEST_STEPS = 12
_MOST_SHRINKS = 4


class Candidate(NamedTuple):
    gain: float
    estimate: float
    members: Positions


def _leaders(stems: Positions, estimates: Floats, gains: Floats, width: int) -> list[Candidate]:
    """The best few distinct completions of the stems."""
    losses = -gains.ravel()
    # A set can come from each of the stems.
    top = np.argpartition(losses, min(width * len(stems), len(losses)) - 1)[: width * len(stems)]
    leaders: dict[bytes, Candidate] = {}
    for place in top[np.lexsort((top, losses[top]))].tolist():
        if len(leaders) == width or losses[place] == math.inf:
            break
        stem, last = divmod(place, gains.shape[-1])
        members = np.sort(np.concatenate([stems[stem], [last]]), kind="stable")
        leaders.setdefault(members.tobytes(), Candidate(-losses[place], estimates.flat[place], members))
    return list(leaders.values())


def _affordable_steps(trials: Trials) -> int:
    if _FEWEST_STEPS * trials.seconds > MOST_SECONDS:
        raise ValueError(
            "This search would take over an hour, which is the limit. "
            "Rank single deletions with influence(), or delete chosen units with without(...)."
        )
    return max(_FEWEST_STEPS, int(_SECONDS / (trials.seconds + _STEP_SECONDS)))


def grow(trials: Trials, size: int, goal: float = math.inf) -> Candidate | None:
    """Add members until there are `size` of them or the gain passes `goal`, keeping the best few sets so far.

    Where there is no time for a step for each member, a step adds several, by their gains at that point.
    """
    steps = _affordable_steps(trials)
    width = max(1, min(_WIDEST_BEAM, trials.block, int(_SECONDS / (size * trials.seconds))))
    beam = [Candidate(0.0, trials.whole[0], np.empty(0, dtype=np.intp))]
    while beam and len(beam[0].members) < size and not beam[0].gain > goal:
        best, stems = beam[0], np.array([each.members for each in beam])
        estimates, gains = trials.complete(stems)
        rises = gains[0, 0] - best.gain
        needed = size - len(best.members)
        if goal < math.inf and needed > steps:
            needed = min(
                needed, 1 + int(np.searchsorted(np.sort(rises[rises > 0])[::-1].cumsum(), goal - best.gain))
            )
            if steps < 0 and not (rises > 0).any():
                return None
        beam, steps = _leaders(stems, estimates, gains, width), steps - 1
        stride = needed // max(steps, 2)
        while stride > 1:
            stem = np.concatenate([best.members, np.argpartition(-gains[0, 0], stride - 2)[: stride - 1]])[
                None
            ]
            leap = _leaders(stem, *trials.complete(stem), 1)
            # Together they may leave the estimate undetermined.
            beam, stride = leap or beam, 0 if leap else stride // 2
    return beam[0] if beam else None


def exchange(trials: Trials, best: Candidate) -> Candidate:
    """Swap a member for an outsider while that helps and there is time."""
    size = len(best.members)
    rows = min(size, trials.block, max(1, int(_SECONDS / trials.seconds)))
    first = fruitless = 0
    for _ in range(max(2, int(_SECONDS / (rows * trials.seconds + _STEP_SECONDS)))):
        leaving = (first + np.arange(rows)) % size
        stems = np.broadcast_to(best.members, (rows, size))[np.arange(size) != leaving[:, None]]
        stems = stems.reshape(rows, size - 1)
        first, fruitless = first + rows, fruitless + rows
        for rival in _leaders(stems, *trials.complete(stems), 1):
            if rival.gain > best.gain and not np.array_equal(rival.members, best.members):
                best, fruitless = rival, 0
        if fruitless >= size:
            break
    return best


def furthest(trials: Trials, size: int) -> Candidate | None:
    grown = grow(trials, size)
    return grown and exchange(trials, grown)


def fewest(trials: Trials, goal: float) -> Candidate | None:
    """Grow a set until its gain passes the goal, then look for smaller ones that pass it too."""
    best = grow(trials, trials.count, goal)
    for _ in range(_MOST_SHRINKS):
        smaller = furthest(trials, len(best.members) - 1) if best and len(best.members) > 1 else None
        if smaller is None or not smaller.gain > goal:
            break
        best = smaller
    return best
