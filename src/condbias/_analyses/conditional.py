"""The conditional biases, which are closed forms when the estimate is linear in the exact values."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from condbias._inputs import as_numbers, as_selection, check_order, pandas_names
from condbias._kernels import conditional
from condbias._problems.base import Problem
from condbias._problems.linear import LinearProblem
from condbias._problems.stratified import StratifiedProblem
from condbias._problems.threads import share
from condbias._types import Flags, Floats


def bayesian_bias(problem: Problem, positions: Any, prior_mean: Any) -> Floats:
    """l_I′(y_I − X_I β̂_I) + l′X(β̂_I − b), to which equation 3.10 reduces."""
    linear = _require_linear(problem, "conditional_bias")
    chosen, mean = _chosen(problem, positions), _coefficients(problem, prior_mean, "prior_mean")
    alone = problem.without(~chosen).evaluate(["coef", "estimate"])
    undetermined = np.isnan(alone["coef"]).any(axis=1, keepdims=True)
    if not problem.batched and undetermined.any():
        raise ValueError(
            f"These {chosen.sum()} units do not determine all {problem.coefficients} coefficients on their "
            "own, as equation 3.10 needs. Choose more units, or use influence() or frequentist_bias()."
        )
    if problem.target is not None:
        bias = alone["estimate"] - (linear.design_total(problem.target) * mean).sum(axis=1, keepdims=True)
    else:
        # A consensus weighs its results as least squares does, so the first term is zero.
        bias = (_group_shares(linear) * (alone["coef"] - mean)).sum(axis=1, keepdims=True)
    undetermined |= _strays(problem, chosen).any(axis=1, keepdims=True)
    return np.where(undetermined, np.nan, bias)


def frequentist_bias(problem: Problem, positions: Any, coef: Any) -> Floats:
    linear = _require_linear(problem, "frequentist_bias")
    chosen = _chosen(problem, positions)
    return _tally(linear, chosen, None if coef is None else _coefficients(problem, coef, "coef"))


def robust_correction(problem: Problem) -> Floats:
    return _tally(_require_linear(problem, "robust_estimate"), None, None)


def _tally(problem: StratifiedProblem | LinearProblem, chosen: Flags | None, coef: Floats | None) -> Floats:
    kernel = conditional.of_regression if isinstance(problem, LinearProblem) else conditional.of_strata
    out = np.empty((problem.replicates, 1))
    share(partial(kernel, problem, chosen, coef, out), problem.replicates, problem.workers)
    return out


def _group_shares(consensus: Problem) -> Floats:
    """l′X: each group's share of the weight."""
    shares = np.ones((consensus.replicates, consensus.coefficients))
    if consensus.coefficients > 1:
        share(partial(conditional.group_shares, consensus, shares), consensus.replicates, consensus.workers)
    return shares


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
    if not problem.batched and (strays := np.flatnonzero(_strays(problem, chosen))).size:
        raise ValueError(
            f"Row {strays[0]} is not an exact unit. A conditional bias is taken given exact values."
        )
    return chosen


def _strays(problem: Problem, chosen: Flags) -> Flags:
    return chosen & ~problem.exact()


def _coefficients(problem: Problem, given: Any, name: str) -> Floats:
    array = np.asarray(as_numbers(given, name), dtype=np.float64)
    check_order(pandas_names(given), name, problem.coefficient_names)
    shapes = [(), (problem.coefficients,)] + [(problem.replicates, problem.coefficients)] * problem.batched
    if array.shape not in shapes or not np.all(np.abs(array) < 1e100):
        raise ValueError(
            f"{name} must be one finite number, or one for each of the {problem.coefficients} coefficients."
        )
    rows = len(array) if array.ndim == 2 else 1
    return np.array(np.broadcast_to(array, (rows, problem.coefficients)), order="C")
