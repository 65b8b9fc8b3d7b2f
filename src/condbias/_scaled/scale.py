"""Monotone scales, and how results are carried onto one."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from condbias._consensus import consensus_settings, fit_independent
from condbias._display.text import quote
from condbias._inputs import Units
from condbias._kernels.scales import OLDEST_AGE, Mapping
from condbias._prior import Prior
from condbias._results.failures import stated_cause
from condbias._results.fit import Fit
from condbias._types import Flags, Floats


class Scale(Mapping):
    """A monotone map from the user's units to those fitted."""

    def __init__(self, name: str, requirement: str, *, fraction: bool) -> None:
        super().__init__(fraction)
        self.name = name
        # What is wrong with a number that is refused, and the remedy.
        self.requirement = requirement
        # 1 if the map rises, and -1 if it falls.
        self.direction = -1 if fraction else 1
        # A lower bound at or below this says nothing.
        self.floor = -math.inf if fraction else 0.0


FRACTION = Scale(
    "F14C",
    f"is beyond ±{OLDEST_AGE:,.0f} years, so it is no radiocarbon age. Correct it, or drop the row.",
    fraction=True,
)
LOGARITHM = Scale(
    "log", "is not positive, so it has no logarithm. Give a detection limit, or drop the row.", fraction=False
)


@dataclass(eq=False, repr=False)
class Results:
    """Each has one shared row, or one for each replicate."""

    value: Floats
    error: Floats | None
    lower: Floats | None
    upper: Floats | None


def fit_on_scale(
    scale: Scale,
    value_name: str,
    inputs: tuple[Any, Any, Any, Any],
    group: Any,
    labels: Any,
    covariance: Any,
    method: Any,
    dispersion: Any,
    sigma: Any,
    prior: Prior | None,
    workers: Any,
) -> tuple[Fit, Results]:
    """The consensus of the mapped results, and a private copy of the results as they were given."""
    value, error, lower, upper = inputs
    if covariance is not None or (isinstance(prior, Prior) and prior.mean is not None):
        option = "A prior on the mean" if covariance is None else "`covariance`"
        raise ValueError(
            f"{option} is not defined for a fit on the {scale.name} scale. "
            "Convert it and the results to that scale, and call cb.consensus."
        )
    settings = consensus_settings(method, dispersion, sigma, prior, error is not None)
    units = Units(value, value_name)
    error = units.rows(error, "error")
    if limited := lower is not None or upper is not None:
        lower, upper = units.rows(lower, "lower"), units.rows(upper, "upper")
    given = Results(units.value, error, lower, upper)
    while units.pending:
        np.copyto(*units.pending.pop())
    units.value, suspect = scale.values(given.value)
    place = units.value
    if limited:
        place, lower, upper = _mapped_bounds(scale, given, units.value)
        suspect = True
    error = None if error is None else scale.errors(error, place)
    arguments = units, error, lower, upper, group, labels, settings, prior, workers
    if not (suspect and (beyond := _beyond_scale(scale, given, units, labels))):
        return fit_independent(*arguments), given
    flags, reason = beyond
    if not units.batched:
        raise ValueError(reason)
    # An infinite value fails its replicate. The warning about that would not give the real cause.
    np.copyto(units.value, np.inf, where=flags)
    token = stated_cause.set(f"One is replicate {flags.any(axis=1).argmax()}. {reason}")
    try:
        return fit_independent(*arguments), given
    finally:
        stated_cause.reset(token)


def _closed(limits: Floats | None, floor: float = -math.inf) -> Floats:
    """With NaN on each open side."""
    if limits is None:
        return np.full((1, 1), np.nan)
    return np.where(np.isfinite(limits) & (limits > floor), limits, np.nan)


@np.errstate(all="ignore")
def _mapped_bounds(
    scale: Scale, given: Results, value: Floats
) -> tuple[Floats, Floats | None, Floats | None]:
    """Where each error is converted, and the mapped bounds.

    Whatever the fit will refuse is left unmapped, in `value` too, so that its message is in the user's units.
    """
    lower, upper = _closed(given.lower), _closed(given.upper)
    ends = [scale.forward(_closed(given.lower, scale.floor)), scale.forward(upper)][:: scale.direction]
    # A bounded result's error is converted at its limit, or midway between two.
    place = np.where(np.isnan(given.value), (np.fmin(*ends) + np.fmax(*ends)) / 2, value)
    refused = (lower >= upper) | ~(np.isnan(given.value) | (np.isnan(lower) & np.isnan(upper)))
    if refused.any():
        np.copyto(value, given.value, where=refused)
        ends = [np.where(refused, lower, ends[0]), np.where(refused, upper, ends[1])]
    low, high = (None if np.isnan(end).all() else end for end in ends)
    return place, low, high


def _beyond_scale(scale: Scale, given: Results, units: Units, labels: Any) -> tuple[Flags, str] | None:
    """Which results cannot be mapped, if any, and the message about the first."""
    inputs = {
        units.name: given.value,
        "lower bound": _closed(given.lower, scale.floor),
        "upper bound": _closed(given.upper),
    }
    flags = {name: scale.refuses(rows) for name, rows in inputs.items()}
    beyond = np.zeros(given.value.shape, dtype=bool)
    for own in flags.values():
        beyond |= own
    if not beyond.any():
        return None
    first = np.unravel_index(beyond.argmax(), beyond.shape)
    name = next(name for name, own in flags.items() if np.broadcast_to(own, beyond.shape)[first])
    number, row = np.broadcast_to(inputs[name], beyond.shape)[first], first[1]
    names = units.labels(labels)
    label = "" if names is None else f" ({quote(names[row])})"
    return beyond, f"Row {row}{label}: the {name} {number:g} {scale.requirement}"
