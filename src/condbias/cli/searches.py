"""The sections that simulate or search: calibration, deletion paths, worst sets and the forward search."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

import condbias as cb
from condbias._display.rounding import rounded
from condbias.cli.sample import Sample
from condbias.cli.tables import RESULT
from condbias.cli.wording import with_flags
from condbias.report.content import Plot, Section

_REPLICATES = 9999
_BLANKS = " A step with no estimate cannot be told from background."


def calibration(sample: Sample) -> Iterator[Section]:
    found = sample.fit.calibrate(sample.options.replicates or _REPLICATES, rng=sample.options.seed)
    plot = Plot(
        "Each influence, against the largest that chance would give.",
        lambda ax: cb.plot.influence(sample.influence, ax, calibration=found),
    )
    yield Section(
        "calibration",
        "Influence beyond chance",
        with_flags(found.verdict()),
        sample.results() | {"measure": found.measure, "p_value": found.p_value},
        [*RESULT, "measure", "p_value"],
        sample.precision_of(found.measure),
        sample.ranking(sample.influence),
        {"measure": "size of F14C bias" if sample.at_background else "size of bias"},
        {"threshold": found.threshold(), "replicates": found.replicates},
        [plot],
    )


def path(sample: Sample) -> Iterator[Section]:
    found = sample.fit.deletion_path(sample.options.path, bool(sample.options.rerank))
    lines = np.array([None, *sample.table.line[found.removed].tolist()], dtype=object)
    at_background = sample.options.radiocarbon and bool(np.isnan(found.estimate).any())
    plot = Plot("The consensus after each deletion.", lambda ax: cb.plot.deletion_path(found, ax))
    yield Section(
        "path",
        "Deletion path",
        f"The largest shift is at step {found.largest_shift}. "
        "That describes the data; it is not a better estimate than step 0." + _BLANKS * at_background,
        found.columns() | {"line": lines},
        ["step", "removed", "line", "bias", "estimate", "std_error"],
        sample.precision_of(found.bias),
        figures={"largest_shift": found.largest_shift},
        plots=[] if np.isnan(found.estimate).all() else [plot],
    )


def worst(sample: Sample) -> Iterator[Section]:
    found = sample.fit.most_influential(sample.options.worst, sample.options.direction or "either")
    yield _subset(sample, found, "worst", "Most influential set")


def past(sample: Sample) -> Iterator[Section]:
    found = sample.fit.smallest_set(sample.options.past)
    yield _subset(sample, found, "past", f"Fewest deletions to pass {sample.options.past:.12g}")


def _subset(sample: Sample, found: Any, name: str, title: str) -> Section:
    precision = sample.precision_of(found.bias)
    start, end = (
        "background" if np.isnan(estimate) else rounded(estimate, precision)
        for estimate in (sample.fit.estimate, found.estimate)
    )
    move = (
        "leaves the consensus at background"
        if start == end == "background"
        else (f"moves the consensus from {start} to {end}")
    )
    plot = Plot("The set among the results.", lambda ax: cb.plot.subset(found, ax))
    proof = "The set is proven optimal." if found.optimal else "A better set may exist: not all were tried."
    return Section(
        name,
        title,
        f"Deleting {found.size:,} of the results {move}. {proof}",
        sample.results(found.positions) | {"own_bias": found.own_bias},
        [*RESULT, "own_bias"],
        precision,
        headings={"own_bias": "bias alone"},
        figures={"bias": found.bias, "estimate": found.estimate, "optimal": found.optimal},
        plots=[plot] if found.size and not sample.at_background else [],
    )


def forward(sample: Sample) -> Iterator[Section]:
    limits = sample.bounded.any()
    found = (sample.fit.without(sample.bounded) if limits else sample.fit).forward_search()
    columns = found.columns() | {"line": sample.table.line[found.order[found.size - 1]]}
    verdict = with_flags(found.verdict()) + " The limits take no part." * bool(limits)
    yield Section(
        "forward",
        "Forward search",
        f"{verdict} The last to enter come first.",
        columns,
        ["size", "entered", "line", "estimate", "sigma", "min_deletion_residual", "envelope_99"],
        sample.precision,
        np.arange(len(found.size))[::-1],
        figures={"signal": found.signal, "outlier_lines": sample.table.line[found.outliers].tolist()},
        plots=[Plot("The search, against clean data.", lambda ax: cb.plot.forward_search(found, ax))],
    )
