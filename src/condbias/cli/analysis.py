"""Runs the analyses that the flags ask for on one sample."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator

import numpy as np

import condbias as cb
from condbias.cli import searches, tables
from condbias.cli.options import Options, flag
from condbias.cli.sample import Sample
from condbias.cli.wording import with_flags, with_lines
from condbias.report.content import Analysis, Plot, Section

# By the flag that asks for them, in the order in which they are shown.
_SECTIONS: dict[str, Callable[[Sample], Iterator[Section]]] = {
    "predictions": tables.predictions,
    "influence": tables.influence,
    "lab": tables.lab_influence,
    "calibrate": searches.calibration,
    "path": searches.path,
    "worst": searches.worst,
    "past": searches.past,
    "forward": searches.forward,
    "scores": tables.scores,
    "compare": tables.comparison,
    "describe": tables.description,
    "robust": tables.robust,
    "conditional_bias": tables.conditional_bias,
}
_FIGURES = ("estimate", "std_error", "risk", "sigma", "tau", "chi2", "chi2_dof", "birge_ratio")


def analyse(name: str | None, table: cb.Table, options: Options) -> tuple[Analysis, list[Section]]:
    """The findings, and those of their sections that a flag asked for by name."""
    try:
        # The summary tells of whatever the fit would warn about.
        with warnings.catch_warnings(action="ignore", category=cb.FitWarning):
            return _analyse(name, Sample(table, options))
    except ValueError as error:
        return Analysis(name, len(table), _reworded(error, table)), []


def _reworded(error: ValueError, table: cb.Table) -> str:
    return with_flags(with_lines(str(error), table.line))


def _analyse(name: str | None, sample: Sample) -> tuple[Analysis, list[Section]]:
    implied = _implied(sample)
    sections: list[Section] = []
    asked: list[Section] = []
    for option, make in _SECTIONS.items():
        given = getattr(sample.options, option)
        by_name = (
            given is not None and given is not False and (option != "lab" or sample.table.lab is not None)
        )
        if by_name or option in implied:
            try:
                made = list(make(sample))
            except ValueError as error:
                raise ValueError(f"{flag(option)}: {_reworded(error, sample.table)}") from None
            sections += made
            asked += made * by_name
    overview = sample.fit.overview()
    plot = Plot(
        "The results, with the consensus and its interval.", lambda ax: cb.plot.results(sample.fit, ax)
    )
    figures = _figures(sample) if sample.options.json else {}
    summary = overview.title, _facts(overview, sample), overview.table
    return Analysis(name, len(sample.table), None, *summary, figures, [plot], sections), asked


def _implied(sample: Sample) -> set[str]:
    """The sections that the outputs hold without being asked."""
    options = sample.options
    implied = {"influence"} if options.json or options.csv or options.report else set()
    if options.report:
        implied |= {"scores", "compare"} if len(sample.table) > 1 else set()
        implied |= {"predictions"} if sample.bounded.any() else set()
        implied |= {"lab"} if sample.shares_labs else set()
    return implied


def _facts(overview: cb.Overview, sample: Sample) -> list[tuple[str, str]]:
    notes = list(overview.notes)
    if sample.positive and np.any(sample.fit.completed < 0):
        notes.append("Some limits are predicted below zero. If that is impossible, fit with --log.")
    return [(name, with_flags(text)) for name, text in (*overview.facts, *(("note", own) for own in notes))]


def _figures(sample: Sample) -> dict[str, object]:
    fit = sample.fit
    names = _FIGURES + ("at_background", "minimum_age") * sample.options.radiocarbon
    figures = {name: getattr(fit, name) for name in names}
    return figures | {
        "interval": fit.conf_int(),
        "bounded": int(sample.bounded.sum()),
        "status": fit.status.name,
    }
