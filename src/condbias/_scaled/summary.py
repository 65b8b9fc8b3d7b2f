"""What a fit on another scale says about itself."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np

from condbias._display.overview import Overview
from condbias._display.rounding import rounded
from condbias._results import summary
from condbias._results.fit import Fit, additive_twin

if TYPE_CHECKING:
    from condbias._scaled.fit import ScaledFit


def overview(view: ScaledFit) -> Overview:
    fitted, problem = view.fitted, view.fitted._problem
    # The parts of a fit's summary read only what the view offers too.
    alike = cast(Fit, view)
    if problem.batched:
        batch = summary.of_batch(alike, problem)
        return replace(batch, title=f"{view.title}: {batch.title}")
    data, stated = view.data, not math.isnan(view.estimate)
    rows = [("consensus", view.headline()), (f"{view.scale.name} scale", summary.with_interval(fitted))]
    if stated:
        rows += summary.estimate_rows(alike, problem, data)[1:]
    rows += [("results", summary.counts(fitted, data)), *_scatter_rows(view)]
    options = ", ".join([view.method] + ["additive dispersion"] * problem.settings.additive)
    page = Overview(f"{view.title} ({options})", tuple(rows), summary.notes_on(fitted, problem, fitted.data))
    if not stated:
        return replace(
            page, advice=f"Next: fitted.influence() for each result's influence on {view.scale.name}."
        )
    page = summary.with_influential(page, alike, problem, data)
    if summary.influence_is_slow(problem):
        return page
    return replace(page, notes=page.notes + _unstated_notes(view))


def _scatter_rows(view: ScaledFit) -> list[tuple[str, str]]:
    problem, where = view.fitted._problem, f"on the {view.scale.name} scale"
    rows = dict(summary.scatter_rows(view.fitted, problem))
    if problem.settings.additive or not problem.settings.quoted:
        rows["scatter"] = f"{where}, {rows['scatter']}"
    if "additive" in rows:
        twin = view._viewing(additive_twin(view.fitted))
        tau = rounded(twin.fitted.tau, twin.fitted.tau)
        rows["additive"] = (
            f'{twin.headline()}, with τ = {tau} added to each error {where} (dispersion="additive")'
        )
    return list(rows.items())


def _unstated_notes(view: ScaledFit) -> tuple[str, ...]:
    """A deletion that leaves only a limit has no bias to put in the table."""
    influence = view.influence()
    lost = np.isnan(influence.estimate) & ~np.isnan(influence.fitted.estimate)
    if not lost.any():
        return ()
    ranking = influence.ranking
    names = summary.listed(influence.labels[ranking[lost[ranking]]])
    return (f"The consensus becomes only a limit without any one of: {names}.",)
