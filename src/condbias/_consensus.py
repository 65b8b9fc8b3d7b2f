"""The consensus of an interlaboratory comparison."""

from __future__ import annotations

from functools import cache
from typing import Any, Literal

from condbias._inputs import Units, choice, factorize, worker_count
from condbias._prior import Prior
from condbias._problems.base import Settings, make_settings
from condbias._problems.dense import dense_problem
from condbias._problems.stratified import StratifiedProblem
from condbias._results.fit import Fit
from condbias._types import Floats


def consensus(
    value: Any,
    error: Any = None,
    *,
    lower: Any = None,
    upper: Any = None,
    group: Any = None,
    labels: Any = None,
    covariance: Any = None,
    method: Literal["joint", "pairwise"] = "joint",
    dispersion: Literal["multiplicative", "additive"] = "multiplicative",
    sigma: float | None = None,
    prior: Prior | None = None,
    workers: int = 1,
) -> Fit:
    """Fit the weighted consensus of some results, of which any may be only bounds.

    Parameters
    ----------
    value
        The results, with NaN for each that is bounded or missing. A leading axis makes a batch.
    error
        Quoted standard deviations. Only a result that is not exact may have NaN here. Without
        any errors the results count equally and their scatter is estimated.
    lower, upper
        The bounds of the results that are not exact. NaN or an infinity leaves a side open.
    group
        A label for each result, such as its technique. A bounded result is predicted from its group.
    labels
        Names for the results. A pandas index supplies them by default.
    covariance
        The covariance matrix of the results, in place of `error`.
    method
        "joint" applies all bounds at once. "pairwise" is the computation of Fernández-Ponce and
        others (2012), which is biased when much is censored.
    dispersion
        Whether scatter beyond the quoted errors multiplies them, or adds to each in quadrature.
    sigma
        The factor on the errors, if it is known.
    prior
        A `Prior` on the groups' means, on σ, or on both.
    workers
        Threads that share a batch; -1 for one on each processor. The results do not depend on it.

    Raises
    ------
    ValueError
        For bad input. In a batch, a bad replicate instead gets NaN and a `status`, with one warning.

    Examples
    --------
    >>> import condbias as cb
    >>> nan = float("nan")
    >>> fit = cb.consensus([100, 104, 98, nan], [2, 3, 2, 2], lower=[nan, nan, nan, 101])
    >>> round(fit.estimate, 2), round(fit.std_error, 2)
    (100.84, 1.49)
    >>> print(fit.influence().ranking[0])
    2
    """
    settings = consensus_settings(
        method, dispersion, sigma, prior, error is not None or covariance is not None
    )
    if covariance is not None and (error is not None or group is not None):
        other = "`group`" if error is None else "`error`, whose squares belong on its diagonal"
        raise ValueError(f"`covariance` cannot be combined with {other}. Drop one of them.")
    units = Units(value, "value")
    error = units.rows(error, "error")
    if lower is not None or upper is not None:
        lower, upper = units.rows(lower, "lower"), units.rows(upper, "upper")
    if covariance is None:
        return fit_independent(units, error, lower, upper, group, labels, settings, prior, workers)
    common = {"lower": lower, "upper": upper, "settings": settings, "prior": prior}
    problem = dense_problem(units, covariance, None, labels, common | {"workers": worker_count(workers)})
    return Fit(problem, units.pending)


def consensus_settings(method: Any, dispersion: Any, sigma: Any, prior: Any, quoted: bool) -> Settings:
    if sigma is None and prior is None and type(method) is type(dispersion) is str:
        return _usual_settings(method, dispersion, None, None, quoted)
    return _checked_settings(method, dispersion, sigma, prior, quoted)


def _checked_settings(method: Any, dispersion: Any, sigma: Any, prior: Any, quoted: bool) -> Settings:
    additive = choice(dispersion, "dispersion", ("multiplicative", "additive")) == "additive"
    settings = make_settings(method, sigma, prior, population=False, quoted=quoted, additive=additive)
    if additive and (sigma is not None or not quoted):
        reason = "a known `sigma`" if quoted else "results that quote no errors"
        raise ValueError(f'dispersion="additive" is not defined for {reason}. Use the default dispersion.')
    if prior is not None and not prior.is_diagonal:
        raise ValueError(
            "A consensus takes independent priors on its groups. Give the prior a list of variances."
        )
    return settings


_usual_settings = cache(_checked_settings)


def fit_independent(
    units: Units,
    error: Floats | None,
    lower: Floats | None,
    upper: Floats | None,
    group: Any,
    labels: Any,
    settings: Settings,
    prior: Prior | None,
    workers: Any,
) -> Fit:
    """The consensus of results without a covariance matrix, whose numbers have been read."""
    stratum, groups = (None, None) if group is None else factorize(units.names(group, "group"), "group")
    if prior is not None:
        prior.check_names(groups)
    # Keywords would cost a twentieth of a small fit.
    problem = StratifiedProblem(
        settings,
        units.replicates,
        units.count,
        1 if groups is None else len(groups),
        units.batched,
        worker_count(workers),
        units.value,
        lower,
        upper,
        units.labels(labels),
        units.index,
        prior,
        error,
        stratum,
    )
    problem.coefficient_names = groups
    return Fit(problem, units.pending)
