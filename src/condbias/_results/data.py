"""The data behind a fit, as the fit understood them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from condbias._display.tabular import Tabular
from condbias._problems.base import Problem
from condbias._problems.stratified import StratifiedProblem
from condbias._types import Array, Flags, Floats


@dataclass(frozen=True, eq=False, repr=False)
class Data(Tabular):
    """Read-only arrays with an entry for each unit. In a batch all but `labels` and `group` gain an axis."""

    labels: Array
    group: Array | None
    value: Floats
    """NaN unless the unit was given as exact."""
    error: Floats
    """The square root of w, before any scaling by σ or τ. NaN where it is missing."""
    lower: Floats
    upper: Floats
    """An open side is infinite."""
    exact: Flags
    bounded: Flags
    deleted: Flags
    """A deleted unit counts as neither exact nor bounded."""
    quoted: bool
    """Whether a consensus's results came with errors. If not, `error` is 1 throughout."""

    def columns(self) -> dict[str, Array]:
        names = ("group", "value", "error", "lower", "upper", "deleted")
        return {"label": self.labels} | {
            name: array for name in names if (array := getattr(self, name)) is not None
        }


def data_of(problem: Problem) -> Data:
    def shaped(rows: Array) -> Array:
        view = np.broadcast_to(rows, (problem.replicates, problem.units))
        return view if problem.batched else view[0, :]

    group = error = None
    if isinstance(problem, StratifiedProblem) and not problem.settings.population:
        error = problem.error
        if problem.coefficient_names is not None:
            group = np.broadcast_to(problem.coefficient_names[problem.stratum], problem.units)
    if error is None:
        with np.errstate(all="ignore"):
            error = np.sqrt(problem.variances())
    labels = np.arange(problem.units) if problem.labels is None else problem.labels
    rows = problem.value, error, *problem.limits(), problem.exact(), problem.bounded(), ~problem.kept()
    fields: list[Any] = [
        np.broadcast_to(labels, problem.units),
        group,
        *map(shaped, rows),
        problem.settings.quoted,
    ]
    return Data(*fields)
