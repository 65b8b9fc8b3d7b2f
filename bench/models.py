"""The wide suite's rows for `predict` and for a full covariance matrix."""

from functools import partial

import inputs
import model_peers
import numpy as np
from harness import Case

import condbias as cb


def predict_cases(rng):
    for name, sizes in {
        "30 of 200, p = 3": (200, 3, 170),
        "10⁴ samples of 30 of 200, p = 3": (200, 3, 170, 10**4),
        "1,000 of 10⁶, p = 3": (10**6, 3, 999_000),
        "n = 10⁴, p = 200": (10**4, 200, 100),
    }.items():
        y, X, variance = inputs.regression(rng, *sizes)
        yield Case(
            f"`predict` deletions, {name}",
            lambda y=y, X=X, variance=variance: cb.predict(y, X, variance=variance).influence().bias,
            {"NumPy by QR": partial(model_peers.regression_biases, y, X, variance)},
        )
    y, X, variance = inputs.regression(rng, 200, 3, 170, 10**4)
    clusters, strata = np.arange(200) // 4, np.eye(2)[np.arange(200) % 2] * variance[:, None]
    yield Case(
        "`predict`, 10⁴ samples of 30 of 200, deleting clusters",
        lambda y=y, X=X, variance=variance: cb.predict(y, X, variance=variance).influence(clusters).bias,
        {"NumPy by QR": partial(model_peers.regression_set_biases, y, X, variance, clusters)},
    )
    yield Case(
        "`predict` deletions, 10⁴ samples of 30 of 200, two strata",
        lambda y=y, variance=variance: cb.predict(y, strata, variance=variance).influence().bias,
        {"NumPy by QR": partial(model_peers.regression_biases, y, strata, variance)},
    )
    y, X, variance = inputs.regression(rng, 200, 3, 0, 10**4)
    y[rng.random(y.shape).argsort(axis=1) >= 30] = np.nan
    yield Case(
        "`predict` deletions, 10⁴ different samples of 30 of 200",
        lambda y=y, X=X: cb.predict(y, X, variance=variance).influence().bias,
        {"NumPy by QR": partial(model_peers.resampled_biases, y, X, variance)},
    )
    data = cb.study.population(rng, 10**4, units=200, n=30)
    yield Case(
        "`robust_estimate`, 10⁴ samples of 30 of 200",
        lambda: cb.predict(data.y, data.X, variance=data.variance).robust_estimate(),
        {"NumPy": partial(model_peers.robust_ratio, data.y, data.variance)},
    )
    y, X, _ = inputs.regression(rng, 1000, 4)
    limit = np.quantile(y, 0.2)
    y, upper = np.where(y < limit, np.nan, y), np.where(y < limit, limit, np.nan)
    yield Case(
        "`predict` deletions, joint, 200 of 1,000 bounded, p = 4",
        lambda: cb.predict(y, X, upper=upper).influence().bias,
    )


def covariance_cases(rng):
    for name, shape in {"57 results": (57,), "10⁴ × 57": (10**4, 57), "2,000 results": (2000,)}.items():
        value, matrix = inputs.exact_results(rng, shape)[0], inputs.covariance(rng, shape[-1:])

        def ours(value=value, matrix=matrix):
            return cb.consensus(value, covariance=matrix).influence().bias

        yield Case(
            f"`covariance`, {name}", ours, {"SciPy": partial(model_peers.correlated_biases, value, matrix)}
        )
    yield Case(
        "the same",
        ours,
        {"one Cholesky and inverse": partial(model_peers.cholesky_inverse, matrix)},
        target=0.2,
    )
    value, matrix, labs = (
        inputs.exact_results(rng, (10**4, 57))[0],
        inputs.covariance(rng, (57,)),
        np.arange(57) // 3,
    )
    yield Case(
        "`covariance`, 10⁴ × 57, laboratories",
        lambda: cb.consensus(value, covariance=matrix).influence(labs).bias,
        {"SciPy": partial(model_peers.correlated_set_biases, value, matrix, labs)},
    )
    y, X, _ = inputs.regression(rng, 57, 3, 28, 10**4)
    yield Case(
        "`covariance`, `predict`, 10⁴ samples of 29 of 57",
        lambda: cb.predict(y, X, covariance=matrix).influence().bias,
        {"SciPy": partial(model_peers.correlated_total_biases, y, X, matrix)},
    )
    few, matrices = inputs.exact_results(rng, (2000, 20))[0], inputs.covariance(rng, (2000, 20))
    yield Case(
        "`covariance` of its own in each of 2,000 × 20",
        lambda: cb.consensus(few, covariance=matrices).influence().bias,
        {"NumPy": partial(model_peers.own_matrix_biases, few, matrices)},
    )
