"""Applies the bounds to downdated regressions, through the latent kernel, and gives their outcomes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from condbias._dense.case import blank_outcomes, chunks, inner, scales, times
from condbias._dense.downdate import Downdate
from condbias._dense.regression import Regression
from condbias._kernels import latent
from condbias._status import Status
from condbias._types import Array, Flags, Floats, Positions


class Moments(NamedTuple):
    """Of one quantity, for each replicate and set."""

    sigma: Floats
    scale: Floats
    shift: Floats  # what the deletion and the bounds add to its mean
    unit_variance: Floats
    converged: Flags
    predicted: Floats  # what the bounds add to each bounded unit
    mean: Floats  # of σ times each latent variable


def _moments(
    downdate: Downdate, replicates: slice, residuals: Floats, rss: Floats, weights: Floats, drift: Floats
) -> Moments:
    """Of `weights` times the bounded units, plus `drift` times the latent variables."""
    case, added = downdate.regression.case, slice(drift.shape[1] - residuals.shape[2], None)
    shift = -inner(residuals, drift[:, added])
    if not case.factor.bounded:
        sigma, scale = scales(case.problem, rss, downdate.dof)
        nothing = np.broadcast_to(0.0, (*rss.shape, drift.shape[1]))
        return Moments(sigma, scale, shift, inner(drift, drift), np.array(True), nothing[..., :0], nothing)

    def stacked(array: Floats) -> Floats:
        return np.tile(array, (len(rss),) + (1,) * (array.ndim - 1))

    loadings = downdate.bound_loadings
    moved = times(residuals, loadings[..., added].swapaxes(1, 2))
    lower, upper = downdate.regression.limits[:, replicates, None] + moved
    upper = np.maximum(upper, np.nextafter(lower, np.inf))
    lower, upper = (
        np.ascontiguousarray(np.where(downdate.freed, side, limit)).reshape(rss.size, -1)
        for limit, side in ((lower, -np.inf), (upper, np.inf))
    )
    figures, predicted = np.empty((rss.size, 5)), np.empty(lower.shape)
    mean = np.empty((rss.size, drift.shape[1]))
    latent.solve(
        case.problem,
        np.ascontiguousarray(stacked(loadings)),
        lower,
        upper,
        np.ascontiguousarray(stacked(weights)),
        np.ascontiguousarray(stacked(drift)),
        rss.ravel(),
        stacked(downdate.dof),
        # A joint consensus takes its error from the variance of its coefficient.
        case.with_risk
        or (case.problem.settings.joint and not (case.problem.settings.population or weights.any())),
        figures,
        predicted,
        mean,
        case.poll,
    )
    sigma, scale, target, variance, converged = figures.T.reshape(5, *rss.shape)
    predicted, mean = predicted.reshape(*rss.shape, -1), mean.reshape(*rss.shape, -1)
    shift += target - inner(moved, weights)
    return Moments(sigma, scale, shift, variance, converged != 0, predicted, mean)


def solve(
    regression: Regression, members: Positions, predictions: Predictions | None = None
) -> tuple[Array, Flags]:
    """The outcome of deleting each row of `members` in each replicate, and which of them need a refit.

    `predictions` is filled from the first set.
    """
    case, downdate = regression.case, Downdate(regression, members)
    settings, factor = case.problem.settings, case.factor
    estimates_target = case.with_estimate and not case.estimates_coefficient
    has_risk = case.with_risk and len(factor.order) > factor.exact
    with_target = settings.population or estimates_target or has_risk
    if with_target:
        shares = downdate.shares()
        weights, drift, apart = downdate.target_loadings(shares)

    outcomes = blank_outcomes((len(case.value), len(members)))
    doubted = np.empty(outcomes.shape, dtype=bool)
    dimension = len(regression.spread) + factor.bounded + members.shape[1]
    for part in chunks(len(outcomes), len(members) * (factor.bounded + 4) * dimension):
        out = outcomes[part]
        residuals, rss, doubted[part] = downdate.residuals(part)
        out["unit_risk"] = 0.0
        if with_target:
            moments = _moments(downdate, part, residuals, rss, weights, drift)
            out["unit_risk"], out["offset"] = moments.unit_variance + apart, moments.shift
            out["status"] = np.where(moments.converged, Status.OK, Status.NOT_CONVERGED)
        if settings.population:
            out["reference"] = times(regression.baseline[part] + regression.centred[part], shares.T)
        else:
            loadings = downdate.coefficient_loadings
            out["reference"], out["variance"] = regression.origin[part], inner(loadings, loadings)
            if case.estimates_coefficient or not with_target:
                moments = _moments(downdate, part, residuals, rss, np.zeros(downdate.freed.shape), loadings)
                out["offset"] = regression.shift[part] + moments.shift
                out["status"] = np.where(moments.converged, out["status"], Status.NOT_CONVERGED)
            else:
                out["offset"] += times(regression.centred[part], shares.T)
            if settings.joint and factor.bounded:
                out["variance"] = moments.unit_variance
                rss = downdate.dof * moments.sigma**2 if np.isnan(settings.sigma) else rss
            out["chi2"], out["chi2_dof"] = np.where(downdate.dof > 0, rss, 0.0), downdate.dof
        out["sigma"], out["scale"], out["dof"] = moments.sigma, moments.scale, downdate.dof
        if predictions is not None:
            _predict(regression, part, moments, predictions)
        case.poll()
    return outcomes, doubted


class Predictions(NamedTuple):
    """A row for each replicate, which starts as NaN."""

    coef: Floats
    completed: Floats

    def select(self, replicates: slice) -> Predictions:
        return Predictions(self.coef[replicates], self.completed[replicates])


def _predict(regression: Regression, part: slice, moments: Moments, predictions: Predictions) -> None:
    factor, mean = regression.case.factor, moments.mean[:, 0]
    moved = times(mean[:, : len(regression.spread)], regression.spread.T)
    predictions.coef[part] = regression.origin[part] + (regression.shift[part] + moved)
    moved = times(mean, regression.loadings[:, : mean.shape[1]].T)
    moved[:, : factor.bounded] = moments.predicted[:, 0]
    others = slice(factor.exact, None)
    predictions.completed[part, factor.order[others]] = regression.baseline[part, others] + (
        regression.centred[part, others] + moved
    )
