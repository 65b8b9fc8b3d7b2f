"""The exact route, for the replicates whose estimate is a weighted mean of their exact results."""

from __future__ import annotations

from functools import partial

import numpy as np

from condbias._analyses.subsets.result import Found
from condbias._kernels import subsets
from condbias._problems.base import Problem
from condbias._problems.stratified import StratifiedProblem
from condbias._problems.threads import share
from condbias._types import Flags, Floats, Positions


def is_mean(problem: Problem) -> Flags:
    """Which replicates are weighted means, whatever is deleted from them."""
    settings, plain = problem.settings, np.zeros(problem.replicates, dtype=bool)
    if not isinstance(problem, StratifiedProblem) or settings.population or settings.additive:
        return plain
    plain[:] = (problem.lower is None and problem.upper is None) or ~problem.bounded().any(axis=1)
    if not settings.joint and (problem.coefficients > 1 or problem.prior_mean is not None):
        # Pairwise predicts a missing result from its own group and prior.
        plain &= ~(np.isnan(problem.value) & problem.kept()).any(axis=1)
    return plain


def _prior(problem: StratifiedProblem) -> tuple[float, float]:
    """A joint consensus takes the priors of its groups as one more result, with this value and weight."""
    if problem.prior_mean is None or problem.prior_variance is None or not problem.settings.joint:
        return 0.0, 0.0
    weights = 1 / problem.prior_variance
    return float(np.average(problem.prior_mean, weights=weights)), float(weights.sum())


def push_means(problem: Problem, sizes: Positions, signs: Positions, found: Found) -> None:
    """Find the most influential set of each replicate that has a positive size, and mark it as optimal.

    With a prior the set may be every result. Only a refit can say whether that leaves an estimate, so such a
    replicate is passed over.
    """
    if isinstance(problem, StratifiedProblem):
        task = partial(subsets.push_means, problem, _prior(problem), sizes, signs, found)
        share(task, problem.replicates, problem.workers)


def count_fewest(problem: Problem, past: Floats, signs: Positions) -> Positions:
    """The size of each smallest set: -1 where there is none, and 0 where the sign is 0."""
    sizes = np.zeros(problem.replicates, dtype=np.intp)
    if isinstance(problem, StratifiedProblem):
        task = partial(subsets.count_fewest, problem, _prior(problem), past, signs, sizes)
        share(task, problem.replicates, problem.workers)
    return sizes
