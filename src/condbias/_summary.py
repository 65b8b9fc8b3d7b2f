"""The text that a fit prints."""

from __future__ import annotations

import math
import textwrap
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from condbias._inputs import quote
from condbias._problem import Deletions, Problem
from condbias._rounding import decimals, rounded
from condbias._status import Status
from condbias._tabular import format_columns
from condbias._types import Array

if TYPE_CHECKING:
    from condbias._data import Data
    from condbias._fit import Fit

_TOP = 5
_LEVEL = 0.05
# Printing leaves out whatever would take longer than this.
_PATIENCE = 5.0


def summarise(fit: Fit) -> str:
    problem = fit._problem
    if problem.batched:
        return _batch(fit, problem)
    data = fit.data
    kind = "Consensus" if fit.is_consensus else "Prediction"
    options = (
        [fit.method] + ["additive dispersion"] * problem.settings.additive + ["prior"] * bool(problem.prior)
    )
    lines = [f"{kind} ({', '.join(options)})", ""]
    rows = [
        *_estimate_rows(fit, problem, data),
        ("results" if fit.is_consensus else "units", _counts(fit, data)),
    ]
    rows += (
        _scatter_rows(fit, problem)
        if fit.is_consensus
        else [("σ", f"{fit.sigma:.4g} on {fit.dof:g} degrees of freedom")]
    )
    rows += [("note", note) for note in _notes(fit, problem, data)]
    lines += [
        textwrap.fill(text, 80, initial_indent=f"{name:<17}", subsequent_indent=" " * 17)
        for name, text in rows
    ]
    return "\n".join([*lines, "", *_influential(fit, problem, data)]).rstrip()


def _batch(fit: Fit, problem: Problem) -> str:
    kind = "consensus fits" if fit.is_consensus else "predictions"
    failed = int(np.isnan(fit.estimate).sum())
    head = f"{problem.replicates:,} {kind} of {problem.units:,} units each ({fit.method}); {failed:,} failed"
    columns = {"replicate": np.arange(problem.replicates), "estimate": fit.estimate}
    return f"{head}\n\n{format_columns({**columns, 'std_error': fit.std_error, 'sigma': fit.sigma}, max_rows=10)}"


def _with_interval(fit: Fit) -> str:
    error = fit.std_error
    low, high = (rounded(end, error) for end in fit.conf_int())
    return f"{rounded(fit.estimate, error)} ± {rounded(error, error)}, 95% interval {low} to {high}"


def _estimate_rows(fit: Fit, problem: Problem, data: Data) -> list[tuple[str, str]]:
    slow = problem.seconds(["risk"], None) > _PATIENCE
    if not fit.is_consensus:
        return [
            (
                "estimate",
                f"{fit.estimate:.6g}; read .std_error for its error" if slow else _with_interval(fit),
            )
        ]
    if slow:
        risk = "slow for so many bounds; read .risk"
    elif np.all(data.exact | data.deleted):
        risk = "0, as nothing is predicted"
    else:
        root = math.sqrt(fit.risk)
        risk = f"√risk = {rounded(root, root)}, which covers only the predicted results"
    return [("consensus", _with_interval(fit)), ("prediction risk", risk)]


def _counts(fit: Fit, data: Data) -> str:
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
    return ", ".join(parts) + ("" if data.group is None else f"; {len(fit.coef):,} groups")


def _scatter_rows(fit: Fit, problem: Problem) -> list[tuple[str, str]]:
    from scipy.special import chdtrc

    settings = problem.settings
    if settings.additive:
        text = f"τ = {rounded(fit.tau, fit.tau)} is added in quadrature to each error"
        return [("scatter", text if fit.tau else "τ = 0: the quoted errors explain the scatter")]
    if not fit.chi2_dof > 0:
        return [("scatter", "cannot be judged from one exact result")]
    if not math.isnan(settings.sigma):
        return [("scatter", f"σ = {fit.sigma:g} as given; the results suggest {fit.birge_ratio:.3g}")]
    if not settings.quoted:
        return [("scatter", f"deviation {fit.birge_ratio:.4g}, from the results, as no errors are quoted")]
    chance = float(chdtrc(fit.chi2_dof, max(fit.chi2, 0.0)))
    figures = f"χ² = {fit.chi2:.5g} on {fit.chi2_dof:g} degrees of freedom ({'p < 0.001' if chance < 0.001 else f'p = {chance:.2g}'})"
    rows = [("scatter", figures), ("Birge ratio", f"{fit.birge_ratio:.3g}")]
    if not chance < _LEVEL:
        return [*rows, ("verdict", "The results agree within their quoted errors.")]
    rows.append(
        (
            "verdict",
            "The results scatter more than their quoted errors allow, so the standard error is widened by the Birge ratio.",
        )
    )
    additive = replace(problem, settings=settings._replace(additive=True, strict=False))
    if additive.seconds(["estimate"], None) < _PATIENCE and not math.isnan(
        (other := type(fit)(additive)).estimate
    ):
        rows.append(
            (
                "additive",
                f'{_with_interval(other)}, with τ = {rounded(other.tau, other.tau)} added to each error (dispersion="additive")',
            )
        )
    return rows


def _notes(fit: Fit, problem: Problem, data: Data) -> list[str]:
    notes = []
    missing = np.flatnonzero(np.isnan(data.error) & ~data.deleted)
    if len(missing):
        names = ", ".join(map(quote, data.labels[missing[:8]])) + ", ..." * (len(missing) > 8)
        source = (
            "treated as unknown, like those quoted" if fit.method == "joint" else "set to the median quoted"
        )
        notes.append(f"Missing errors are {source}{'' if data.group is None else ' in the group'}: {names}.")
    if fit.is_consensus and fit.method == "pairwise" and problem.prior and problem.prior.mean is not None:
        notes.append("A pairwise consensus sees the prior only through its predicted results.")
    if problem.seconds(["risk"], None) <= _PATIENCE and fit.status != Status.OK:
        notes.append(f"Status {fit.status.name}: some figures are not determined by these data.")
    return notes


def _influential(fit: Fit, problem: Problem, data: Data) -> list[str]:
    if problem.seconds(["bias"], Deletions(problem.units)) > _PATIENCE:
        return ["Call influence() for the most influential units; it is slow at this size."]
    influence = fit.influence()
    top = np.array([row for row in influence.ranking[:_TOP] if influence.measure[row] > 0], dtype=np.intp)
    if not len(top):
        return []
    scale = min(
        np.nan_to_num(fit.std_error if fit.is_consensus else np.nan, nan=np.inf), influence.measure[top[0]]
    )
    columns = {
        "label": data.labels[top],
        "result": np.array([_result(data, row, problem.settings.quoted) for row in top]),
        "bias": np.round(influence.bias[top], decimals(scale)),
        "without it": np.round(fit.estimate - influence.bias[top], decimals(scale)),
        "why": _reasons(fit, data, influence.leverage, influence.studentized_residual)[top],
    }
    return [
        "Most influential",
        format_columns(columns),
        "",
        "Next: influence() for every row, calibrate() for which are beyond chance.",
    ]


def _result(data: Data, row: int, quoted: bool) -> str:
    lower, upper = data.lower[row], data.upper[row]
    if data.exact[row]:
        text = f"{data.value[row]:.10g}"
    elif np.isfinite(lower) and np.isfinite(upper):
        text = f"{lower:.8g} to {upper:.8g}"
    else:
        text = (
            f">{lower:.10g}" if np.isfinite(lower) else f"<{upper:.10g}" if np.isfinite(upper) else "missing"
        )
    return f"{text} ± {data.error[row]:.4g}" if quoted and not np.isnan(data.error[row]) else text


def _reasons(fit: Fit, data: Data, leverage: Array, residual: Array) -> Array:
    """A large influence comes from weight as often as from disagreement, and the two are named apart."""
    from scipy.special import stdtrit

    count = max(int(data.exact.sum()), 1)
    limit = -stdtrit(fit.dof - 1, _LEVEL / 2 / count)
    heavy = leverage > 2 * np.nansum(leverage) / count
    return np.select(
        [data.bounded, np.abs(residual) > limit, heavy],
        ["bound", "far from the others", "precise" if fit.is_consensus else "high leverage"],
        "",
    )
