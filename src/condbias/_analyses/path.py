"""Deleting the most influential results one after another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from condbias._display.tabular import Tabular
from condbias._inputs import whole_number
from condbias._kernels import path, ranks
from condbias._kernels.figures import new_outputs
from condbias._problems.base import ALWAYS_QUICK, MOST_SECONDS, Deletions, Problem
from condbias._problems.replicates import labels_at, select
from condbias._problems.stratified import StratifiedProblem
from condbias._problems.threads import carry_on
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
    if steps > problem.units:
        raise _too_many(problem, steps)
    _refuse_endless(problem, steps, rerank, refitting=rerank)
    removed = _reranked(problem, steps) if rerank else _leaders(problem, steps)
    if steps and not problem.batched and removed[0, -1] < 0:
        raise _too_many(problem, steps)
    figures = _follow(problem, removed)
    bias, largest = path.shifts(figures["estimate"])
    arrays = (
        removed,
        labels_at(problem, removed),
        bias,
        figures["estimate"],
        figures["risk"],
        figures["std_error"],
    )
    if problem.batched:
        return DeletionPath(*arrays, largest[:, 0])
    return DeletionPath(*[rows[0] for rows in arrays], largest.item())  # type: ignore[call-arg]


def _too_many(problem: Problem, steps: int) -> ValueError:
    most = problem.units if problem.batched else int(problem.exact().sum())
    return ValueError(f"steps is {steps}, but there are only {most} exact results to delete.")


def _refuse_endless(problem: Problem, steps: int, rerank: bool, *, refitting: bool) -> None:
    """`refitting` is whether each step is known to need a pass over the units."""
    if problem.units <= ALWAYS_QUICK:
        return
    seconds = 5e-9 * problem.units * refitting + problem.seconds(_FIGURES, None)
    if steps * (seconds + rerank * problem.seconds(["bias"], Deletions(problem.units))) > MOST_SECONDS:
        raise ValueError(
            f"A path of {steps:,} steps would take over an hour, which is the limit. "
            "Take fewer steps, or delete many units at once with without(...)."
        )


def _leaders(problem: Problem, count: int) -> Positions:
    return ranks.leaders(
        problem, problem.evaluate(["bias"], Deletions(problem.units))["bias"], count, carry_on
    )


def _reranked(problem: Problem, steps: int) -> Positions:
    removed = np.empty((problem.replicates, steps), dtype=np.intp)
    for step in range(steps):
        left = problem.without(_flags(removed[:, :step], problem.units)) if step else problem
        removed[:, step : step + 1] = _leaders(left, 1)
    return removed


def _follow(problem: Problem, removed: Positions) -> dict[str, Floats]:
    """Plain means take one pass for all steps, and other replicates a refit for each."""
    figures = new_outputs(problem, _FIGURES, removed.shape[1] + 1)
    others: Sequence[int] = range(problem.replicates)
    if isinstance(problem, StratifiedProblem):
        others = path.follow_means(problem, removed, figures, carry_on)
    if not others:
        return figures
    _refuse_endless(problem, removed.shape[1], False, refitting=True)
    if not problem.batched:
        return _follow_one(problem, removed[0])
    if len(others) == problem.replicates:
        return _follow_batch(problem, removed)
    chosen = np.array(others)
    for name, rows in _follow_batch(select(problem, chosen, len(chosen)), removed[chosen]).items():
        figures[name][chosen] = rows
    return figures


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
