"""Monotone scales, and how results are carried onto one."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np

from condbias._consensus import consensus
from condbias._failures import stated_cause
from condbias._fit import Fit
from condbias._inputs import Units, quote
from condbias._prior import Prior
from condbias._types import Figure, Flags, Floats


class Scale(ABC):
    """A monotone map from the user's units to those fitted. Callers silence floating-point warnings."""

    name: ClassVar[str]
    direction: ClassVar[int]
    """1 if the map rises, and -1 if it falls."""
    floor: ClassVar[float] = -math.inf
    """A lower bound at or below this says nothing."""
    requirement: ClassVar[str]
    """What is wrong with a number that is not admitted, and the remedy."""

    @abstractmethod
    def admits(self, given: Floats) -> Flags:
        """Which finite numbers can be mapped."""

    @abstractmethod
    def forward(self, given: Figure) -> Figure: ...

    @abstractmethod
    def back(self, fitted: Figure) -> Figure: ...

    @abstractmethod
    def stretch(self, fitted: Figure) -> Figure:
        """The user's units in one fitted unit, at this point."""

    def resolves(self, fitted: Figure, std_error: Figure) -> Figure:
        """Whether an estimate can be stated in the user's units."""
        return True

    def anchor(self, fitted: Figure, std_error: Figure) -> Figure:
        """The fitted estimate, or NaN where it cannot be stated."""
        return np.where(self.resolves(fitted, std_error), fitted, np.nan)


class Given(NamedTuple):
    """Private copies of the inputs as given, each with one shared row or one for each replicate."""

    value: Floats
    error: Floats | None
    lower: Floats | None
    upper: Floats | None
    pandas_index: Any


def fit_on_scale(
    scale: Scale, units: Units, error: Any, lower: Any, upper: Any, labels: Any, **options: Any
) -> tuple[Fit, Given]:
    """The consensus of the mapped results, and the results as they were given."""
    prior = options["prior"]
    if options["covariance"] is not None or (isinstance(prior, Prior) and prior.mean is not None):
        option = "A prior on the mean" if options["covariance"] is None else "`covariance`"
        raise ValueError(
            f"{option} is not defined for a fit on the {scale.name} scale. "
            "Convert it and the results to that scale, and call cb.consensus."
        )
    error, lower, upper = units.rows(error, "error"), units.rows(lower, "lower"), units.rows(upper, "upper")
    units.note_index(options["group"], "group")
    options["labels"] = units.describe(labels)["labels"]
    for copy, source in units.pending:
        copy[:] = source
    given = Given(units.value, error, lower, upper, units.index)

    with np.errstate(all="ignore"):
        mapped = _mapped(scale, given)
    beyond, reason = _beyond_scale(scale, given, units.name, options["labels"])
    if not units.batched:
        if reason:
            raise ValueError(reason)
        return consensus(**{name: rows[0] for name, rows in mapped.items()}, **options), given
    if not reason:
        return consensus(**mapped, **options), given
    # An infinite value fails its replicate. The warning about that would not give the real cause.
    np.copyto(mapped["value"], np.inf, where=beyond)
    token = stated_cause.set(f"One is replicate {beyond.any(axis=1).argmax()}. {reason}")
    try:
        return consensus(**mapped, **options), given
    finally:
        stated_cause.reset(token)


def _closed(limits: Floats | None, floor: float = -math.inf) -> Floats:
    """With NaN on each open side."""
    if limits is None:
        return np.full((1, 1), np.nan)
    return np.where(np.isfinite(limits) & (limits > floor), limits, np.nan)


def _mapped(scale: Scale, given: Given) -> dict[str, Any]:
    """Whatever `consensus` will refuse is left unmapped, so that its message is in the user's units."""
    value = scale.forward(given.value)
    np.copyto(value, given.value, where=np.isinf(given.value))
    mapped, place = {"value": value}, value
    if given.lower is not None or given.upper is not None:
        lower, upper = _closed(given.lower), _closed(given.upper)
        ends = [scale.forward(_closed(given.lower, scale.floor)), scale.forward(upper)][:: scale.direction]
        # A bounded result's error is converted at its limit, or midway between two.
        place = np.where(np.isnan(given.value), (np.fmin(*ends) + np.fmax(*ends)) / 2, value)
        refused = (lower >= upper) | ~(np.isnan(given.value) | (np.isnan(lower) & np.isnan(upper)))
        if refused.any():
            mapped["value"] = np.where(refused, given.value, value)
            ends = [np.where(refused, lower, ends[0]), np.where(refused, upper, ends[1])]
        sides = zip(("lower", "upper"), ends, strict=True)
        mapped |= {name: end for name, end in sides if not np.isnan(end).all()}
    if given.error is not None:
        mapped["error"] = given.error / scale.stretch(place)
        np.copyto(mapped["error"], given.error, where=given.error <= 0)
    return mapped


def _beyond_scale(scale: Scale, given: Given, value_name: str, labels: Any) -> tuple[Flags, str]:
    """Which results cannot be mapped, and the message about the first; empty if there is none."""
    inputs = {
        value_name: given.value,
        "lower bound": _closed(given.lower, scale.floor),
        "upper bound": _closed(given.upper),
    }
    flags = {name: np.isfinite(rows) & ~scale.admits(rows) for name, rows in inputs.items()}
    beyond = np.zeros(given.value.shape, dtype=bool)
    for own in flags.values():
        beyond |= own
    if not beyond.any():
        return beyond, ""
    first = np.unravel_index(beyond.argmax(), beyond.shape)
    name = next(name for name, own in flags.items() if np.broadcast_to(own, beyond.shape)[first])
    number, row = np.broadcast_to(inputs[name], beyond.shape)[first], first[1]
    label = "" if labels is None else f" ({quote(labels[row])})"
    return beyond, f"Row {row}{label}: the {name} {number:g} {scale.requirement}"
