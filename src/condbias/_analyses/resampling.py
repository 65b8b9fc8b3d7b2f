"""Data simulated from a fitted model, and censored in the way that the real data were."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from condbias._analyses.sets import Sets
from condbias._kernels.resampling import rescale
from condbias._problems.base import Deletions, Problem
from condbias._problems.dense import DenseProblem
from condbias._problems.stratified import StratifiedProblem
from condbias._types import Flags, Floats, Positions

# Scatter this far below the values themselves is rounding.
_ROUNDING = 1e-14
# This many values are simulated to see how often the limits censor.
_PILOT = 4096


class Limits:
    """The limit above which each unit would have been reported as a lower bound.

    A bounded unit shows its limit. Any other shows only that its limit was above its value, and draws one,
    given that, from the Kaplan–Meier estimate of the limits' distribution. This recovers a common limit.
    """

    def __init__(self, reached: Floats, is_limit: Flags) -> None:
        limits, counts = np.unique(reached[is_limit], return_counts=True)
        at_risk = counts + len(reached) - np.sort(reached).searchsorted(limits, "right")
        self._survival = np.cumprod(1 - counts / at_risk)
        self._limits = np.append(limits, np.inf)
        self._first = limits.searchsorted(reached)
        # A unit that shows its limit never passes it.
        self._start = np.append(1.0, self._survival)[self._first]
        self._next = np.where(is_limit, -1.0, np.append(self._survival, 0.0)[self._first])
        self._count, self._raised = counts.sum(), np.zeros(len(reached))

    def relax(self, rng: np.random.Generator, values: Floats, deviation: Floats) -> None:
        """Raise the limits, if need be, until they censor these values little more often than the real ones.

        An outlier inflates σ. Left alone, the limits would then censor so much as to hide that outlier.
        """
        places, limits = self.exceeded(rng, values)
        allowed = int((self._count + np.sqrt(self._count)) * len(values))
        if len(places) > allowed:
            margins = (values.ravel()[places] - limits) / deviation[places % len(deviation)]
            self._raised = np.sort(margins)[-allowed - 1] * deviation

    def exceeded(self, rng: np.random.Generator, values: Floats) -> tuple[Positions, Floats]:
        """The flat positions of the values that are above their limits, and those limits."""
        places = np.flatnonzero(values > self._limits[self._first] + self._raised)
        units = places % values.shape[1]
        draws = rng.random(len(places)) * self._start[units]
        steps = self._first[units]
        further = np.flatnonzero(draws < self._next[units])
        steps[further] = (-self._survival).searchsorted(-draws[further])
        limits = self._limits[steps] + self._raised[units]
        above = values.ravel()[places] > limits
        return places[above], limits[above]


class Simulator:
    """Batches of problems like a given one, in which the model holds. Its observed units are redrawn."""

    def __init__(self, problem: Problem) -> None:
        exact, bounded = problem.exact()[0], problem.bounded()[0]
        self._problem, self._observed = problem, np.flatnonzero(exact | bounded)
        self._exact, self._has_bounds = exact[self._observed], bounded.any()
        self._unquoted = np.isnan(problem.variances()[0, self._observed])
        lenient = problem.settings._replace(strict=False)
        self._template = replace(problem, lower=None, upper=None, batched=True, workers=1, settings=lenient)
        # Censoring biases the pairwise β and σ, so either method is simulated from the joint ones.
        joint = replace(problem, settings=lenient._replace(joint=True))
        names = ["coef", "sigma", "completed"] + ["tau"] * problem.settings.additive
        fitted = {name: rows[0] for name, rows in joint.start(names).items()}
        self._mean = _fitted_values(problem, fitted["coef"], self._observed)
        self._variance = _filled_variances(problem)
        extra = fitted["tau"][0] ** 2 if problem.settings.additive else 0.0
        deviation = np.sqrt(self._variance[self._observed] + extra)
        sigma = fitted["sigma"][0]
        self.has_scatter = bool(np.any(sigma * deviation > _ROUNDING * np.abs(self._mean).max(initial=0)))
        self._deviation = sigma * deviation if self.has_scatter else deviation
        self._factor = _correlation_factor(problem, self._observed)
        self._groups = self._group_directions()

        lower, upper = (side[0, self._observed] for side in problem.limits())
        between = np.isfinite(lower) & np.isfinite(upper)
        self._between = np.flatnonzero(between)
        self._origin, self._width = lower[between], upper[between] - lower[between]
        self._sides = {}
        for name, sign, limit in (("lower", 1.0, lower), ("upper", -1.0, upper)):
            if (is_limit := np.isfinite(limit) & ~between).any():
                reached = np.where(is_limit, limit, fitted["completed"][self._observed])
                limits, rng = Limits(sign * reached, is_limit), np.random.default_rng(0)
                limits.relax(rng, sign * self.values(rng, 1 + _PILOT // len(limit)), self._deviation)
                self._sides[name] = sign, limits

    def _group_directions(self) -> tuple[Sets, Floats] | None:
        """For a consensus of several groups: the groups, and the unit vector of each one's weighted mean."""
        problem = self._problem
        stratum = problem.stratum if isinstance(problem, StratifiedProblem) else None
        if stratum is None or problem.settings.population or not self.has_scatter:
            return None
        groups = Sets(np.unique(stratum[self._observed], return_inverse=True)[1])
        if len(groups) == 1:
            return None
        root = self._deviation.min() / self._deviation
        return groups, root / np.sqrt(np.bincount(groups.numbers, root**2))[groups.numbers]

    def values(self, rng: np.random.Generator, count: int) -> Floats:
        """Uncensored values of the observed units."""
        noise = rng.standard_normal((count, len(self._observed)))
        if self._factor is not None:
            noise = noise @ self._factor.T
        if self._groups is not None:
            # Influence depends on the groups' offsets, whose estimates hold noise already. Holding them
            # and σ at their estimates adds none, and makes the test exact whatever the true offsets are.
            groups, direction = self._groups
            noise -= groups.spread(groups.gather(np.add, noise * direction)) * direction
            if np.isnan(self._problem.settings.sigma) and (dof := len(direction) - len(groups)):
                noise *= np.sqrt(dof / np.einsum("ij,ij->i", noise, noise))[:, None]
        rescale(noise, self._deviation, self._mean)
        return noise

    def report(self, rng: np.random.Generator, values: Floats, spare_exact: bool = False) -> Problem:
        """The batch in which these values are censored; with `spare_exact`, none that really were exact."""
        rows = self._censored(rng, values, spare_exact) if self._has_bounds else {"value": values}
        changes: dict[str, Any] = {name: self._of_all_units(array) for name, array in rows.items()}
        if self._unquoted.any():
            changes["error"] = self._errors(np.isnan(rows["value"]))
        return replace(self._template, replicates=len(values), **changes)

    def _errors(self, censored: Flags) -> Floats:
        # Where no bound came with an error, a result that becomes a bound loses its error too.
        lost = censored & (self._unquoted | self._unquoted[~self._exact].all())
        errors: Floats = np.repeat(np.sqrt(self._problem.variances()), len(censored), axis=0)
        errors[:, self._observed] = np.where(lost, np.nan, np.sqrt(self._variance[self._observed]))
        return errors

    def _censored(self, rng: np.random.Generator, values: Floats, spare_exact: bool) -> dict[str, Floats]:
        names = ("lower", "upper") if len(self._between) else self._sides
        rows = {"value": values.copy()} | {name: np.full(values.shape, np.nan) for name in names}
        if len(self._between):
            # An interval is a cell of a grid, and the new value is reported as the cell that it falls in.
            inside = values[:, self._between]
            low = inside - (inside - self._origin) % self._width
            rows["lower"][:, self._between] = low
            rows["upper"][:, self._between] = np.maximum(low + self._width, np.nextafter(low, np.inf))
            rows["value"][:, self._between] = np.nan
        for name, (sign, limits) in self._sides.items():
            places, bounds = limits.exceeded(rng, sign * rows["value"])
            if spare_exact:
                allowed = ~self._exact[places % values.shape[1]]
                places, bounds = places[allowed], bounds[allowed]
            rows["value"].ravel()[places] = np.nan
            rows[name].ravel()[places] = sign * bounds
        return rows

    def _of_all_units(self, rows: Floats) -> Floats:
        if rows.shape[1] == self._problem.units:
            return rows
        whole = np.full((len(rows), self._problem.units), np.nan)
        whole[:, self._observed] = rows
        return whole


def _fitted_values(problem: Problem, coef: Floats, units: Positions) -> Floats:
    if not isinstance(problem, StratifiedProblem):
        fitted: Floats = problem.design_rows(units)[0] @ coef
        return fitted
    mean = coef[np.zeros_like(units) if problem.stratum is None else problem.stratum[units]]
    return mean if problem.loading is None else mean * problem.loading[0, units]


def _filled_variances(problem: Problem) -> Floats:
    variances = problem.variances()
    if np.isnan(variances).any():
        variances = problem.evaluate(["variance"], Deletions(problem.units))["variance"]
    return variances.ravel()


def _correlation_factor(problem: Problem, units: Positions) -> Floats | None:
    if not isinstance(problem, DenseProblem):
        return None
    block = problem.covariance[0][np.ix_(units, units)]
    factor: Floats = np.linalg.cholesky(block) / np.sqrt(block.diagonal())[:, None]
    return factor
