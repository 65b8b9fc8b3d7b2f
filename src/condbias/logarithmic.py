"""The consensus of positive quantities, such as concentrations, fitted as logarithms."""

from __future__ import annotations

from typing import Any, Literal

from condbias import Fit, Prior
from condbias._display.rounding import rounded
from condbias._scaled import LOGARITHM, ScaledFit, fit_on_scale

__all__ = ["LogarithmicFit", "consensus"]


class LogarithmicFit(ScaledFit):
    """A weighted geometric mean, in the results' own units, that reads like a `Fit`."""

    __slots__ = ()
    title = "Geometric consensus, fitted as logarithms"
    scale = LOGARITHM

    @property
    def log(self) -> Fit:
        """The fit of the natural logarithms."""
        return self.fitted

    def headline(self) -> str:
        error, (low, high) = self.std_error, self.conf_int()
        # A wide interval's lower end can be far smaller than the error.
        interval = f"{rounded(low, min(error, low))} to {rounded(high, error)}"
        return f"{rounded(self.estimate, error)} ± {rounded(error, error)}, 95% interval {interval}"


def consensus(
    value: Any,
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
) -> LogarithmicFit:
    """Fit the consensus of the logarithms of some positive results.

    Parameters
    ----------
    value, error
        The results and their standard deviations, in their own units, with NaN in `value` for each that
        is only a limit. An error is divided by its value, or by its limit. A leading axis makes a batch.
    lower, upper
        Bounds in the same units. A detection limit goes in `upper`; a lower bound of 0 says nothing.
    group, labels, method, dispersion, sigma, prior, workers
        As for `condbias.consensus`. Without errors, σ is the deviation of the natural logarithms.
        `covariance` and a prior on the mean are refused.

    Examples
    --------
    >>> from condbias import logarithmic
    >>> round(logarithmic.consensus([1, 10, 100]).estimate, 6)
    10.0
    """
    options = group, labels, covariance, method, dispersion, sigma, prior, workers
    return LogarithmicFit(*fit_on_scale(LOGARITHM, "value", (value, error, lower, upper), *options))
