"""The influential sets of a fit on another scale. A monotone map keeps the best set in each direction."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from condbias._analyses.subsets.result import Found, Subset
from condbias._inputs import as_numbers, choice
from condbias._scaled.results import distance
from condbias._types import Floats

if TYPE_CHECKING:
    from condbias._scaled.fit import ScaledFit


@dataclass(frozen=True, eq=False, repr=False)
class ScaledSubset(Subset):
    """A `Subset` in the user's units."""

    _view: ScaledFit

    @property
    def value(self) -> Floats:
        return self._of_members(np.atleast_2d(self._view.data.value))

    @cached_property
    def own_bias(self) -> Floats:
        return self._of_members(np.atleast_2d(self._view.influence().bias))

    def _heading(self) -> list[str]:
        if self._problem.batched or not math.isnan(self.bias):
            return super()._heading()
        return [f"Without these the consensus is {self._view.without(self.positions).headline()}."]


def most_influential(view: ScaledFit, k: int, direction: str) -> Subset:
    ways: list[Literal["up", "down"]] = ["up", "down"]
    rising, falling = ways[:: view.scale.direction]
    if choice(direction, "direction", ("either", "up", "down")) != "either":
        return _in_units(
            view, view.fitted.most_influential(k, rising if direction == "up" else falling)._found
        )
    # The further move on the fitted scale need not be the further one in the user's units.
    one, other = (view.fitted.most_influential(k, way)._found for way in ways)
    start = view.fitted.estimate
    better = distance(view.scale, start, other.estimate) > distance(view.scale, start, one.estimate)
    one.put(better, other.positions[better], other.estimate[better], other.bias[better])
    one.optimal &= other.optimal
    return _in_units(view, one)


def smallest_set(view: ScaledFit, past: Any) -> Subset:
    levels = as_numbers(past, "past").astype(np.float64)
    if (beyond := levels[view.scale.refuses(levels) | np.isinf(levels)]).size:
        raise ValueError(
            f"past is {beyond[0]:g}, which is off the {view.scale.name} scale. Choose a nearer value."
        )
    try:
        return _in_units(view, view.fitted.smallest_set(view.scale.forward(levels))._found)
    except ValueError as error:
        raise ValueError(f"On the {view.scale.name} scale: {error}") from None


def _in_units(view: ScaledFit, found: Found) -> Subset:
    problem = view.fitted._problem
    # The extra column takes the padding, which is -1.
    members = np.zeros((problem.replicates, problem.units + 1), dtype=bool)
    np.put_along_axis(members, found.positions, True, axis=1)
    estimate = np.where(np.isnan(found.estimate), np.nan, view.without(members[:, :-1]).estimate)
    return ScaledSubset(
        problem, Found(found.positions, estimate, view.estimate - estimate, found.optimal), view
    )
