"""Non-informative censoring of simulated values."""

from typing import NamedTuple

import numpy as np

from condbias._types import Floats
from condbias.study._checks import number, option


class Mixture(NamedTuple):
    """The distribution of a value picked at random: normal components, in arrays that broadcast."""

    means: Floats
    deviations: Floats
    weights: Floats


class Censoring:
    """Limits drawn without looking at the values, and placed to catch a given share of them on average."""

    def __init__(self, censored: float, side: str, limit_spread: float) -> None:
        self._fraction = number("censored", censored, 0)
        if self._fraction >= 1:
            raise ValueError(f"censored must be a fraction below 1, such as 0.3 for 30%, not {censored}.")
        option("side", side, "lower", "upper")
        self._sign = 1.0 if side == "lower" else -1.0
        self._spread = number("limit_spread", limit_spread, 0)

    def apply(
        self, rng: np.random.Generator, values: Floats, mixture: Mixture
    ) -> tuple[Floats, Floats | None, Floats | None]:
        """The values that stay exact, and the lower and upper bounds that replace the others."""
        if not self._fraction:
            return values.copy(), None, None
        centre = self._central_limit(mixture)
        limit = rng.normal(centre, self._spread, values.shape) if self._spread else centre
        beyond = values > limit if self._sign > 0 else values < limit
        exact, bound = np.where(beyond, np.nan, values), np.where(beyond, limit, np.nan)
        return (exact, bound, None) if self._sign > 0 else (exact, None, bound)

    def _central_limit(self, mixture: Mixture) -> float:
        from scipy.optimize import brentq
        from scipy.special import ndtr, ndtri

        means = self._sign * mixture.means
        deviations = np.hypot(mixture.deviations, self._spread)

        def excess(limit: float) -> float:
            caught = np.average(ndtr((means - limit) / deviations), weights=mixture.weights)
            return float(caught) - self._fraction

        # The mixture's quantile lies among its components' quantiles.
        quantiles = means - ndtri(self._fraction) * deviations
        low, high = (quantiles - deviations).min(), (quantiles + deviations).max()
        return self._sign * float(brentq(excess, low, high, xtol=1e-9 * deviations.min(), maxiter=1000))
