"""The total of a finite population, or any other linear target."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from condbias._inputs import Units, as_labels, as_numbers, choice, worker_count
from condbias._prior import Prior
from condbias._problems.base import make_settings
from condbias._problems.dense import dense_problem
from condbias._problems.linear import LinearProblem
from condbias._problems.stratified import StratifiedProblem
from condbias._results.fit import Fit, first_figures
from condbias._types import Array, Positions

MOST_COLUMNS = 5000
_LONG_BATCH, _FEW_STRATA = 100, 8


def predict(
    y: Any,
    X: Any,
    *,
    target: Any = "total",
    variance: Any = None,
    lower: Any = None,
    upper: Any = None,
    labels: Any = None,
    covariance: Any = None,
    method: Literal["joint", "pairwise"] = "joint",
    sigma: float | None = None,
    prior: Prior | None = None,
    workers: int = 1,
) -> Fit:
    """Predict l′y over a whole population, under the model y = Xβ + ε with Var ε = σ²W.

    Parameters
    ----------
    y
        A value for each unit of the population, with NaN for each that is bounded or unobserved.
        A leading axis makes a batch.
    X
        A row for each unit, used as given: no intercept is added. A vector is one column.
    target
        "total", "mean", or the weights l.
    variance
        The diagonal of W; ones by default.
    lower, upper
        The bounds of the units that are not exact. NaN or an infinity leaves a side open.
    covariance
        A dense W, in place of `variance`.
    labels, method, sigma, prior, workers
        As for `consensus`.

    Examples
    --------
    The ratio estimator of a total, from a sample of three units in five:

    >>> import condbias as cb
    >>> nan = float("nan")
    >>> beds = [10, 20, 30, 40, 50]
    >>> fit = cb.predict([32, 58, nan, 120, nan], beds, variance=beds)
    >>> round(fit.estimate, 6)
    450.0
    """
    settings = make_settings(method, sigma, prior, population=True)
    if covariance is not None and variance is not None:
        raise ValueError(
            "`covariance` cannot be combined with `variance`, which is its diagonal. Drop one of them."
        )
    units = Units(y, "y")
    design = _design(units, X)
    if isinstance(target, str):
        target = 1.0 if choice(target, "target", ("total", "mean")) == "total" else 1 / units.count
    variances = units.rows(variance, "variance")
    common: dict[str, Any] = {
        "settings": settings,
        "prior": prior,
        "lower": units.rows(lower, "lower"),
        "upper": units.rows(upper, "upper"),
        "workers": worker_count(workers),
        "target": units.rows(np.nan if target is None else target, "target"),
    }
    if hasattr(X, "columns"):
        common.update(coefficient_names=as_labels(list(X.columns), "X", design.shape[2]))
        if prior is not None:
            prior.check_names(common["coefficient_names"])

    if covariance is not None:
        return Fit(dense_problem(units, covariance, design, labels, common), units.pending)
    common.update(units.describe(labels), coefficients=design.shape[2])
    # One column without bounds is quickest by QR. Otherwise strata save a factor of p², or of the bounds.
    limited = lower is not None or upper is not None
    worthwhile = (design.shape[2] > 1 or limited) and (prior is None or prior.is_diagonal)
    stratum = _stratum_of_each(design) if worthwhile else None
    if stratum is None:
        return Fit(LinearProblem(design=units.own(design), variance=variances, **common), units.pending)
    # QR fits a long batch of a few strata ten times as fast.
    if not limited and units.replicates >= _LONG_BATCH and design.shape[2] <= _FEW_STRATA:
        linear = LinearProblem(design=units.own(design), variance=variances, **common)
        figures = linear.start([*first_figures(linear), "coef"], units.pending)
        if _keeps_digits(linear, figures):
            return Fit(linear, known=figures)
        units.pending.clear()
    loading = units.own(_loadings(design, stratum))
    return Fit(StratifiedProblem(error=variances, stratum=stratum, loading=loading, **common), units.pending)


def _design(units: Units, X: Any) -> Array:
    """X with shape (1 or replicates, units, columns)."""
    array = as_numbers(X, "X")
    design = array[None, :, None] if array.ndim == 1 else array[None] if array.ndim == 2 else array
    per_replicate = array.ndim == 3 and units.batched and len(array) in (1, units.replicates)
    if not (array.ndim in (1, 2) or per_replicate) or design.shape[1] != units.count or design.shape[2] == 0:
        batch = (
            f", or ({units.replicates}, {units.count}, p) for one X in each replicate"
            if units.batched
            else ""
        )
        raise ValueError(
            f"X has shape {array.shape}, but there are {units.count} units. "
            f"Give it shape ({units.count}, p){batch}."
        )
    if design.shape[2] > MOST_COLUMNS:
        raise ValueError(
            f"X has {design.shape[2]:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Fit independent parts separately."
        )
    units.note_index(X, "X", axis=0)
    return design


def _loadings(design: Array, stratum: Positions) -> Array:
    return design[:, :, 0] if design.shape[2] == 1 else design[:, np.arange(len(stratum)), stratum]


def _keeps_digits(problem: LinearProblem, figures: dict[str, Array]) -> bool:
    """Unlike strata, QR rounds each residual to the size of its value, so no value may dwarf its scatter."""
    with np.errstate(all="ignore"):
        design = problem.design.reshape(-1, problem.units, problem.coefficients)
        deviation = np.sqrt(np.fmin.reduce(np.abs(problem.variances())))
        reach = np.fmax.reduce(np.abs(design) / deviation[:, None], axis=(0, 1))
        signal = np.abs(figures["coef"]) @ reach
    return bool(np.all((signal < 1e4 * figures["sigma"][:, 0]) | np.isnan(figures["estimate"][:, 0])))


def _stratum_of_each(design: Array) -> Positions | None:
    """Each unit's one non-zero column, if every unit has just one, the same in each replicate."""
    if len(design) == 0 or np.count_nonzero(design[0, :64]) != len(design[0, :64]):
        return None
    stratum: Positions = (design[0] != 0).argmax(axis=1)
    size = np.abs(_loadings(design, stratum), dtype=np.float64)
    # Dividing y by x must not overflow.
    if np.count_nonzero(design) != size.size or not (size.min() > 1e-30 and size.max() < 1e30):
        return None
    return stratum
