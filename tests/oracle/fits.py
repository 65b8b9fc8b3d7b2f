"""`consensus` and `predict` from their definitions. Every deletion is a fit from scratch.

A figure that the data do not determine is NaN, where the library may raise instead.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import stats
from scipy.optimize import brentq

from oracle.linear import Prior, condition, floats, mp, part, precise, regress, weigh
from oracle.methods import METHODS

NAN = math.nan
CHANCE = np.array([1, 4, 1]) / 6


def consensus(value, error=None, *, group=None, covariance=None, dispersion="multiplicative", **options):
    names = [0] * len(value) if group is None else list(group)
    order = list(dict.fromkeys(names))
    index = np.array([order.index(name) for name in names])
    model = Model.of(value, np.eye(len(order))[index], **options)
    errors = None if error is None else impute(np.broadcast_to(floats(error), len(value)), index)
    return Consensus(model, errors, covariance, np.ones(len(value), bool), dispersion)


def predict(y, X, *, target="total", variance=None, covariance=None, **options):
    size = len(y)
    if isinstance(target, str):
        weights = precise(np.ones(size)) / {"total": 1, "mean": size}[target]
    else:
        weights = precise(target)
    if covariance is None:
        covariance = np.broadcast_to(1 if variance is None else variance, size)
    return Prediction(Model.of(y, floats(X).reshape(size, -1), **options), precise(covariance), weights)


def impute(error, group):
    """For each result, the error that weights it and the three that it may really have."""
    table = np.repeat(error[:, None], 4, axis=1)
    for i in np.flatnonzero(np.isnan(error)):
        quoted = error[~np.isnan(error) & (group == group[i])]
        quoted = quoted if len(quoted) else error[~np.isnan(error)]
        logs = np.log(quoted)
        table[i] = np.median(quoted), *np.exp(logs.mean() + math.sqrt(3) * logs.std() * np.array([-1, 0, 1]))
    return table


@dataclass(frozen=True)
class Model:
    y: np.ndarray
    X: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    method: str
    sigma: float | None
    prior: Prior

    @classmethod
    def of(cls, y, X, lower=None, upper=None, method="joint", sigma=None, prior=None):
        def side(bound, infinity):
            bound = np.broadcast_to(floats(NAN if bound is None else bound), len(y))
            return np.where(np.isfinite(bound), bound, infinity)

        prior = (prior or Prior()).expanded(X.shape[1])
        return cls(floats(y), X, side(lower, -math.inf), side(upper, math.inf), method, sigma, prior)

    @property
    def exact(self):
        return ~np.isnan(self.y)

    @property
    def bounded(self):
        return np.isfinite(self.lower) | np.isfinite(self.upper)

    def hiding(self, positions):
        y, lower, upper = self.y.copy(), self.lower.copy(), self.upper.copy()
        y[positions], lower[positions], upper[positions] = NAN, -math.inf, math.inf
        return replace(self, y=y, lower=lower, upper=upper)


class Fit:
    """A fit has its `model`, W as `covariance`, l as `weights`, M as `spread`, and these figures."""

    estimate = std_error = risk = sigma = moment_sigma = dof = NAN

    def choose_sigma(self, method):
        if self.model.sigma is not None:
            return self.model.sigma
        return method.sigma() if self.dof > 0 else NAN


def two_sided(level, dof):
    return stats.norm.isf((1 - level) / 2) if dof == math.inf else stats.t.isf((1 - level) / 2, dof)


class Prediction(Fit):
    def __init__(self, model, covariance, weights):
        self.model, self.covariance, self.weights = model, covariance, weights
        self.coef, self.completed = np.full(model.X.shape[1], NAN), model.y.copy()
        predictive = condition(model.y, precise(model.X), covariance, model.lower, model.upper, model.prior)
        if predictive is None:
            return
        method, exact = METHODS[model.method](predictive), model.exact
        self.dof, self.spread = predictive.regression.dof, predictive.regression.spread
        self.sigma = self.moment_sigma = self.choose_sigma(method)
        if math.isnan(self.sigma) and model.bounded.any():
            return
        z = method.predictions(self.sigma)
        self.coef = floats([method.coefficient(k, self.sigma)[0] for k in range(len(self.coef))])
        self.completed[~exact] = floats(z)
        self.estimate = float(weights[exact] @ precise(model.y[exact]) + weights[~exact] @ z)
        risk = float(method.risk(weights[~exact], self.sigma))
        if exact.all():
            self.risk = self.std_error = 0.0
        elif risk >= 0 and not math.isnan(self.sigma):
            self.risk, self.std_error = risk, math.sqrt(risk)

    def without(self, positions):
        return Prediction(self.model.hiding(list(positions)), self.covariance, self.weights)

    def conf_int(self, level=0.95):
        half = self.std_error * two_sided(level, self.dof if self.model.sigma is None else math.inf)
        return self.estimate - half, self.estimate + half


class Consensus(Fit):
    """`errors` is the table from `impute`; `kept` marks the results still in the table."""

    scatter = information = scatter_dof = NAN

    def __init__(self, model, errors, dense, kept, dispersion, tau=0.0):
        self.model, self.errors, self.dense, self.kept = model, errors, dense, kept
        self.dispersion = dispersion
        self.quoted = errors is not None or dense is not None
        self.tau = self._find_tau() if dispersion == "additive" else tau
        self.coef = np.full(model.X.shape[1], NAN)
        self.method = None
        if not math.isnan(self.tau):
            self._fit()

    def without(self, positions):
        kept = self.kept.copy()
        kept[list(positions)] = False
        return Consensus(self.model.hiding(list(positions)), self.errors, self.dense, kept, self.dispersion)

    @cached_property
    def covariance(self):
        if self.dense is not None:
            return precise(self.dense)
        errors = np.ones(len(self.kept)) if self.errors is None else self.errors[:, 0]
        return precise(errors) ** 2 + mp.mpf(self.tau) ** 2

    @cached_property
    def weights(self):
        weights, kept = precise(np.zeros(len(self.kept))), np.flatnonzero(self.kept)
        weights[kept] = weigh(part(self.covariance, kept), precise(np.ones(len(kept))))
        return weights / weights.sum() if len(kept) else weights

    def _find_tau(self):
        def excess(variance):
            fit = Consensus(self.model, self.errors, None, self.kept, "multiplicative", math.sqrt(variance))
            return fit.scatter - 1

        low, above, smallest = 0.0, excess(0.0), self.errors[self.kept].min(initial=math.inf) ** 2
        if not above > 0:
            return 0.0 if above <= 0 else NAN
        for _ in range(300):
            # Growing every variance by at most a factor f shrinks the scatter by at most about f.
            high = (smallest + low) * max(above + 1, 3) - smallest
            if (above := excess(high)) <= 0:
                return math.sqrt(brentq(excess, low, high, xtol=1e-14 * smallest, rtol=1e-12))
            low = high
        return NAN

    def _predictive(self, columns):
        model, units = self.model, np.flatnonzero(self.used)
        predictive = condition(
            model.y[units],
            precise(model.X[np.ix_(units, columns)]),
            part(self.covariance, units),
            model.lower[units],
            model.upper[units],
            model.prior.on_columns(columns),
        )
        if model.method == "pairwise" or self.errors is None:
            return predictive
        possible = np.hypot(self.errors[self.used & ~model.exact, 1:], self.tau)
        if (possible == possible[:, :1]).all():
            return predictive
        noise = np.diag(precise(possible**2 @ CHANCE))
        return replace(predictive, noise=noise, deviations=possible, chance=CHANCE)

    def _fit(self):
        model, joint = self.model, self.model.method == "joint"
        alive = model.X[model.exact].any(0) | (model.prior.mean is not None)
        self.used = self.kept & model.X[:, alive].any(1)
        stranded = self.kept & ~self.used
        if not alive.any() or (stranded & model.bounded).any():
            return
        columns = np.flatnonzero(alive)
        predictive = self._predictive(columns)
        method = METHODS[model.method](predictive)
        self.dof, self.spread = predictive.regression.dof, precise(np.zeros((len(alive), len(alive))))
        self.spread[np.ix_(columns, columns)] = predictive.regression.spread
        self.sigma = self.choose_sigma(method)
        unscaled = math.isnan(self.sigma) and not self.quoted
        if unscaled and model.bounded.any():
            return
        floored = joint and self.quoted and model.sigma is None
        self.moment_sigma = 1 if math.isnan(self.sigma) or (floored and self.sigma < 1) else self.sigma
        self.method, self.predictable = method, not (stranded.any() or unscaled)

        means, variances = np.array([method.coefficient(k, self.moment_sigma) for k in range(len(columns))]).T
        self.coef[columns] = floats(means)
        if joint:
            within = 0 if math.isnan(self.sigma) else self.dof * self.sigma**2
            self.estimate = self._pool(means, 1 / variances, within, self.dof)
        else:
            self._pool_exact_results()
            if self.kept.any() and not stranded.any():
                self.estimate = float(self.weights[self.kept] @ self._filled[self.kept])
        at_least = 1 if self.quoted and model.sigma is None else 0
        self.std_error = math.sqrt(np.maximum(at_least, self.scatter) / self.information)

    def _pool_exact_results(self):
        model, exact = self.model, np.flatnonzero(self.model.exact)
        X = model.X[exact][:, model.X[exact].any(0)]
        fit = regress(
            precise(model.y[exact]), precise(X), part(self.covariance, exact), model.prior.on_sigma()
        )
        if fit is not None:
            self._pool(fit.coef, 1 / fit.spread.diagonal(), fit.rss, fit.dof)

    def _pool(self, means, information, within, dof):
        """Set T and the scatter, and return the centre."""
        centre = information @ means / information.sum()
        self.information, self.scatter_dof = float(information.sum()), dof + len(means) - 1
        if self.model.sigma is not None:
            self.scatter, self.scatter_dof = self.model.sigma**2, math.inf
        elif self.scatter_dof == 0:
            self.scatter, self.scatter_dof = 1.0 if self.quoted else NAN, math.inf
        else:
            self.scatter = float((within + information @ (means - centre) ** 2) / self.scatter_dof)
        return float(centre)

    @cached_property
    def _filled(self):
        values = precise(self.model.y)
        if self.method is not None:
            values[self.used & ~self.model.exact] = self.method.predictions(self.moment_sigma)
        return values

    @property
    def completed(self):
        return floats(self._filled)

    @cached_property
    def risk(self):
        if self.method is not None and self.kept.any() and self.model.exact[self.kept].all():
            return 0.0
        if self.method is None or not self.predictable:
            return NAN
        risk = float(self.method.risk(self.weights[self.used & ~self.model.exact], self.moment_sigma))
        return risk if risk >= 0 else NAN

    @cached_property
    def added_scatter(self):
        """T times the variance that the centre inherits from σ, by central differences in log σ."""
        model = self.model
        moves = model.method == "joint" and model.bounded.any() and model.sigma is None
        if not (moves and self.sigma > 0):
            return 0.0

        def centre(sigma):
            groups = range(np.count_nonzero(~np.isnan(self.coef)))
            means, variances = np.array([self.method.coefficient(k, sigma) for k in groups]).T
            return (means / variances).sum() / (1 / variances).sum()

        step, here = 1e-3, math.log(self.moment_sigma)
        slope = float(centre(math.exp(here + step)) - centre(math.exp(here - step))) / (2 * step)
        curvature = (self.method.score(here - step) - self.method.score(here + step)) / (2 * step)
        return self.information * (slope * self.sigma / self.moment_sigma) ** 2 / max(curvature, self.dof)

    def conf_int(self, level=0.95):
        half = two_sided(level, self.scatter_dof) * math.sqrt(self.scatter)
        half = np.maximum(half, two_sided(level, math.inf) * math.sqrt(self.scatter + self.added_scatter))
        if self.quoted and self.model.sigma is None:
            half = np.maximum(half, two_sided(level, math.inf))
        half /= math.sqrt(self.information)
        return self.estimate - half, self.estimate + half
