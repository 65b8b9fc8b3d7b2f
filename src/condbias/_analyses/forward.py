"""The forward search, which exposes outliers that mask each other."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from condbias._analyses.envelopes import NEAR, Stage, find_signals
from condbias._display.rounding import rounded
from condbias._display.text import counted
from condbias._display.verdict import Judged, listed
from condbias._inputs import fraction
from condbias._kernels import forward
from condbias._kernels.figures import read_only, shaped
from condbias._problems.base import MOST_SECONDS, Deletions, Problem
from condbias._problems.linear import LinearProblem
from condbias._problems.replicates import labels_at
from condbias._problems.stratified import StratifiedProblem
from condbias._problems.threads import share
from condbias._types import Array, Flags, Floats, Poll, Positions

MOST_UNITS = 50_000
_CURVES = ("estimate", "sigma", "min_deletion_residual")
_NEVER = np.iinfo(np.intp).max


@dataclass(frozen=True, eq=False, repr=False)
class ForwardSearch(Judged):
    """The fit to each of a growing series of subsets of the exact units.

    In a batch all but `size` gain a leading axis, padded with NaN or -1 where a replicate has fewer units.
    """

    order: Positions
    """The exact units' positions in order of entry, so that any outliers come last."""
    labels: Array
    """The labels of those positions. Padding has the label None."""
    size: Positions
    """The number of units in each subset, from as many as there are coefficients up to all."""
    estimate: Floats
    sigma: Floats
    min_deletion_residual: Floats
    """How far the nearest unit outside each subset is from its fit, in standard errors; NaN for the last."""
    signal: Any
    """The first size at which that distance is too large for clean data, or 0 if there is none."""
    clean_size: Any
    """The size of the largest subset without outliers."""
    _stages: Stage
    _width: int

    @property
    def outliers(self) -> Array:
        """The outliers' positions, in order of entry; in a batch, a mask. `Fit.without` takes either."""
        late = (np.arange(self.order.shape[-1]) >= np.expand_dims(self.clean_size, -1)) & (self.order >= 0)
        if self.order.ndim == 1:
            return self.order[late]
        mask = np.zeros((len(late), self._width), dtype=bool)
        mask[late.nonzero()[0], self.order[late]] = True
        return mask

    @cached_property
    def envelopes(self) -> dict[float, Floats]:
        """The 1%, 50% and 99% points of `min_deletion_residual` in clean data, keyed 0.01, 0.5 and 0.99."""
        return {probability: self.envelope(probability) for probability in (0.01, 0.5, 0.99)}

    def envelope(self, probability: float) -> Floats:
        """The value that `min_deletion_residual` is below with this probability, at any one size."""
        probability = fraction(probability, "probability")
        stages = self._stages
        kinds, kind = np.unique(np.hstack([stages.units, stages.coefficients]), axis=0, return_inverse=True)
        distinct = stages._replace(units=np.maximum(kinds[:, :1], 1), coefficients=kinds[:, 1:])
        curves = distinct.quantile(np.asarray(probability))[kind.ravel()]
        return curves if self.order.ndim == 2 else curves[0]

    def columns(self) -> dict[str, Array]:
        # The units of the starting subset enter together, and only the last of them has a row.
        entered = np.where(self.order >= 0, self.labels.astype(object), "")[..., self.size - 1]
        curves = {name: getattr(self, name) for name in _CURVES}
        return {"size": self.size, "entered": entered, **curves, "envelope_99": self.envelopes[0.99]}

    def verdict(self) -> str:
        if self.order.ndim == 2:
            return f"{np.count_nonzero(self.signal):,} of {len(self.order):,} searches find outliers."
        total = len(self.order)
        if not self.signal:
            return (
                f"The search gives no signal: it finds no outliers among the {counted(total, 'exact unit')}."
            )
        count, clean = total - self.clean_size, self.estimate[self.clean_size - self.size[0]]
        shift = abs(self.estimate[-1] - clean)
        without, whole = rounded(clean, shift), rounded(self.estimate[-1], shift)
        return (
            f"The search signals at size {self.signal:,} of {total:,} and finds "
            f"{counted(count, 'outlier')}: {listed(self.labels[self.clean_size :])}. "
            f"The estimate is {whole} from all units, and {without} without outliers."
        )


class SearchModel(NamedTuple):
    """The kernel's inputs. Each block of units, listed by `order` and `starts`, has its own coefficients."""

    value: Floats
    variance: Floats
    design: Floats
    target: Floats | None
    totals: Floats
    exact: Flags
    order: Positions
    starts: Positions
    sigma: float


def forward_search(problem: Problem) -> ForwardSearch:
    fitted = ~np.isnan(problem.evaluate(["estimate"])["estimate"][:, 0])
    if not fitted.any():
        raise ValueError("This fit has no estimate to search from. Its `status` says why.")
    model = _model(problem)
    columns = model.design.shape[1] // problem.units
    units = model.exact.sum(axis=1) * fitted
    blocks = np.logical_or.reduceat(model.exact[:, model.order], model.starts[:-1], axis=1).sum(axis=1)
    coefficients = blocks * columns * fitted
    largest = int(units.max())
    _refuse_endless(largest, columns)
    size = np.arange(coefficients[fitted].min(), largest + 1)

    shape = problem.replicates, len(size)
    outputs: dict[str, Array] = {name: np.full(shape, np.nan) for name in ("estimate", "sigma", "distance")}
    place = outputs["place"] = np.full((problem.replicates, problem.units), _NEVER)

    def search(members: Positions, settled: Positions) -> None:
        def task(start: int, stop: int, poll: Poll) -> None:
            forward.run(model, outputs, size[0], members[start:stop], settled, poll)

        share(task, len(members), problem.workers)

    search(np.flatnonzero(fitted), units)
    if not problem.batched and place.min() == _NEVER:
        raise ValueError(
            "X is too nearly singular for a forward search to start. Centre or drop some columns."
        )
    stages = Stage(size, units[:, None], coefficients[:, None], not math.isnan(model.sigma))
    residual = outputs["min_deletion_residual"] = outputs["distance"] / outputs["sigma"]
    floor = _least_distance(model, problem.settings.quoted and not stages.known_sigma)
    signal, clean = find_signals(stages, residual, outputs["distance"] > floor)
    # Outliers push good units out as they enter. Those keep their places, so that the outliers come last.
    search(np.flatnonzero(signal), clean)

    order = place.argsort(axis=1)[:, :largest]
    order = np.where(np.take_along_axis(place, order, axis=1) == _NEVER, -1, order)
    figures = {name: outputs[name] for name in _CURVES}
    figures |= {"order": order, "labels": labels_at(problem, order), "signal": signal, "clean_size": clean}
    fields = {name: shaped(problem, rows) for name, rows in figures.items()}
    return ForwardSearch(**fields, size=read_only(size), _stages=stages, _width=problem.units)


def _model(problem: Problem) -> SearchModel:
    settings = problem.settings
    if not isinstance(problem, StratifiedProblem | LinearProblem):
        raise ValueError("The forward search is not defined with `covariance`. It needs independent units.")
    if settings.additive:
        raise ValueError(
            'The forward search is not defined for dispersion="additive". Use the default dispersion.'
        )
    if problem.prior is not None:
        raise ValueError("The forward search is not defined with a `prior`. Fit without it.")
    if problem.bounded().any():
        raise ValueError(
            "The forward search needs exact values, and this fit has bounded results. "
            "Search the others with fit.without(fit.data.bounded).forward_search()."
        )
    if isinstance(problem, LinearProblem):
        design, order, starts = problem.design, np.arange(problem.units), np.array([0, problem.units])
    else:
        design = np.ones((1, problem.units)) if problem.loading is None else problem.loading
        order, starts = problem.order, problem.starts
    totals = problem.design_total(_weights(problem) if problem.target is None else problem.target)
    return SearchModel(
        value=problem.value,
        variance=problem.variances(),
        design=design,
        target=problem.target,
        totals=np.ascontiguousarray(totals),
        exact=problem.exact(),
        order=order,
        starts=starts,
        sigma=settings.sigma,
    )


def _weights(consensus: Problem) -> Floats:
    """What the missing results add to their groups' weights. Only the pairwise estimate counts them."""
    missing = np.isnan(consensus.value) & consensus.kept()
    if consensus.settings.joint or not missing.any():
        return np.zeros((1, consensus.units))
    variance = consensus.evaluate(["variance"], Deletions(consensus.units))["variance"]
    return np.where(missing, 1 / variance, 0.0)


def _least_distance(model: SearchModel, quoted: bool) -> Floats:
    """No unit is an outlier that misses the fit only by rounding, or by what its quoted error allows."""
    sizes = np.sort(np.where(model.exact, np.abs(model.value) / np.sqrt(model.variance), np.inf), axis=1)
    middle = np.take_along_axis(sizes, model.exact.sum(axis=1, keepdims=True) // 2, axis=1)
    least: Floats = np.maximum(1e-12 * middle, NEAR if quoted else 0.0)
    return least


def _refuse_endless(units: int, columns: int) -> None:
    if units > MOST_UNITS:
        raise ValueError(
            f"The forward search takes time quadratic in the exact units. There are {units:,}, and the "
            f"limit is {MOST_UNITS:,}. Search a sample of them, or use most_influential(k)."
        )
    if 1e-9 * columns * (units**2 + 50 * units * columns + 3000 * columns**2) > MOST_SECONDS:
        raise ValueError(
            f"A forward search of {units:,} units on {columns:,} columns would take over an hour, which "
            "is the limit. Use fewer columns."
        )
