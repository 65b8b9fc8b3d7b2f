"""Each exact unit's leverage, studentised residual and Cook's distance, from its deleted residual."""

from __future__ import annotations

import numpy as np

from condbias._dense.case import Case, chunks, inner, scales
from condbias._dense.downdate import Downdate
from condbias._dense.factor import Kind
from condbias._dense.regression import Regression, first_dependent
from condbias._types import Floats


def residual_columns(case: Case) -> dict[str, Floats]:
    """Columns with a row for each replicate, and NaN for the units that are not exact."""
    leverage, deleted, deviation, rss = np.full((4, *case.value.shape), np.nan)
    factor, problem = case.factor, case.problem
    if not factor.exact or first_dependent(case) >= 0:
        return dict.fromkeys(("leverage", "studentized_residual", "cooks_distance"), leverage)
    regression, exact = Regression(case), factor.order[: factor.exact]
    pull = np.full(problem.units, np.nan)
    pull[exact] = inner(regression.pull, regression.pull)
    for part in chunks(factor.exact, factor.exact + factor.bounded):
        units = exact[part]
        downdate = Downdate(regression, units[:, None])
        residuals, rss[:, units], doubted = downdate.residuals(slice(None))
        leverage[:, units] = pull[units] / downdate.precision[:, 0, 0]
        deviation[:, units] = downdate.root[:, 0, 0]
        deleted[:, units] = residuals[..., 0] * downdate.root[:, 0, 0]
        for column in np.flatnonzero(doubted.any(axis=0)):
            at = np.flatnonzero(doubted[:, column]), units[column]
            deleted[at], deviation[at], rss[at] = _refitted(case.select(at[0]), at[1])
        case.poll()

    dof = float(regression.spare + problem.settings.prior_dof)
    sigma, _ = scales(problem, regression.rss[:, None] + problem.settings.prior_rss, np.array([dof]))
    sigma_without, _ = scales(problem, rss, np.full(problem.units, dof - 1))
    return {
        "leverage": leverage,
        "studentized_residual": deleted / (deviation * sigma_without),
        "cooks_distance": deleted**2 * pull / (problem.coefficients * sigma**2),
    }


def _refitted(case: Case, unit: int) -> tuple[Floats | float, float, Floats | float]:
    """How far the other exact units miss this one, the deviation of that miss over σ, and their RSS."""
    kinds = np.where(case.factor.kinds == Kind.EXACT, Kind.EXACT, Kind.ABSENT)
    kinds[unit] = Kind.UNOBSERVED
    case = case.refactorised(kinds, case.factor.extra)
    if first_dependent(case) >= 0:
        return np.nan, np.nan, np.nan
    others = Regression(case)
    miss = (case.value[:, unit] - others.baseline[:, -1]) - others.centred[:, -1]
    return miss, float(np.linalg.norm(others.loadings)), others.rss + case.problem.settings.prior_rss
