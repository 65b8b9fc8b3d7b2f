"""Simulated inputs for the benchmarks."""

import numpy as np

PAPER_GROUPS = np.repeat([0, 1, 2], [40, 6, 11])
PAPER_BOUNDED = [3, 20, 42, 47, 55]


def exact_results(rng, shape, shared=True, scatter=1.3):
    error = rng.lognormal(0, 0.5, np.atleast_1d(shape)[-1] if shared else shape)
    return 100 + scatter * error * rng.standard_normal(shape), error


def like_the_paper(rng, replicates):
    """Groups of 40, 6 and 11, with 2, 1 and 2 results reported as lower bounds just below their values."""
    value, error = exact_results(rng, (replicates, 57))
    lower = np.full(value.shape, np.nan)
    lower[:, PAPER_BOUNDED] = value[:, PAPER_BOUNDED] - error[PAPER_BOUNDED] * rng.uniform(
        0, 1, (replicates, 5)
    )
    value[:, PAPER_BOUNDED] = np.nan
    return value, error, lower


def censored(rng, shape, share, sides=("lower",), shared=True):
    """Values, errors and bounds, with the same `share` of each replicate bounded."""
    value, error = exact_results(rng, shape, shared)
    count = value.shape[-1]
    bounded = rng.permutation(count) < round(share * count)
    signs = {"lower": -1, "upper": 1}
    bounds = {
        side: np.where(bounded, value + signs[side] * error * rng.uniform(0, 1.5, shape), np.nan)
        for side in sides
    }
    return np.where(bounded, np.nan, value), error, bounds


def regression(rng, units, columns, unobserved=0, replicates=None):
    X = np.column_stack([np.ones(units), rng.standard_normal((units, columns - 1))])
    variance = rng.uniform(0.5, 2, units)
    y = X @ rng.standard_normal(columns) + np.sqrt(variance) * rng.standard_normal(
        units if replicates is None else (replicates, units)
    )
    y[..., rng.permutation(units)[:unobserved]] = np.nan
    return y, X, variance


def covariance(rng, shape):
    """Independent errors and three common factors."""
    factors = rng.normal(0, 0.3, (*shape, 3))
    return np.diag(rng.lognormal(0, 1, shape[-1])) + factors @ factors.swapaxes(-1, -2)
