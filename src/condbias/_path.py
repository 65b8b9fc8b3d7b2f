"""Deleting the most influential results one after another."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from condbias._inputs import whole_number
from condbias._problem import MOST_SECONDS, Deletions, Problem
from condbias._tabular import Tabular
from condbias._types import Array, Flags, Floats, Positions

_FIGURES = ("estimate", "risk", "std_error")
# The steps of one problem are fitted as a batch, with about this many deletion flags at a time.
_FLAGS = 1 << 22


@dataclass(frozen=True, eq=False, repr=False)
class DeletionPath(Tabular):
    """The fit after each step, from step 0, which deletes nothing. A batch adds a leading axis."""

    removed: Positions
    """The position deleted at each step from step 1; -1 where a replicate has run out of exact units."""
    labels: Array
    """The labels of those positions."""
    bias: Floats
    """The first estimate less the estimate at each step."""
    estimate: Floats
    risk: Floats
    std_error: Floats
    largest_shift: Any
    """The step with the largest |bias|. It describes the data, and is a worse estimate than step 0."""

    def columns(self) -> dict[str, Array]:
        removed = np.full(self.bias.shape, "", dtype=object)
        removed[..., 1:] = np.where(self.removed >= 0, self.labels.astype(object), "")
        figures = {name: getattr(self, name) for name in ("bias", "estimate", "std_error", "risk")}
        return {"step": np.arange(self.bias.shape[-1]), "removed": removed, **figures}


def deletion_path(problem: Problem, steps: int, rerank: bool) -> DeletionPath:
    steps = whole_number(steps, "steps", 0)
    exact = np.broadcast_to(problem.exact(), (problem.replicates, problem.units))
    most = problem.units if problem.batched else int(exact.sum())
    if steps > most:
        raise ValueError(f"steps is {steps}, but there are only {most} exact results to delete.")
    each = Deletions(problem.units)
    seconds = (
        5e-9 * problem.units + problem.seconds(_FIGURES, None) + rerank * problem.seconds(["bias"], each)
    )
    if steps * seconds > MOST_SECONDS:
        raise ValueError(
            f"A path of {steps:,} steps would take over an hour, which is the limit. "
            "Take fewer steps, or delete many units at once with without(...)."
        )
    if rerank:
        removed = np.empty((problem.replicates, steps), dtype=np.intp)
        for step in range(steps):
            gone = _flags(removed[:, :step], problem.units)
            left = problem.without(gone) if step else problem
            removed[:, step : step + 1] = _most_influential(left, exact & ~gone, 1)
    else:
        removed = _most_influential(problem, exact, steps)

    figures = _follow_batch(problem, removed) if problem.batched else _follow_one(problem, removed[0])
    bias = figures["estimate"][:, :1] - figures["estimate"]
    labels = removed if problem.labels is None else problem.labels[removed]
    largest = np.nan_to_num(np.abs(bias), nan=-1.0).argmax(axis=1)
    fields: dict[str, Any] = {"removed": removed, "labels": labels, "bias": bias, **figures}
    if problem.batched:
        return DeletionPath(**fields, largest_shift=largest)
    return DeletionPath(**{name: rows[0] for name, rows in fields.items()}, largest_shift=int(largest[0]))


def _most_influential(problem: Problem, eligible: Flags, count: int) -> Positions:
    """By falling influence, ties by position; undetermined deletions come last, and -1 after them."""
    bias = problem.evaluate(["bias"], Deletions(problem.units))["bias"]
    key = np.where(eligible, np.fmin(-np.abs(bias), 1.0), 2.0)
    if count == 1:
        order = key.argmin(axis=1)[:, None]
    elif len(key) == 1 and count:
        contenders = np.flatnonzero(key[0] <= np.partition(key[0], count - 1)[count - 1])
        order = contenders[key[0, contenders].argsort(kind="stable")][None, :count]
    else:
        order = key.argsort(axis=1, kind="stable")[:, :count]
    return np.where(np.take_along_axis(eligible, order, axis=1), order, -1)


def _flags(removed: Positions, units: int) -> Flags:
    flags = np.zeros((len(removed), units + 1), dtype=bool)
    np.put_along_axis(flags, removed, True, axis=1)
    return np.ascontiguousarray(flags[:, :-1])


def _follow_batch(problem: Problem, removed: Positions) -> dict[str, Floats]:
    stages = [problem.evaluate(_FIGURES)]
    stages += [
        problem.without(_flags(removed[:, : step + 1], problem.units)).evaluate(_FIGURES)
        for step in range(removed.shape[1])
    ]
    figures = {name: np.hstack([stage[name] for stage in stages]) for name in _FIGURES}
    for rows in figures.values():
        rows[:, 1:][(removed < 0) | np.isnan(stages[0]["estimate"])] = np.nan
    return figures


def _follow_one(problem: Problem, removed: Positions) -> dict[str, Floats]:
    leaves_at = np.full(problem.units, len(removed) + 1)
    leaves_at[removed] = np.arange(1, len(removed) + 1)
    stages = []
    size = max(1, _FLAGS // problem.units)
    for first in range(0, len(removed) + 1, size):
        steps = np.arange(first, min(first + size, len(removed) + 1))
        stages.append(
            replace(problem.without(leaves_at <= steps[:, None]), replicates=len(steps)).evaluate(_FIGURES)
        )
    return {name: np.vstack([stage[name] for stage in stages]).T for name in _FIGURES}
