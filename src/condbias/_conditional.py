"""The conditional biases, which are closed forms when the estimate is linear in the exact values."""

from __future__ import annotations

from typing import Any

import numpy as np

from condbias._inputs import as_numbers, as_selection, check_order, pandas_names
from condbias._linear import LinearProblem
from condbias._problem import Deletions, Problem
from condbias._stratified import StratifiedProblem
from condbias._types import Flags, Floats, Positions


def bayesian_bias(problem: Problem, positions: Any, prior_mean: Any) -> Floats:
    """l_I′(y_I − X_I β̂_I) + l′X(β̂_I − b), to which equation 3.10 reduces."""
    linear = _require_linear(problem, "conditional_bias")
    chosen, mean = _chosen(problem, positions), _coefficients(problem, prior_mean, "prior_mean")
    coef = problem.without(~chosen).evaluate(["coef"])["coef"]
    if not problem.batched and np.isnan(coef).any():
        raise ValueError(
            f"These {chosen.sum()} units do not determine all {problem.coefficients} coefficients on their "
            "own, as equation 3.10 needs. Choose more units, or use influence() or frequentist_bias()."
        )
    target = _target(linear)
    columns = np.flatnonzero(chosen.any(axis=0))
    own = _sum_chosen(target[:, columns] * _residuals(problem, columns, coef), chosen[:, columns])
    shift: Floats = (linear.design_total(target) * (coef - mean)).sum(axis=1, keepdims=True)
    return own + shift


def frequentist_bias(problem: Problem, positions: Any, coef: Any) -> Floats:
    linear = _require_linear(problem, "frequentist_bias")
    chosen = _chosen(problem, positions)
    columns = np.flatnonzero(chosen.any(axis=0))
    terms = problem.evaluate(["gain", "residual"], Deletions(problem.units))
    residual = terms["residual"][:, columns]
    if coef is not None:
        residual = _residuals(problem, columns, _coefficients(problem, coef, "coef"))
    return _sum_chosen(
        (_target(linear)[:, columns] + terms["gain"][:, columns]) * residual, chosen[:, columns]
    )


def robust_correction(problem: Problem) -> Floats:
    _require_linear(problem, "robust_estimate")
    terms = problem.evaluate(["gain", "residual"], Deletions(problem.units))
    biases = np.multiply(terms["gain"], terms["residual"], out=terms["gain"])
    ends: Floats = np.fmin.reduce(biases, axis=1) + np.fmax.reduce(biases, axis=1)
    return ends[:, None] / 2


def _require_linear(problem: Problem, name: str) -> StratifiedProblem | LinearProblem:
    if not isinstance(problem, StratifiedProblem | LinearProblem):
        obstacle = "`covariance`"
    elif problem.settings.additive:
        obstacle = 'dispersion="additive"'
    elif problem.prior is not None and problem.prior.mean is not None:
        obstacle = "a prior on the coefficients"
    elif (problem.lower is not None or problem.upper is not None) and problem.bounded().any():
        obstacle = "bounds"
    else:
        return problem
    raise ValueError(f"{name} is not defined for a fit with {obstacle}. Use influence(), which is.")


def _chosen(problem: Problem, positions: Any) -> Flags:
    chosen = as_selection(positions, problem.replicates, problem.units, problem.index)
    if not problem.batched and (strays := np.flatnonzero(chosen & ~problem.exact())).size:
        raise ValueError(
            f"Row {strays[0]} is not an exact unit. A conditional bias is taken given exact values."
        )
    return chosen


def _coefficients(problem: Problem, given: Any, name: str) -> Floats:
    array = np.asarray(as_numbers(given, name), dtype=np.float64)
    check_order(pandas_names(given), name, problem.coefficient_names)
    shapes = [(), (problem.coefficients,)] + [(problem.replicates, problem.coefficients)] * problem.batched
    if array.shape not in shapes or not np.all(np.abs(array) < 1e100):
        raise ValueError(
            f"{name} must be one finite number, or one for each of the {problem.coefficients} coefficients."
        )
    return np.broadcast_to(array, (problem.replicates, problem.coefficients))


def _target(problem: StratifiedProblem | LinearProblem) -> Floats:
    """l. A joint consensus gives a missing result no weight."""
    if problem.target is not None:
        return problem.target
    assert isinstance(problem, StratifiedProblem)
    variance = problem.variances()
    if not problem.settings.joint and np.isnan(variance).any():
        variance = problem.evaluate(["variance"], Deletions(problem.units))["variance"]
    weight: Floats = np.where(problem.exact() if problem.settings.joint else problem.kept(), 1 / variance, 0)
    weight /= weight.sum(axis=1, keepdims=True)
    return weight


def _residuals(problem: Problem, columns: Positions, coef: Floats) -> Floats:
    fitted: Floats = problem.design_rows(columns) @ coef[:, :, None]
    return problem.value[:, columns] - fitted[:, :, 0]


def _sum_chosen(terms: Floats, chosen: Flags) -> Floats:
    total: Floats = terms.sum(axis=1, where=chosen, keepdims=True)
    return total
