"""Says why a fit failed: the row, the cause and the remedy."""

from __future__ import annotations

import inspect
import warnings
from contextvars import ContextVar

import numpy as np

from condbias._display.text import quote
from condbias._kernels.figures import LIMIT
from condbias._problems.base import Problem
from condbias._problems.dense import DenseProblem
from condbias._problems.stratified import StratifiedProblem
from condbias._results.figures import quietly
from condbias._status import FitWarning, Status
from condbias._types import Floats

# Set by a caller that spoils replicates on purpose, to give the warning about them its real cause.
stated_cause = ContextVar("stated_cause", default="")


def warn(message: str) -> None:
    """Warn at the user's own line, however deep in the package this is called."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("condbias."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, FitWarning, stacklevel=level)


@quietly
def explain(problem: Problem, replicate: int, status: Status) -> str:
    culprits = np.full((problem.replicates, 1), -1, dtype=np.intp)
    problem.fill({"culprit": culprits}, None, replicate, replicate + 1, lambda: None)
    culprit = int(culprits[replicate, 0])
    if status == Status.BAD_ERROR and isinstance(problem, DenseProblem):
        return problem.bad_matrix(replicate, culprit)
    if status >= Status.BAD_VALUE:
        label = "" if problem.labels is None else f" ({quote(problem.labels[culprit])})"
        return f"Row {culprit}{label}: {_bad_input(problem, replicate, culprit, status)}"
    if status == Status.NO_EXACT:
        return "There is no exact result. Bounds alone cannot fix an estimate: give at least one value."
    if status == Status.NO_SIGMA:
        if problem.settings.population:
            return (
                "The exact units are no more than the coefficients, so σ cannot be estimated and the bounds "
                "cannot be applied. Add exact units, drop a column of X, or pass `sigma`."
            )
        many = "one exact result" if problem.coefficients == 1 else "one exact result in each group"
        return f"With {many} and no errors, the scatter cannot be estimated. Pass `error` or `sigma`."
    if status == Status.UNDETERMINED and isinstance(problem, StratifiedProblem):
        return _empty_groups(problem, replicate)
    if status == Status.RANK_DEFICIENT:
        return _dependent_columns(problem, replicate, culprit)
    return (
        "The fit could not be solved to full accuracy. Check for a bound, error or prior that is out of "
        "scale with the values by many orders of magnitude."
    )


def _at(rows: Floats | None, replicate: int) -> Floats:
    assert rows is not None
    return rows[replicate if len(rows) > 1 else 0, ...]


def _bad_input(problem: Problem, replicate: int, row: int, status: Status) -> str:
    value = _at(problem.value, replicate)[row]
    lower, upper = (
        np.nan if side is None else _at(side, replicate)[row] for side in (problem.lower, problem.upper)
    )
    rescale = "Correct it, or change the units."
    if status == Status.BAD_VALUE:
        if np.isinf(value):
            return "the value is infinite. For a bound, put NaN there and the limit in `lower` or `upper`."
        return f"the value {value:g} is beyond ±{LIMIT:g}. {rescale}"
    if status == Status.VALUE_AND_BOUND:
        return (
            f"it has both a value ({value:g}) and a bound. Put NaN in the value if the result is only a "
            "limit, or NaN in the bound if it was measured."
        )
    if status == Status.BAD_BOUNDS:
        if lower >= upper and np.isfinite(lower) and np.isfinite(upper):
            return (
                f"the lower bound {lower:g} is not below the upper bound {upper:g}. Swap them, "
                "or give the result as an exact value."
            )
        return f"a bound is beyond ±{LIMIT:g}. {rescale}"
    if status == Status.BAD_DESIGN:
        return f"X is missing, infinite or beyond ±{LIMIT:g}. Every unit needs its X, even an unobserved one."
    if status == Status.BAD_TARGET:
        return f"its weight in `target` is missing, infinite or beyond ±{LIMIT:g}. Use 0 to leave a unit out."
    population = problem.settings.population
    errors = problem.error if isinstance(problem, StratifiedProblem) else problem.variances()
    given = _at(errors, replicate)[row]
    name, limit = ("variance", LIMIT**2) if population else ("error", LIMIT)
    if np.isnan(given):
        remedy = (
            "Every unit needs one."
            if population
            else "Quote one, or drop the row: only a bounded or missing result may lack it."
        )
        return f"the {name} is missing. {remedy}"
    if given <= 0:
        fault = "zero" if given == 0 else f"negative ({given:g})"
        return f"the {name} is {fault}. Give a positive one, or drop the row."
    return f"the {name} {given:g} is outside {1 / limit:g} to {limit:g}. {rescale}"


def _strata_without_exact(problem: StratifiedProblem, replicate: int) -> list[int]:
    assert problem.stratum is not None
    exact = ~np.isnan(_at(problem.value, replicate))
    return sorted(set(range(problem.coefficients)).difference(problem.stratum[exact].tolist()))


def _names(problem: Problem, columns: list[int]) -> str:
    names = problem.coefficient_names
    shown = [str(column) if names is None else quote(names[column]) for column in columns[:10]]
    return ", ".join(shown) + (f" and {len(columns) - 10} more" if len(columns) > 10 else "")


def _empty_groups(problem: StratifiedProblem, replicate: int) -> str:
    groups = _strata_without_exact(problem, replicate)
    row = int(np.argmax(problem.stratum == groups[0]))
    subject = "Group {} has" if len(groups) == 1 else "Groups {} have"
    return (
        f"{subject.format(_names(problem, groups))} no exact result, only bounded or missing ones (from row "
        f"{row}), so they cannot be predicted. Merge them into another group, drop them, or fit without "
        "`group`."
    )


def _dependent_columns(problem: Problem, replicate: int, column: int) -> str:
    exact = np.flatnonzero(~np.isnan(_at(problem.value, replicate)))
    if isinstance(problem, StratifiedProblem):
        column, involved = _strata_without_exact(problem, replicate)[0], []
    else:
        design = _at(problem.design_rows(exact), replicate)[:, : column + 1]
        sizes = np.abs(design).max(axis=0)
        design = design / np.where(sizes > 0, sizes, 1)
        weights = np.abs(np.linalg.lstsq(design[:, :column], design[:, column], rcond=None)[0])
        involved = np.flatnonzero(weights > 1e-9 * weights.max(initial=0)).tolist()
    cause = (
        f"is a combination of column{'s' * (len(involved) > 1)} {_names(problem, involved)}"
        if involved
        else "is zero"
    )
    few = (
        f" There are {len(exact)} exact units for {problem.coefficients} columns."
        if len(exact) < problem.coefficients
        else ""
    )
    return (
        f"X is rank-deficient: on the exact units, column {_names(problem, [column])} {cause}.{few} "
        "Drop a column, add exact units, or give a prior."
    )
