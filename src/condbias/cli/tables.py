"""The sections that describe a fit: influence, predictions, scores and other estimates."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import condbias as cb
from condbias.cli.sample import Sample
from condbias.report.content import Plot, Section

RESULT = ("label", "line", "result")
_WITHOUT = {"estimate": "without it"}
_SCORE = ("difference", "uncertainty", "zeta", "probability")


def _deletions(sample: Sample, deletions: Any) -> dict[str, NDArray[Any]]:
    """The figures after each deletion. At background only the fitted scale has a bias to give."""
    names = ["bias", "estimate", "std_error", "sigma", *["tau"] * (sample.options.dispersion == "additive")]
    columns = {name: getattr(deletions, name) for name in names}
    if sample.options.radiocarbon and np.isnan(columns["bias"]).any():
        columns["f14c_bias"] = deletions.fitted.bias
    return columns


def _explained(subject: str, columns: dict[str, NDArray[Any]]) -> str:
    text = f"Bias is the consensus less that without the {subject}: positive if the {subject} pulls it up."
    if "f14c_bias" in columns:
        return f"{text} At background only the F14C bias can be given, and a positive one means younger."
    return text + " It is blank where no consensus is left." * bool(np.isnan(columns["bias"]).any())


def _shown(columns: dict[str, NDArray[Any]], *names: str) -> list[str]:
    return [name for name in names if name == "result" or name in columns]


def influence(sample: Sample) -> Iterator[Section]:
    deletions = sample.influence
    columns = sample.results() | _deletions(sample, deletions)
    for name in ("leverage", "studentized_residual", "cooks_distance"):
        columns[name] = getattr(deletions, name)
    yield Section(
        "influence",
        "Influence of each result",
        f"{_explained('result', columns)} A precise result can be influential without being wrong; "
        "a residual beyond about 3 in size marks one that is far from the others.",
        columns,
        _shown(columns, *RESULT, "bias", "f14c_bias", "estimate", "std_error", "studentized_residual"),
        sample.precision_of(columns["bias"]),
        sample.ranking(deletions),
        _WITHOUT,
        plots=[Plot("How far each result moves the consensus.", lambda ax: cb.plot.influence(deletions, ax))],
    )


def lab_influence(sample: Sample) -> Iterator[Section]:
    deletions = sample.fit.influence(by=sample.table.lab)
    columns = {"label": deletions.labels, **_deletions(sample, deletions)}
    yield Section(
        "lab_influence",
        "Influence of each laboratory",
        _explained("laboratory", columns),
        columns,
        _shown(columns, "label", "bias", "f14c_bias", "estimate", "std_error"),
        sample.precision_of(columns["bias"]),
        sample.ranking(deletions),
        {**_WITHOUT, "label": "laboratory"},
        plots=[Plot("How far each laboratory moves it.", lambda ax: cb.plot.influence(deletions, ax))],
    )


def predictions(sample: Sample) -> Iterator[Section]:
    columns = sample.results(sample.bounded) | {"predicted": sample.fit.completed[sample.bounded]}
    text = "Each limit's expected value, given the limit and the other results. These are not measurements."
    yield Section(
        "predictions",
        "Predictions for the bounded results",
        text if sample.bounded.any() else "No result is bounded.",
        columns,
        _shown(columns, *RESULT, "group", "predicted"),
        sample.precision,
    )


def _by_size(zeta: NDArray[np.float64]) -> NDArray[np.intp]:
    return np.argsort(-np.abs(zeta), kind="stable")


def scores(sample: Sample) -> Iterator[Section]:
    own = sample.fit.scores()
    text = (
        "ζ is the difference from the consensus of the others, over its standard uncertainty. "
        "A size above 2 is commonly read as a warning, and above 3 as a call for action."
    )
    if sample.bounded.any():
        text += " A limit gets its probability, given the others."
    yield Section(
        "scores",
        "Scores of each result",
        text,
        own.columns() | sample.results(),
        [*RESULT, *_SCORE],
        sample.precision,
        _by_size(own.zeta),
        plots=[Plot("The ζ score of each result.", lambda ax: cb.plot.scores(own, ax))],
    )
    if sample.shares_labs:
        labs = sample.fit.scores(by=sample.table.lab)
        yield Section(
            "lab_scores",
            "Scores of each laboratory",
            "The weighted mean of each laboratory's exact results, against the consensus of the others.",
            labs.columns(),
            ["label", "value", *_SCORE],
            sample.precision,
            _by_size(labs.zeta),
            {"label": "laboratory", "value": "mean"},
        )


def comparison(sample: Sample) -> Iterator[Section]:
    k, z = sample.options.screen or (3, 2)
    estimates = cb.compare(**sample.inputs, k=k, z=z)
    text = "Where these differ by more than their standard errors, the choice of method matters."
    if sample.bounded.any():
        text += ' Only the rows "with bounds" use the limits.'
    if sample.scaled:
        text += " All are fitted in the results' own units, unlike the consensus above."
    columns = estimates.columns()
    precision = float(np.fmin.reduce(estimates.std_error))
    plot = Plot("Each estimate with its uncertainty.", lambda ax: cb.plot.comparison(estimates, ax))
    yield Section("comparison", "Estimates side by side", text, columns, [*columns], precision, plots=[plot])
    excluded = estimates.exclusions
    yield Section(
        "exclusions",
        "Left out of the screened mean",
        f"The screen leaves out {len(excluded) or 'none'} of the results. The consensus uses them all.",
        sample.results(excluded.positions) | {"reason": excluded.reason},
        [*RESULT, "reason"],
        precision,
    )


def description(sample: Sample) -> Iterator[Section]:
    columns = sample.fit.group_summary().columns()
    text = "Unweighted statistics of the results, with each limit replaced by its prediction."
    yield Section("groups", "Description", text, columns, [*columns], sample.precision)


def robust(sample: Sample) -> Iterator[Section]:
    columns = {"estimate": np.array([sample.fit.robust_estimate()])}
    text = "The consensus less the midrange of the results' conditional biases."
    yield Section("robust", "Robust estimate", text, columns, [*columns], sample.precision)


def conditional_bias(sample: Sample) -> Iterator[Section]:
    fit, table, mean = sample.fit, sample.table, sample.options.bias_mean
    members = np.zeros(len(table), dtype=bool)
    for label in sample.options.conditional_bias:
        named = (table.labels == label) | np.array([f"line {line}" == label for line in table.line.tolist()])
        if not named.any():
            raise ValueError(f"No result is labelled {label!r}. Give a label, or a line as in 'line 7'.")
        members |= named
    biases = {"frequentist": fit.frequentist_bias(members)}
    if mean is not None:
        biases["Bayesian"] = fit.conditional_bias(members, mean)
    columns = {"form": np.array(list(biases)), "bias": np.array(list(biases.values()))}
    text = f"The conditional bias of {', '.join(sample.options.conditional_bias)}."
    precision = sample.precision_of(columns["bias"])
    yield Section("conditional_bias", "Conditional bias", text, columns, [*columns], precision)
