"""The consensus of radiocarbon ages, fitted as fractions of modern carbon and reported in years.

An age's error grows with the age, so weighting ages favours those that came out young. The error of
F14C = exp(−age / 8033) does not depend on the outcome in that way.
"""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np

from condbias import Fit, Prior
from condbias._display.rounding import rounded
from condbias._kernels.scales import DETECTION_ERRORS, LIBBY_MEAN_LIFE
from condbias._scaled import FRACTION, ScaledFit, fit_on_scale, plain
from condbias._types import Figure

__all__ = ["LIBBY_MEAN_LIFE", "RadiocarbonFit", "consensus"]


class RadiocarbonFit(ScaledFit):
    """A consensus in years that reads like a `Fit`.

    At background there is no finite age: `estimate`, `std_error` and each deletion's `bias` are NaN, and
    `minimum_age` holds the result. An end of an interval, or a prediction, at F14C ≤ 0 is infinite.
    """

    __slots__ = ()
    title = "Consensus in radiocarbon years, fitted as F14C"
    scale = FRACTION

    @property
    def f14c(self) -> Fit:
        """The fit of the fractions of modern carbon."""
        return self.fitted

    @property
    def at_background(self) -> Figure:
        """Whether F14C is at most 2 standard errors above 0."""
        return plain(np.isnan(self.estimate) & ~np.isnan(self.fitted.estimate))

    @property
    def minimum_age(self) -> Figure:
        """At background, the age of F14C plus 2 standard errors, a negative F14C counting as 0. Else NaN."""
        most = np.maximum(self.fitted.estimate, 0.0) + DETECTION_ERRORS * self.fitted.std_error
        return self._back(np.where(self.at_background, most, np.nan))

    def headline(self) -> str:
        if self.at_background:
            return f"older than {np.floor(self.minimum_age):.0f}: it cannot be told from background"
        error, (low, high) = self.std_error, self.conf_int()
        interval = rounded(low, error) + (" or older" if math.isinf(high) else f" to {rounded(high, error)}")
        return f"{rounded(self.estimate, error)} ± {rounded(error, error)}, 95% interval {interval}"


def consensus(
    age: Any,
    error: Any = None,
    *,
    lower: Any = None,
    upper: Any = None,
    group: Any = None,
    labels: Any = None,
    covariance: None = None,
    method: Literal["joint", "pairwise"] = "joint",
    dispersion: Literal["multiplicative", "additive"] = "multiplicative",
    sigma: float | None = None,
    prior: Prior | None = None,
    workers: int = 1,
) -> RadiocarbonFit:
    """Fit the consensus of some radiocarbon ages on the F14C scale.

    Parameters
    ----------
    age, error
        Conventional ages and their standard deviations, in years, with NaN in `age` for each result that
        is only a limit. A limit's error is converted at the limit; a missing one is filled in on the F14C
        scale. A leading axis makes a batch.
    lower, upper
        Bounds on the ages, in years. A minimum age goes in `lower`.
    group, labels, method, dispersion, sigma, prior, workers
        As for `condbias.consensus`. `covariance` and a prior on the mean are refused, as are `sigma` and
        a prior on it without `error`.

    Examples
    --------
    >>> from condbias import radiocarbon
    >>> fit = radiocarbon.consensus([44000, 46500, 45200], [1400, 1900, 1600])
    >>> round(fit.estimate), round(fit.std_error)
    (45174, 929)
    >>> round(radiocarbon.consensus([56000, 59000], [7000, 9000]).minimum_age)
    50512
    """
    if error is None and (sigma is not None or (isinstance(prior, Prior) and prior.sigma is not None)):
        raise ValueError(
            "Without `error`, `sigma` or a prior on it would be in units of F14C. Pass the errors in years."
        )
    options = group, labels, covariance, method, dispersion, sigma, prior, workers
    return RadiocarbonFit(*fit_on_scale(FRACTION, "age", (age, error, lower, upper), *options))
