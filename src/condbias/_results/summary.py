"""What a fit says about itself."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from condbias._display.overview import Overview
from condbias._display.rounding import decimals, resolved, rounded
from condbias._display.tabular import format_columns
from condbias._display.text import counted, in_cell, quote, some_of
from condbias._problems.base import Deletions, Problem
from condbias._problems.stratified import StratifiedProblem
from condbias._results.data import Data
from condbias._results.influence import Influence
from condbias._status import Status
from condbias._types import Array, Floats, Positions

if TYPE_CHECKING:
    from condbias._results.fit import Fit

Rows = list[tuple[str, str]]

_TOP = 5
_MOST_NAMED = 8
_LEVEL = 0.05
# Printing leaves out whatever would take longer than this many seconds.
_PATIENCE = 5.0
_OVERDISPERSED = (
    "The results scatter more than their quoted errors allow, "
    "so the standard error is widened by the Birge ratio."
)
_CAUSES = {
    Status.NO_SIGMA: "No degrees of freedom are left to estimate σ.",
    Status.NEGATIVE_RISK: 'The pairwise covariances give a negative risk. Use method="joint".',
    Status.UNDETERMINED: "A group has results to predict but no exact one.",
    Status.NO_EXACT: "No exact result is left.",
    Status.RANK_DEFICIENT: "The exact units do not determine every coefficient.",
}


def overview(fit: Fit, problem: Problem) -> Overview:
    if problem.batched:
        return of_batch(fit, problem)
    data, determined = fit.data, not math.isnan(fit.estimate)
    options = [fit.method] + ["additive dispersion"] * problem.settings.additive
    options += ["prior"] * bool(problem.prior)
    kind, figure, units = _nouns(fit)
    rows = estimate_rows(fit, problem, data) if determined else [(figure, "undetermined")]
    rows.append((units, counts(fit, data)))
    if determined:
        rows += scatter_rows(fit, problem) if fit.is_consensus else _sigma_rows(fit, problem)
    page = Overview(f"{kind} ({', '.join(options)})", tuple(rows), notes_on(fit, problem, data))
    return with_influential(page, fit, problem, data) if determined else page


def _nouns(fit: Fit) -> tuple[str, str, str]:
    return ("Consensus", "consensus", "results") if fit.is_consensus else ("Prediction", "estimate", "units")


def listed(labels: Array) -> str:
    return some_of((in_cell(quote(label)) for label in labels), len(labels), _MOST_NAMED)


def _risk_is_slow(problem: Problem) -> bool:
    return problem.seconds(["risk"], None) > _PATIENCE


def influence_is_slow(problem: Problem) -> bool:
    return problem.seconds(["bias"], Deletions(problem.units)) > _PATIENCE


def of_batch(fit: Fit, problem: Problem) -> Overview:
    fits = counted(problem.replicates, "consensus fit" if fit.is_consensus else "prediction")
    failed = int(np.isnan(fit.estimate).sum())
    head = f"{fits} of {counted(problem.units, 'unit')} each ({fit.method}); {failed:,} failed"
    columns = {"replicate": np.arange(problem.replicates), "estimate": fit.estimate}
    if fit.is_consensus or not _risk_is_slow(problem):
        columns["std_error"] = fit.std_error
    return Overview(head, table=format_columns({**columns, "sigma": fit.sigma}, max_rows=10))


def with_interval(fit: Fit, gloss: str = "") -> str:
    error = fit.std_error
    if math.isnan(error):
        return f"{fit.estimate:.8g}, with an undetermined error"
    low, high = (rounded(end, error) for end in fit.conf_int())
    return f"{rounded(fit.estimate, error)} ± {rounded(error, error)}{gloss}, 95% interval {low} to {high}"


def estimate_rows(fit: Fit, problem: Problem, data: Data) -> Rows:
    slow = _risk_is_slow(problem)
    if slow and not fit.is_consensus:
        return [("estimate", f"{fit.estimate:.8g}; read .std_error, which is slow here")]
    headline = with_interval(fit, " (standard error)")
    if not fit.is_consensus:
        return [("estimate", headline)]
    if slow:
        risk = "slow for so many bounds; read .risk"
    elif np.all(data.exact | data.deleted):
        risk = "0, as nothing is predicted"
    elif math.isnan(root := math.sqrt(fit.risk)):
        risk = "undetermined"
    else:
        risk = f"√risk = {rounded(root, root)}, which covers only the predicted results"
    return [("consensus", headline), ("prediction risk", risk)]


def counts(fit: Fit, data: Data) -> str:
    below, above = data.bounded & np.isfinite(data.lower), data.bounded & np.isfinite(data.upper)
    sides = {"lower": below & ~above, "upper": above & ~below, "two-sided": below & above}
    detail = ", ".join(f"{flags.sum():,} {name}" for name, flags in sides.items() if flags.any())
    parts = [
        f"{data.exact.sum():,} exact",
        f"{data.bounded.sum():,} bounded ({detail})" if detail else "none bounded",
    ]
    others = {
        "missing" if fit.is_consensus else "unobserved": ~(data.exact | data.bounded | data.deleted),
        "deleted": data.deleted,
    }
    parts += [f"{flags.sum():,} {name}" for name, flags in others.items() if flags.any()]
    return ", ".join(parts) + ("" if data.group is None else f"; {counted(len(fit.coef), 'group')}")


def _sigma_rows(fit: Fit, problem: Problem) -> Rows:
    if not math.isnan(problem.settings.sigma):
        return [("σ", f"{fit.sigma:g} as given")]
    if math.isnan(fit.sigma):
        return []
    return [("σ", f"{fit.sigma:.4g} on {counted(fit.dof, 'degree')} of freedom")]


def scatter_rows(fit: Fit, problem: Problem) -> Rows:
    from scipy.special import chdtrc

    settings = problem.settings
    if not fit.chi2_dof > 0 or math.isnan(fit.chi2):
        return [("scatter", "cannot be judged from so few exact results")]
    if settings.additive:
        text = f"τ = {rounded(fit.tau, fit.tau)} is added in quadrature to each error"
        return [("scatter", text if fit.tau else "τ = 0: the quoted errors explain the scatter")]
    if not math.isnan(settings.sigma):
        return [("scatter", f"σ = {fit.sigma:g} as given; the results suggest {fit.birge_ratio:.3g}")]
    if not settings.quoted:
        return [("scatter", f"deviation {fit.birge_ratio:.4g}, from the results, as no errors are quoted")]
    chance = float(chdtrc(fit.chi2_dof, max(fit.chi2, 0.0)))
    p_value = "p < 0.001" if chance < 0.001 else "p > 0.99" if chance > 0.99 else f"p = {chance:.2g}"
    rows = [
        ("scatter", f"χ² = {fit.chi2:.5g} on {counted(fit.chi2_dof, 'degree')} of freedom ({p_value})"),
        ("Birge ratio", rounded(fit.birge_ratio, fit.birge_ratio)),
    ]
    if chance >= _LEVEL:
        return [*rows, ("verdict", "The results agree within their quoted errors.")]
    return [*rows, ("verdict", _OVERDISPERSED), *_additive_rows(fit, problem)]


def _additive_rows(fit: Fit, problem: Problem) -> Rows:
    additive = problem.with_additive_dispersion()
    if additive.seconds(["estimate"], None) > _PATIENCE or math.isnan((twin := type(fit)(additive)).estimate):
        return []
    tau = f"τ = {rounded(twin.tau, twin.tau)}"
    return [("additive", f'{with_interval(twin)}, with {tau} added to each error (dispersion="additive")')]


def notes_on(fit: Fit, problem: Problem, data: Data) -> tuple[str, ...]:
    notes = []
    if (missing := np.isnan(data.error) & ~data.deleted).any():
        where = "" if data.group is None else " in the group"
        source = "treated as unknown, like those" if fit.method == "joint" else "set to the median of those"
        notes.append(f"Missing errors are {source} quoted{where}: {listed(data.labels[missing])}.")
    if fit.is_consensus and fit.method == "pairwise" and problem.prior and problem.prior.mean is not None:
        notes.append("A pairwise consensus sees the prior only through its predicted results.")
    if not _risk_is_slow(problem) and fit.status != Status.OK:
        cause = _CAUSES.get(fit.status, "Some figures could not be computed.")
        notes.append(f"{cause} The status is {fit.status.name}.")
    return tuple(notes)


def with_influential(page: Overview, fit: Fit, problem: Problem, data: Data) -> Overview:
    units, each = _nouns(fit)[2], Deletions(problem.units)
    advice = "Next: influence() for every row, calibrate() for which are beyond chance."
    if influence_is_slow(problem):
        slow = f"The most influential {units} are not shown, as finding them is slow at this size."
        return replace(page, notes=(*page.notes, slow), advice=advice)
    influence, notes = fit.influence(), page.notes
    # On another scale, a bias is also NaN where a deletion leaves only a limit.
    if problem.units > 1 and np.isnan(influence.bias).any():
        needed = data.labels[np.isnan(problem.evaluate(["bias"], each)["bias"][0])]
        if len(needed):
            which = f"any one of {units}" if len(needed) > 1 else units.removesuffix("s")
            notes += (f"Deleting {which} {listed(needed)} leaves no estimate.",)
    table = _leaders(fit, influence, problem, data)
    return replace(page, notes=notes, table=table, advice=advice if table else "")


def _largest(measure: Floats) -> Positions:
    """The first few of the ranking that are finite and not 0, without sorting all."""
    rows = np.flatnonzero((measure > 0) & (measure < np.inf))
    if len(rows) > _TOP:
        rows = rows[measure[rows] >= np.partition(measure[rows], -_TOP)[-_TOP]]
    return rows[np.argsort(-measure[rows], kind="stable")[:_TOP]]


def _leaders(fit: Fit, influence: Influence, problem: Problem, data: Data) -> str:
    measure = influence.measure
    top = _largest(measure)
    if not len(top):
        return ""
    scale = measure[top[0]]
    if (fit.is_consensus or not _risk_is_slow(problem)) and 0 < fit.std_error < scale:
        scale = fit.std_error
    top = top[measure[top] > 0.5 * 10.0 ** -decimals(scale)]
    columns = {
        "label": np.array(list(map(str, data.labels[top])), dtype=object),
        "result": np.array([_result(data, row, problem.settings.quoted, scale) for row in top]),
    }
    for name, figures in (("bias", influence.bias[top]), ("without it", fit.estimate - influence.bias[top])):
        texts = [name, *(rounded(figure, scale) for figure in figures)]
        heading, *cells = (text.rjust(max(map(len, texts))) for text in texts)
        columns[heading] = np.array(cells)
    if any(reasons := _reasons(fit, problem, data)[top]):
        columns["why"] = reasons
    return f"Most influential\n{format_columns(columns)}"


def _result(data: Data, row: int, quoted: bool, scale: float) -> str:
    lower, upper = data.lower[row], data.upper[row]
    if data.exact[row]:
        text = resolved(data.value[row], scale)
    elif np.isfinite(lower) and np.isfinite(upper):
        text = f"{resolved(lower, scale)} to {resolved(upper, scale)}"
    elif np.isfinite(lower) or np.isfinite(upper):
        text = f">{resolved(lower, scale)}" if np.isfinite(lower) else f"<{resolved(upper, scale)}"
    else:
        text = "missing"
    return f"{text} ± {data.error[row]:.4g}" if quoted and not np.isnan(data.error[row]) else text


def _reasons(fit: Fit, problem: Problem, data: Data) -> Array:
    """A large influence comes from weight as often as from disagreement, and the two are named apart."""
    from scipy.special import ndtri, stdtrit

    if isinstance(problem, StratifiedProblem) and data.group is not None:
        # A result moves the consensus by how it stands among all the others, not within its group.
        problem = replace(problem, stratum=None, coefficients=1, coefficient_names=None, prior=None)
    figures = problem.evaluate(["leverage", "studentized_residual"], Deletions(problem.units))
    leverage, residual = figures["leverage"][0], np.abs(figures["studentized_residual"][0])
    count = max(int(data.exact.sum()), 1)
    tail, dof = _LEVEL / 2 / count, fit.chi2_dof if fit.is_consensus else fit.dof
    if not math.isnan(problem.settings.sigma):
        far = residual > -ndtri(tail)
    else:
        far = residual > -stdtrit(dof - 1, tail)
        if problem.settings.quoted:
            # However closely the others agree, a result within its quoted error of them is not far.
            far &= fit.chi2 / (1 + (dof - 1) / residual**2) > ndtri(tail) ** 2
    heavy = leverage > 2 * np.nansum(leverage) / count
    weighty = "precise" if fit.is_consensus else "high leverage"
    return np.select([data.bounded, far, heavy], ["bound", "far from the others", weighty], "")
