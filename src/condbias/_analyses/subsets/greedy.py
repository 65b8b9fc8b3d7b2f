"""Greedy search with exchanges, on one replicate and in one direction, for when there are too many sets."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from condbias._analyses.subsets.trials import Trials
from condbias._problems.base import MOST_SECONDS
from condbias._types import Floats, Positions

# The rough time that growing a set, and then improving it, may each take.
_SECONDS = 0.5
# The Python around each batch of trials takes about this long.
_STEP_SECONDS = 2e-4
_WIDEST_BEAM = 16
_FEWEST_STEPS = 12
_MOST_SHRINKS = 4


class Choice(NamedTuple):
    score: float  # the estimate without the members, signed so that higher is better
    members: Positions


def furthest(trials: Trials, size: int) -> Choice | None:
    grown = _grow(trials, size)
    return grown and _exchange(trials, grown)


def fewest(trials: Trials, goal: float) -> Choice | None:
    """Grow a set until its score passes the goal, then look for smaller ones that pass it too."""
    best = _grow(trials, trials.count, goal)
    if best is None or not best.score > goal:
        return None
    for _ in range(min(_MOST_SHRINKS, len(best.members) - 1)):
        smaller = furthest(trials, len(best.members) - 1)
        if smaller is None or not smaller.score > goal:
            break
        best = smaller
    return best


def _scores(trials: Trials, stems: Positions) -> Floats:
    scores: Floats = np.fmax(trials.signs[0] * trials.complete(stems)[0], -np.inf)
    return scores


def _leaders(stems: Positions, scores: Floats, width: int) -> list[Choice]:
    """The best few distinct completions of the stems."""
    losses = -scores.ravel()
    # One set can come from every stem.
    contenders = min(1 + (width - 1) * len(stems), len(losses))
    top = np.argpartition(losses, contenders - 1)[:contenders]
    leaders: dict[bytes, Choice] = {}
    for place in top[np.lexsort((top, losses[top]))].tolist():
        if len(leaders) == width or losses[place] == math.inf:
            break
        stem, last = divmod(place, scores.shape[1])
        members = np.sort(np.concatenate([stems[stem], [last]]))
        leaders.setdefault(members.tobytes(), Choice(-losses[place], members))
    return list(leaders.values())


def _grow(trials: Trials, size: int, goal: float = math.inf) -> Choice | None:
    """Add members until there are `size` of them or the score passes `goal`, keeping the best few sets.

    Where there is no time for a step for each member, a step adds several.
    """
    if _FEWEST_STEPS * trials.seconds > MOST_SECONDS:
        raise ValueError(
            "This search would take over an hour, which is the limit. "
            "Rank single deletions with influence(), or delete chosen units with without(...)."
        )
    steps = max(_FEWEST_STEPS, int(_SECONDS / (trials.seconds + _STEP_SECONDS)))
    width = max(1, min(_WIDEST_BEAM, trials.block, int(_SECONDS / (size * trials.seconds))))
    beam = [Choice(trials.signs[0] * trials.whole[0], np.empty(0, dtype=np.intp))]
    while beam and len(beam[0].members) < size and not beam[0].score > goal:
        best, stems = beam[0], np.array([each.members for each in beam])
        scores, needed = _scores(trials, stems), size - len(best.members)
        if goal < math.inf and needed > steps:
            rises = np.sort(scores[0, scores[0] > best.score] - best.score)[::-1]
            if steps < -4 * _FEWEST_STEPS or (steps < 0 and not len(rises)):
                return None
            needed = min(needed, 1 + int(np.searchsorted(rises.cumsum(), goal - best.score)))
        steps -= 1
        beam = _leap(trials, best, scores[0], needed // max(steps, 2)) or _leaders(stems, scores, width)
    return beam[0] if beam else None


def _leap(trials: Trials, best: Choice, scores: Floats, stride: int) -> list[Choice]:
    """Add the `stride` best units at once, or fewer if together they leave the estimate undetermined."""
    while stride > 1:
        top = np.argpartition(-scores, stride - 2)[: stride - 1]
        stem = np.concatenate([best.members, top[scores[top] > -np.inf]])[None]
        if leaders := _leaders(stem, _scores(trials, stem), 1):
            return leaders
        stride //= 2
    return []


def _exchange(trials: Trials, best: Choice) -> Choice:
    """Swap a member for an outsider while that helps and there is time."""
    size = len(best.members)
    rows = min(size, trials.block, max(1, int(_SECONDS / trials.seconds)))
    first = fruitless = 0
    for _ in range(max(2, int(_SECONDS / (rows * trials.seconds + _STEP_SECONDS)))):
        leaving = (first + np.arange(rows)) % size
        stems = np.broadcast_to(best.members, (rows, size))[np.arange(size) != leaving[:, None]]
        stems = stems.reshape(rows, size - 1)
        first, fruitless = first + rows, fruitless + rows
        for rival in _leaders(stems, _scores(trials, stems), 1):
            if rival.score > best.score and not np.array_equal(rival.members, best.members):
                best, fruitless = rival, 0
        if fruitless >= size:
            break
    return best
