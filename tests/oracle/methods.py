"""The pairwise and joint methods: σ, and the moments of the predicted units given their bounds."""

import math
from functools import cache, cached_property
from itertools import combinations, pairwise

import numpy as np
from scipy.optimize import brentq

from oracle.integration import Box, Truncated
from oracle.linear import ROUNDING, floats, inverse, mp, precise


class Block:
    """Bounded units, independent of all others, written as common factors plus independent noise."""

    def __init__(self, predictive, units, loading, deviation, chance=(1.0,)):
        self.predictive, self.units, self.loading = predictive, units, loading
        self.deviation, self.chance = floats(deviation).reshape(len(units), -1), floats(chance)
        self.lower, self.upper = predictive.limits(units)

    def truncate(self, sigma):
        """The distribution of (y − mean)/σ."""
        return Truncated(
            Box(self.loading, self.deviation, self.chance, self.lower / sigma, self.upper / sigma)
        )


class CoefficientBlock(Block):
    """Units that are independent given β. The factors are an orthonormal basis of their x′β."""

    def __init__(self, predictive, units):
        spread, basis = predictive.regression.spread, []
        for row in predictive.design[units]:
            rest = row
            for direction in basis:
                rest = rest - direction * (direction @ spread @ rest)
            if (length := rest @ spread @ rest) > ROUNDING * (row @ spread @ row):
                basis.append(rest / mp.sqrt(length))
        self.projection = np.array(basis, dtype=object).reshape(-1, len(spread)) @ spread
        self.noise = predictive.noise[units, units]
        loading = predictive.design[units] @ self.projection.T
        if predictive.deviations is None:
            super().__init__(predictive, units, loading, np.sqrt(floats(self.noise)))
        else:
            super().__init__(predictive, units, loading, predictive.deviations[units], predictive.chance)

    def explain(self, quantity):
        """The regression of a quantity on (u, y), and the variance that it accounts for."""
        on_factors, on_units = self.projection @ quantity.design, quantity.shared[self.units] / self.noise
        explained = on_factors @ on_factors + on_units**2 @ self.noise
        return (on_factors - on_units @ self.loading, on_units), explained


class CovarianceBlock(Block):
    """Any units. Their correlation matrix is its least eigenvalue times I, plus one factor per other."""

    def __init__(self, predictive, units):
        self.covariance = predictive.covariance(units)
        scale = np.array([mp.sqrt(variance) for variance in self.covariance.diagonal()])
        correlation = self.covariance / np.outer(scale, scale)
        if len(units) == 2:
            rho = correlation[0, 1]
            least, loading = 1 - abs(rho), np.array([[1], [mp.sign(rho)]]) * mp.sqrt(abs(rho))
        else:
            values, vectors = mp.eigsy(mp.matrix(correlation.tolist()))
            least = values[0]
            loading = (np.array(vectors.tolist()) * [mp.sqrt(value - least) for value in values])[:, 1:]
        super().__init__(predictive, units, loading * scale[:, None], scale * mp.sqrt(least))

    @cached_property
    def precision(self):
        return inverse(self.covariance)

    def explain(self, quantity):
        shared = self.predictive.covariance_with(self.units, quantity)
        on_units = self.precision @ shared
        return (precise(np.zeros(self.loading.shape[1])), on_units), on_units @ shared


def independent_blocks(predictive):
    bounded = predictive.bounded
    linked = (predictive.covariance(bounded) != 0).astype(bool)
    for _ in bounded:
        linked = linked @ linked
    for members in np.unique(linked, axis=0) if len(bounded) else []:
        units = bounded[members]
        if np.count_nonzero(predictive.noise[units]) > len(units):
            yield CovarianceBlock(predictive, units)
            continue
        block = CoefficientBlock(predictive, units)
        yield CovarianceBlock(predictive, units) if block.loading.shape == (2, 2) else block


class Joint:
    """Moments under all bounds at once."""

    def __init__(self, predictive):
        self.predictive = predictive
        self.blocks = list(independent_blocks(predictive))
        self.truncate = cache(lambda sigma: [block.truncate(sigma) for block in self.blocks])

    def moments(self, quantity, sigma):
        """The mean of a quantity, and its variance over σ²."""
        mean, variance = quantity.centre, self.predictive.variance(quantity)
        if sigma == 0:
            return mean, variance
        for block, truncated in zip(self.blocks, self.truncate(sigma), strict=True):
            form, explained = block.explain(quantity)
            mean += sigma * truncated.mean(form)
            variance = variance - explained + truncated.covariance(form, form)
        return mean, variance

    def coefficient(self, k, sigma):
        return self.moments(self.predictive.coefficient(k), sigma)

    def predictions(self, sigma):
        units = range(len(self.predictive.mean))
        return np.array([self.moments(self.predictive.unit(j), sigma)[0] for j in units], dtype=object)

    def risk(self, weights, sigma):
        return sigma**2 * self.moments(self.predictive.total(weights), sigma)[1] if len(weights) else 0

    def log_likelihood(self, log_sigma):
        regression, sigma = self.predictive.regression, math.exp(log_sigma)
        bounds = sum(truncated.log_probability for truncated in self.truncate(sigma))
        return -regression.dof * log_sigma - float(regression.rss) / (2 * sigma**2) + bounds

    def score(self, log_sigma):
        """The derivative of the log likelihood."""
        size = self.predictive.regression.dof + sum(
            block.dimensions for block in self.truncate(math.exp(log_sigma))
        )
        return size * math.expm1(2 * self.ascent(log_sigma))

    def ascent(self, log_sigma):
        """The step in log σ towards (N − p)σ² = E[RSS]. It has the score's sign and passes no root."""
        regression, sigma = self.predictive.regression, math.exp(log_sigma)
        blocks = self.truncate(sigma)
        expected = float(regression.rss) / sigma**2 + sum(block.squared_length for block in blocks)
        return math.log(expected / (regression.dof + sum(block.dimensions for block in blocks))) / 2

    def sigma(self):
        """The global maximum of the restricted likelihood."""
        regression = self.predictive.regression
        if not self.blocks:
            return float(mp.sqrt(regression.rss / regression.dof))
        forced, ceiling, dimensions = 0, 0, 0
        for block in self.blocks:
            gap = np.clip(0, floats(block.lower), floats(block.upper))
            widest = (floats(block.loading) ** 2).sum(1) + block.deviation.max(1) ** 2
            forced = max(forced, (gap**2 / widest).max())
            ceiling += ((gap / block.deviation.min(1)) ** 2).sum()
            dimensions += sum(block.loading.shape)
        if regression.rss + forced == 0:
            return 0.0
        # The likelihood rises up to `point`. With known errors it is log-concave in 1/σ, so has one peak.
        point = math.log(float(regression.rss + forced) / (regression.dof + dimensions)) / 2 - 0.01
        ceiling = math.log(float(regression.rss + ceiling) * dimensions) / 2 + 1
        single = self.predictive.deviations is None
        peaks = []
        for low, high in pairwise(self._upward(point, 0.7 if single else 0.2)):
            if self.ascent(low) > 0 >= self.ascent(high):
                peaks.append(brentq(self.ascent, low, high, xtol=1e-13))
            best = max(map(self.log_likelihood, peaks), default=-math.inf)
            if peaks and (single or high > ceiling or -regression.dof * high < best):
                break
        return math.exp(max(peaks, key=self.log_likelihood))

    def _upward(self, point, least_step):
        while True:
            yield point
            point += max(least_step, self.ascent(point))


class Pairwise:
    """Each mean and variance under a unit's own bounds, and each covariance under a pair's."""

    def __init__(self, predictive):
        self.predictive = predictive
        self.alone = cache(self._alone)

    def _alone(self, j, sigma):
        predictive, form = self.predictive, (precise([]), precise([1]))
        deviation = mp.sqrt(predictive.variance(predictive.unit(j)))
        truncated = Block(predictive, [j], precise(np.zeros((1, 0))), [deviation]).truncate(sigma)
        return predictive.mean[j] + sigma * truncated.mean(form), truncated.covariance(form, form)

    def sigma(self):
        return float(mp.sqrt(self.predictive.regression.rss / self.predictive.regression.dof))

    def coefficient(self, k, sigma):
        return self.predictive.regression.coef[k], self.predictive.regression.spread[k, k]

    def predictions(self, sigma):
        predictive = self.predictive
        z = predictive.mean.copy()
        for j in predictive.bounded:
            clamped = min(max(z[j], predictive.lower[j]), predictive.upper[j])
            z[j] = self.alone(j, sigma)[0] if sigma else mp.mpf(clamped)
        return z

    def risk(self, weights, sigma):
        predictive, bounded = self.predictive, self.predictive.bounded
        if sigma == 0 or not len(weights):
            return 0
        unobserved = weights.copy()
        unobserved[bounded] = mp.zero
        rest = predictive.total(unobserved)
        risk = predictive.variance(rest)
        for j in bounded:
            slope = predictive.covariance_with([j], rest)[0] / predictive.variance(predictive.unit(j))
            risk += weights[j] * (weights[j] + 2 * slope) * self.alone(j, sigma)[1]
        first, second = ((precise([0]), unit) for unit in precise(np.eye(2)))
        for j, k in combinations(bounded, 2):
            if predictive.covariance_with([j], predictive.unit(k))[0]:
                pair = CovarianceBlock(predictive, [j, k]).truncate(sigma)
                risk += 2 * weights[j] * weights[k] * pair.covariance(first, second)
        return sigma**2 * risk


METHODS = {"joint": Joint, "pairwise": Pairwise}
