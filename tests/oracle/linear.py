"""Least squares and normal conditioning from the normal equations, in 100-digit arithmetic."""

from dataclasses import dataclass, replace

import mpmath
import numpy as np

mp = mpmath.mp.clone()
mp.dps = 100
ROUNDING = mp.mpf("1e-60")  # a relative difference below this is a true zero


def precise(values):
    values = np.asarray(values, dtype=float)
    return np.array([mp.mpf(x) for x in values.ravel().tolist()], dtype=object).reshape(values.shape)


def floats(values):
    with np.errstate(invalid="ignore"):  # NumPy 1 warns on converting mpmath's NaN.
        return np.asarray(values, dtype=float)


def inverse(matrix):
    """The inverse of a positive semidefinite matrix, by Gauss–Jordan elimination; None if it is singular."""
    size = len(matrix)
    work = np.hstack([matrix, np.eye(size, dtype=int).astype(object)])
    for k in range(size):
        if work[k, k] <= ROUNDING * matrix[k, k]:
            return None
        work[k] = work[k] / work[k, k]
        for row in range(size):
            if row != k and work[row, k]:
                work[row] = work[row] - work[k] * work[row, k]
    return work[:, size:]


def difference(first, second):
    """first − second, with exact zeros where only rounding separates them."""
    gaps = first - second
    gaps[abs(gaps) < abs(second) * ROUNDING] = mp.zero
    return gaps


@dataclass(frozen=True)
class Prior:
    """β | σ ~ N(mean, σ²·covariance), and a guess `sigma` worth `dof` degrees of freedom."""

    mean: object = None
    covariance: object = None
    sigma: float | None = None
    dof: float = 0

    def expanded(self, p):
        """The same prior with a vector for its mean and a matrix for its covariance."""
        if self.mean is None:
            return self
        covariance = floats(self.covariance)
        if covariance.ndim < 2:
            covariance = np.diag(np.broadcast_to(covariance, p))
        return replace(self, mean=np.broadcast_to(floats(self.mean), p), covariance=covariance)

    def on_columns(self, columns):
        if self.mean is None:
            return self
        return replace(self, mean=self.mean[columns], covariance=self.covariance[np.ix_(columns, columns)])

    def on_sigma(self):
        return Prior(sigma=self.sigma, dof=self.dof)


@dataclass(frozen=True)
class Regression:
    """β̂, M, RSS and ν."""

    coef: np.ndarray
    spread: np.ndarray
    rss: object
    dof: float


def weigh(covariance, rows):
    """W⁻¹·rows, for a W given as a matrix or as its diagonal."""
    return inverse(covariance) @ rows if covariance.ndim == 2 else (rows.T / covariance).T


def part(covariance, units):
    return covariance[np.ix_(units, units)] if covariance.ndim == 2 else covariance[units]


def regress(y, X, covariance, prior):
    """Generalised least squares, with the prior as further rows. None if β is not determined."""
    p = X.shape[1]
    parts = [(y, X, covariance)] if len(y) else []
    if prior.mean is not None:
        parts.append((precise(prior.mean), precise(np.eye(p)), precise(prior.covariance)))
    if not parts:
        return None
    weighted = [weigh(w, x).T for _, x, w in parts]
    spread = inverse(sum(left @ x for left, (_, x, _) in zip(weighted, parts, strict=True)))
    if spread is None:
        return None
    coef = spread @ sum(left @ values for left, (values, _, _) in zip(weighted, parts, strict=True))
    rss = prior.dof * mp.mpf(prior.sigma or 0) ** 2
    for values, x, w in parts:
        residual = values - x @ coef
        residual[abs(residual) <= max(abs(values)) * ROUNDING] = mp.zero
        rss += residual @ weigh(w, residual)
    return Regression(coef, spread, rss, sum(len(values) for values, _, _ in parts) - p + prior.dof)


@dataclass(frozen=True)
class Quantity:
    """centre + design·(β − β̂) + noise. `shared` is its covariance with each ε_r, and `own` its variance."""

    centre: object
    design: np.ndarray
    shared: np.ndarray
    own: object


@dataclass(frozen=True)
class Predictive:
    """Given the exact units, y_r = mean + design·(β − β̂) + ε_r, and ε_r has covariance σ²·noise.

    Where errors are unknown, a row of `deviations` lists a unit's possible ones, with their `chance`.
    """

    regression: Regression
    mean: np.ndarray
    design: np.ndarray
    noise: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    deviations: np.ndarray | None = None
    chance: np.ndarray | None = None

    @property
    def bounded(self):
        return np.flatnonzero(np.isfinite(self.lower) | np.isfinite(self.upper))

    def covariance(self, units):
        design = self.design[units]
        return part(self.noise, units) + design @ self.regression.spread @ design.T

    def limits(self, units):
        return tuple(difference(precise(side[units]), self.mean[units]) for side in (self.lower, self.upper))

    def unit(self, j):
        return Quantity(self.mean[j], self.design[j], self.noise[j], self.noise[j, j])

    def coefficient(self, k):
        design = precise(np.eye(len(self.regression.coef))[k])
        return Quantity(self.regression.coef[k], design, precise(np.zeros(len(self.mean))), 0)

    def total(self, weights):
        shared = self.noise @ weights
        return Quantity(weights @ self.mean, weights @ self.design, shared, weights @ shared)

    def variance(self, quantity):
        return quantity.design @ self.regression.spread @ quantity.design + quantity.own

    def covariance_with(self, units, quantity):
        return self.design[units] @ (self.regression.spread @ quantity.design) + quantity.shared[units]


def condition(y, X, covariance, lower, upper, prior):
    """The distribution of the units that are NaN in y, before their bounds; None if β is not determined."""
    s, r = np.flatnonzero(~np.isnan(y)), np.flatnonzero(np.isnan(y))
    values = precise(y[s])
    regression = regress(values, X[s], part(covariance, s), prior)
    if regression is None:
        return None
    mean, design, noise = X[r] @ regression.coef, X[r], part(covariance, r)
    if covariance.ndim == 1:
        noise = np.diag(noise)
    elif len(s) and len(r):
        cross = covariance[np.ix_(s, r)]
        gain = weigh(part(covariance, s), cross).T
        mean = mean + gain @ (values - X[s] @ regression.coef)
        design, noise = design - gain @ X[s], noise - gain @ cross
    return Predictive(regression, mean, design, noise, lower[r], upper[r])
