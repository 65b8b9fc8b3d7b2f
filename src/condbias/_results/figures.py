"""Figures that are computed when they are first read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from typing import ParamSpec, TypeVar

import numpy as np

from condbias._kernels.figures import shaped
from condbias._problems.base import RESIDUAL_COLUMNS, Deletions, Problem
from condbias._types import Array

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def quietly(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Run without floating-point warnings, whatever the caller has set: a NaN here has a status."""

    @wraps(function)
    def quiet(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        with np.errstate(all="ignore"):
            return function(*args, **kwargs)

    return quiet


class LazyFigures:
    """An immutable view of a problem's figures: those of its fit, or of each of some deletions."""

    __slots__ = ("__weakref__", "_deletions", "_known", "_problem")
    _problem: Problem
    _deletions: Deletions | None
    _known: dict[str, Array]

    def _compute(self, names: Sequence[str]) -> None:
        """Evaluate together those that are not known yet."""
        missing = [name for name in names if name not in self._known]
        if "status" in missing and risk_may_fail(self._problem) and "risk" not in missing:
            missing.append("risk")
        for kind in (False, True):
            if part := [name for name in missing if (name in RESIDUAL_COLUMNS) == kind]:
                self._known.update(self._problem.evaluate(part, self._deletions))

    def _rows(self, name: str) -> Array:
        """The figure with a row for each replicate."""
        known = self._known
        if name == "status":
            self._compute([name])
        elif name not in known:
            known[name] = self._problem.evaluate((name,), self._deletions)[name]
        return known[name]

    def _stated(self) -> tuple[Array, Array]:
        """The rows of `estimate` and `std_error`, from one evaluation if neither is known."""
        known = self._known
        if "estimate" not in known and "std_error" not in known:
            known |= self._problem.evaluate(("estimate", "std_error"), self._deletions)
        return self._rows("estimate"), self._rows("std_error")

    def _array(self, name: str) -> Array:
        figure: Array = shaped(self._problem, self._rows(name))
        return figure


def risk_may_fail(problem: Problem) -> bool:
    """Only pairwise covariances can give a negative risk, and only they are costly to sum."""
    return (problem.lower is not None or problem.upper is not None) and not problem.settings.joint
