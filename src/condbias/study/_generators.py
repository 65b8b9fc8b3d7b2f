"""Simulated batches for `condbias.consensus` and `condbias.predict`, with the truth beside them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from condbias._types import Flags, Floats, Positions
from condbias.study._censoring import Censoring, Mixture
from condbias.study._checks import generator, number, option, positive, whole

# Beyond this deviation of logarithms, sizes span more than 1e±20 and were surely meant as a percentage.
_MAX_LOG_SPREAD = 10


class Intercomparison(NamedTuple):
    """Simulated results. Arrays have shape (size, n), but for `group`, which the replicates share."""

    value: Floats
    error: Floats
    lower: Floats | None
    upper: Floats | None
    group: Positions
    truth: float
    outlier: Flags
    uncensored: Floats


class Population(NamedTuple):
    """Simulated samples. Arrays have shape (size, units), but for `truth`, `X` and `variance`."""

    y: Floats
    X: Floats
    variance: Floats
    lower: Floats | None
    upper: Floats | None
    truth: Floats
    sampled: Flags
    complete: Floats


def intercomparison(
    rng: np.random.Generator | int,
    size: int,
    n: int = 57,
    *,
    groups: int | Sequence[int] = 1,
    truth: float = 0.0,
    error: float = 1.0,
    error_spread: float = 0.5,
    technique_bias: float | Sequence[float] = 0.0,
    scatter: float = 1.0,
    extra_scatter: float = 0.0,
    outliers: int = 0,
    outlier_shift: float = 5.0,
    censored: float = 0.0,
    side: str = "lower",
    limit_spread: float = 0.0,
    missing_errors: bool = False,
) -> Intercomparison:
    """Simulate `size` independent intercomparisons of `n` results each.

    Parameters
    ----------
    groups
        The number of techniques, which share the results evenly, or a list of their sizes that sums to `n`.
    truth
        The value being measured.
    error, error_spread
        Quoted errors are log-normal, with median `error`; their logarithms have deviation `error_spread`.
    technique_bias
        A list of fixed offsets, one per group, or the deviation of offsets drawn for each replicate.
    scatter, extra_scatter
        A result's true deviation is √((scatter · quoted error)² + extra_scatter²).
    outliers, outlier_shift
        This many results, picked at random, are moved by `outlier_shift` times their quoted errors.
    censored, side, limit_spread
        The expected fraction reported as bounds: "lower" ones (>limit) or "upper" ones (<limit).
        Each result's limit is drawn with deviation `limit_spread` about a common one.
    missing_errors
        Whether a bounded result's error is NaN.

    Examples
    --------
    >>> intercomparison(1, 1000, 57, groups=[40, 6, 11], censored=0.1).value.shape
    (1000, 57)
    """
    rng = generator(rng)
    shape = size, n = whole("size", size), whole("n", n)
    group_sizes = _group_sizes(groups, n)
    offsets, offset_spread = _technique_offsets(technique_bias, len(group_sizes))
    truth, error, scatter = number("truth", truth), positive("error", error), positive("scatter", scatter)
    error_spread = _log_spread("error_spread", error_spread)
    extra_scatter = number("extra_scatter", extra_scatter, 0)
    outlier_shift = number("outlier_shift", outlier_shift)
    censoring = Censoring(censored, side, limit_spread)
    outlier = _pick(rng, shape, "outliers", outliers, minimum=0)

    group = np.repeat(np.arange(len(group_sizes)), group_sizes)
    quoted = np.full(shape, error)
    if error_spread:
        factor = rng.normal(0, error_spread, shape)
        quoted *= np.exp(factor, out=factor)
    values = rng.normal(0, scatter, shape)
    if outliers:
        np.add(values, outlier_shift, out=values, where=outlier)
    values *= quoted
    if extra_scatter:
        values += rng.normal(0, extra_scatter, shape)
    if offset_spread:
        values += rng.normal(0, offset_spread, (size, len(group_sizes)))[:, group]
    values += truth + offsets[group]

    # Axes: clean or outlying, group, and the nodes of a trapezoid rule over the log of the error.
    nodes = np.linspace(-7, 7, 141)
    errors = error * np.exp(error_spread * nodes)
    shifts = np.array([0, outlier_shift])[:, None, None] * errors
    shares = np.array([n - outliers, outliers])[:, None, None] * group_sizes[:, None]
    mixture = Mixture(
        means=truth + offsets[:, None] + shifts,
        deviations=np.hypot(scatter * errors, np.hypot(extra_scatter, offset_spread)),
        weights=shares * np.exp(-0.5 * nodes**2),
    )
    value, lower, upper = censoring.apply(rng, values, mixture)
    if missing_errors:
        np.copyto(quoted, np.nan, where=np.isnan(value))
    return Intercomparison(value, quoted, lower, upper, group, truth, outlier, values)


def population(
    rng: np.random.Generator | int,
    size: int,
    units: ArrayLike = 200,
    n: int = 30,
    *,
    model: str = "ratio",
    intercept: float = 0.0,
    slope: float = 10.0,
    sigma: float = 1.0,
    x_spread: float = 0.5,
    censored: float = 0.0,
    side: str = "lower",
    limit_spread: float = 0.0,
) -> Population:
    """Simulate `size` populations with y = intercept + slope·x + noise, and a simple random sample of each.

    Parameters
    ----------
    units
        Each unit's x, or the number of units. Then x is the evenly spaced quantiles of a log-normal
        with median 1, whose logarithm has deviation `x_spread`.
    n
        The sample size. Other units are NaN in `y`; `truth` is the total over all units.
    model
        "ratio" has X = [x] and noise of variance sigma²·x, so an `intercept` makes that model wrong.
        "regression" has X = [1, x] and variance sigma².
    censored, side, limit_spread
        As in `intercomparison`, for the sampled units.

    Examples
    --------
    >>> population(1, 1000, units=200, n=30, model="regression").X.shape
    (200, 2)
    """
    rng = generator(rng)
    option("model", model, "ratio", "regression")
    x = _auxiliary(units, _log_spread("x_spread", x_spread))
    if model == "ratio" and (x <= 0).any():
        position = np.argmax(x <= 0)
        raise ValueError(f'units[{position}] is {x[position]}. Use positive x, or model="regression".')
    shape = whole("size", size), len(x)
    design = np.column_stack([x] if model == "ratio" else [np.ones_like(x), x])
    variance = x if model == "ratio" else np.ones_like(x)
    means = number("intercept", intercept) + number("slope", slope) * x
    deviations = positive("sigma", sigma) * np.sqrt(variance)
    censoring = Censoring(censored, side, limit_spread)

    sampled = _pick(rng, shape, "n", n, minimum=1)
    complete = rng.standard_normal(shape)
    complete *= deviations
    complete += means
    mixture = Mixture(means, deviations, np.ones_like(x))
    y, lower, upper = censoring.apply(rng, np.where(sampled, complete, np.nan), mixture)
    return Population(y, design, variance, lower, upper, complete.sum(axis=1), sampled, complete)


def _log_spread(name: str, value: float) -> float:
    if number(name, value, 0) > _MAX_LOG_SPREAD:
        raise ValueError(f"{name} is a deviation of logarithms, at most {_MAX_LOG_SPREAD}, not {value}.")
    return float(value)


def _group_sizes(groups: int | Sequence[int], n: int) -> Positions:
    if np.ndim(groups) == 0:
        count = whole("groups", groups)
        if count > n:
            raise ValueError(f"{count} groups cannot be filled by n = {n} results.")
        return np.bincount(np.arange(n) % count)
    sizes = np.array([whole("A group's size", members) for members in np.asarray(groups)], dtype=np.intp)
    if sizes.sum() != n:
        raise ValueError(f"The sizes in groups sum to {sizes.sum()}, but n is {n}. Pass n={sizes.sum()}.")
    return sizes


def _technique_offsets(bias: float | Sequence[float], groups: int) -> tuple[Floats, float]:
    """The fixed offsets, and the deviation of the random ones."""
    if np.ndim(bias) == 0:
        return np.zeros(groups), number("technique_bias", bias, 0)
    offsets = np.array([number("An offset in technique_bias", offset) for offset in np.asarray(bias)])
    if len(offsets) != groups:
        raise ValueError(f"technique_bias has {len(offsets)} offsets for {groups} groups. Give one each.")
    return offsets, 0.0


def _auxiliary(units: ArrayLike, spread: float) -> Floats:
    if np.ndim(units) == 0:
        from scipy.special import ndtri

        # Not drawn: an x shared by one block's replicates alone would make them dependent.
        count = whole("units", units)
        return np.asarray(np.exp(spread * ndtri((np.arange(count) + 0.5) / count)))
    x = np.asarray(units)
    if x.ndim != 1 or x.dtype.kind not in "fiub" or not np.isfinite(x).all():
        raise ValueError("units must be a count, or a one-dimensional array with a finite x for each unit.")
    return x.astype(np.float64)


def _pick(rng: np.random.Generator, shape: tuple[int, int], name: str, count: int, minimum: int) -> Flags:
    """Mark `count` places in each row, at random (Floyd's algorithm, on all rows at once)."""
    rows, length = shape
    count = whole(name, count, minimum)
    if count > length:
        raise ValueError(f"{name} is {count}, but there are only {length} to pick from.")
    picked = np.zeros(rows * length, dtype=np.bool_)
    starts = np.arange(rows) * length
    for last in range(length - count, length):
        place = starts + rng.integers(last + 1, size=rows)
        picked[np.where(picked[place], starts + last, place)] = True
    return picked.reshape(shape)
