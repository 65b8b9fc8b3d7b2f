"""Additive dispersion: W + τ²I, with the least τ at which χ² is no more than its degrees of freedom."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.optimize import brentq

from condbias._dense.case import Case, blank_outcomes, chunks, scales
from condbias._dense.fits import NOBODY, fit, sets_by_size
from condbias._dense.moments import Predictions
from condbias._dense.spectrum import Spectrum
from condbias._problem import Deletions
from condbias._status import Status
from condbias._types import Array, Positions


def disperse(
    case: Case,
    spectrum: Spectrum,
    deletions: Deletions | None,
    outcomes: Array,
    predictions: Predictions | None = None,
) -> None:
    """Replace each of the outcomes at τ = 0 that scatters too much."""
    settings, factor = case.problem.settings, case.factor
    excessive = (outcomes["chi2"] > outcomes["chi2_dof"]) & (outcomes["chi2_dof"] > 0)
    # A prior on σ can hold χ² up, whatever τ is.
    hopeless = excessive & (settings.prior_rss >= outcomes["chi2_dof"])
    outcomes[hopeless] = blank_outcomes(1, Status.NOT_CONVERGED)
    excessive &= ~hopeless
    is_spectral = factor.exact > 0 and not (settings.joint and factor.bounded)
    is_closed = case.estimates_coefficient and predictions is None
    is_closed &= not (case.with_risk and len(factor.order) > factor.exact)

    for numbers, members in (
        [(np.zeros(1, np.intp), NOBODY)] if deletions is None else sets_by_size(deletions)
    ):
        replicates, sets = np.nonzero(excessive[:, numbers])
        for part in chunks(len(sets), 4 * (members.shape[1] + 2) * factor.exact):
            at = replicates[part], numbers[sets[part]]
            extras = np.full(len(at[0]), np.nan)
            if is_spectral:
                found = outcomes[at]
                extras = spectrum.solve(case, at[0], members[sets[part]], found)
                if is_closed:
                    (found["sigma"],), (found["scale"],) = scales(
                        case.problem, found["chi2"][None], found["dof"].copy()
                    )
                    outcomes[at] = found
            for i in np.flatnonzero(np.isnan(extras) | (not is_closed)):
                one = slice(at[0][i], at[0][i] + 1)
                own = None if predictions is None else predictions.select(one)
                outcomes[at[0][i], at[1][i]] = _refit(
                    case.select(one), members[sets[part][i]], extras[i], own
                )


def _refit(case: Case, members: Positions, extra: float, predictions: Predictions | None) -> np.void:
    """One replicate's outcome without `members`, at τ² = `extra` unless that is NaN and still to be found."""
    if math.isnan(extra):
        extra = _search(replace(case, with_estimate=False, with_risk=False), members)
    if math.isnan(extra):
        outcomes = blank_outcomes((1, 1), Status.NOT_CONVERGED)
    else:
        outcomes = fit(case.without(members, extra), predictions)
        outcomes["tau"] = math.sqrt(extra)
    outcome: np.void = outcomes[0, 0]
    return outcome


def _search(case: Case, members: Positions) -> float:
    """τ², or NaN, by refitting."""

    @cache
    def slack(extra: float) -> float:
        """1 / scatter − 1, which is nearly linear in τ²."""
        outcome = fit(case.without(members, extra))[0, 0]
        slack = float(outcome["chi2_dof"] / outcome["chi2"]) - 1
        if math.isnan(slack):
            raise FloatingPointError
        return slack

    try:
        if slack(0.0) >= 0:
            return 0.0
        variances = case.matrix.diagonal()
        low, high = 0.0, float(np.median(variances)) * (1 / max(1 + slack(0.0), 1e-15) - 1)
        while slack(high) < 0:
            low, high = high, 2 * high / max(1 + slack(high), 1e-15)
        root, report = brentq(
            slack, low, high, xtol=1e-12 * variances.min(), rtol=1e-11, full_output=True, disp=False
        )
    except FloatingPointError:
        return math.nan
    return float(root) if report.converged else math.nan
