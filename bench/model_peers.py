"""Peers for regressions and full covariance matrices, in the manner of `peers`."""

import numpy as np
from peers import dot
from scipy import linalg


def regression_biases(y, X, variance):
    """Of a total. The replicates of `y` share their sample."""
    exact = ~np.isnan(np.atleast_2d(y)[0])
    scale = variance[exact] ** -0.5
    q, r = np.linalg.qr(X[exact] * scale[:, None])
    whitened = y[..., exact] * scale
    weight = 1 / scale + q @ linalg.solve_triangular(r, X[~exact].sum(axis=0), trans="T")
    bias = np.zeros(y.shape)
    bias[..., exact] = (whitened - whitened @ q @ q.T) * (weight / (1 - dot(q, q)[:, 0]))
    return bias


def robust_ratio(y, x):
    exact = ~np.isnan(y)
    sampled, known = exact @ x, np.where(exact, y, 0)
    slope = known.sum(axis=-1) / sampled
    residual = y - slope[..., None] * x
    midrange = (np.fmin.reduce(residual, axis=-1) + np.fmax.reduce(residual, axis=-1)) / 2
    return slope * x.sum() - (x.sum() / sampled - 1) * midrange


def resampled_biases(y, X, variance):
    """`regression_biases` for replicates that each have their own sample, all of one size."""
    sampled = np.nonzero(~np.isnan(y))[1].reshape(len(y), -1)
    scale, rows = variance[sampled] ** -0.5, X[sampled]
    q, r = np.linalg.qr(rows * scale[..., None])
    whitened = np.take_along_axis(y, sampled, 1) * scale
    weight = 1 / scale + (q @ np.linalg.solve(r.swapaxes(1, 2), (X.sum(0) - rows.sum(1))[..., None]))[..., 0]
    residual = whitened - (q @ (whitened[:, None] @ q).swapaxes(1, 2))[..., 0]
    bias = np.zeros(y.shape)
    np.put_along_axis(bias, sampled, residual * weight / (1 - dot(q, q)[..., 0]), 1)
    return bias


def regression_set_biases(y, X, variance, sets):
    """`regression_biases` for sets, which are numbered in order."""
    exact = ~np.isnan(y[0])
    scale, own = variance[exact] ** -0.5, sets[exact]
    q, r = np.linalg.qr(X[exact] * scale[:, None])
    weight = 1 / scale + q @ linalg.solve_triangular(r, X[~exact].sum(axis=0), trans="T")
    effects = set_effects(np.eye(len(q)) - q @ q.T, weight, own, sets.max() + 1)
    return y[:, exact] @ (scale[:, None] * effects)


def set_effects(projected, weight, sets, count):
    """Each value's effect on each set's bias, from the precision with the coefficients projected out."""
    return projected * np.linalg.solve(projected * (sets[:, None] == sets), weight) @ np.eye(count)[sets]


def inverse(covariance):
    return linalg.cho_solve(linalg.cho_factor(covariance), np.eye(len(covariance)))


def correlated_biases(value, covariance):
    precision = inverse(covariance)
    weight = precision.sum(axis=0)
    total = weight.sum()
    pull = (value - (value @ weight / total)[..., None]) @ precision
    return weight / total * pull / (precision.diagonal() - weight**2 / total)


def cholesky_inverse(covariance):
    linalg.lapack.dpotri(linalg.lapack.dpotrf(covariance)[0], overwrite_c=True)


def correlated_set_biases(value, covariance, sets):
    precision = inverse(covariance)
    weight = precision.sum(axis=0)
    share = weight / weight.sum()
    return value @ set_effects(precision - np.outer(weight, share), share, sets, sets.max() + 1)


def own_matrix_biases(value, covariances):
    precision = np.linalg.inv(covariances)
    weight = precision.sum(axis=-1)
    total = weight.sum(axis=-1, keepdims=True)
    pull = (precision @ (value - dot(value, weight) / total)[..., None])[..., 0]
    return weight / total * pull / (precision.diagonal(axis1=1, axis2=2) - weight**2 / total)


def correlated_total_biases(y, X, covariance):
    """The replicates of `y` share their sample."""
    exact = ~np.isnan(np.atleast_2d(y)[0])
    precision = inverse(covariance[np.ix_(exact, exact)])
    pull = precision @ X[exact]
    coef = np.linalg.solve(X[exact].T @ pull, pull.T)
    precision -= pull @ coef
    weight = 1 + X[~exact].sum(axis=0) @ coef + covariance[np.ix_(~exact, exact)].sum(axis=0) @ precision
    bias = np.zeros(y.shape)
    bias[..., exact] = y[..., exact] @ (precision * (weight / precision.diagonal()))
    return bias
