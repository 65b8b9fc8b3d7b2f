"""How far each result, or each laboratory, lies from the consensus of the others."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from condbias._analyses.correlated_scores import correlated_means
from condbias._analyses.group_summary import group_summary
from condbias._analyses.sets import Sets, Singletons
from condbias._display.tabular import Tabular
from condbias._kernels.figures import read_only, shaped
from condbias._problems.base import Deletions, Problem
from condbias._problems.dense import DenseProblem
from condbias._problems.stratified import StratifiedProblem
from condbias._types import Array, Flags, Floats

# Where an unknown error may lie, in deviations of the logs of those quoted, and with what probability.
_STEPS = math.sqrt(3) * np.array([-1.0, 0.0, 1.0])
_CHANCES = np.array([1.0, 4.0, 1.0]) / 6


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Tabular):
    """One row for each result, or each laboratory. In a batch all but `labels` gain a leading axis.

    A deleted result is still scored. It counts toward its laboratory only if all of that was deleted.
    """

    labels: Array
    value: Floats
    """The result, or the weighted mean of the laboratory's exact results. NaN if there is none."""
    consensus: Floats
    """The consensus without the result, or without the whole laboratory."""
    difference: Floats
    """`value` less `consensus`."""
    uncertainty: Floats
    """The standard uncertainty of `difference`: the value's own with that of `consensus`."""
    zeta: Floats
    """`difference` over `uncertainty`."""
    probability: Floats
    """That of a result's bound, given the others; for a laboratory, of its least likely bound. Else NaN."""

    def columns(self) -> dict[str, Array]:
        names = ["value", "consensus", "difference", "uncertainty", "zeta", "probability"]
        return {"label": self.labels} | {name: getattr(self, name) for name in names}


def scores(problem: Problem, deletions: Deletions, labels: Array | None, estimate: Floats) -> Scores:
    """`estimate` is that of the whole fit, with a row for each replicate."""
    if problem.settings.population:
        raise ValueError(
            "scores() is defined for a consensus, not for `predict`. Read influence().studentized_residual."
        )
    settings, limited = problem.settings, problem.limited()
    independent = isinstance(problem, StratifiedProblem)
    if not independent and (settings.additive or limited.any()):
        other = "bounds" if limited.any() else "additive dispersion"
        raise ValueError(
            f"scores() is not defined for `covariance` with {other}. "
            "Read influence().bias, or fit with `error`."
        )
    sets = Singletons() if deletions.sets is None else Sets(deletions.sets)
    # ζ tests a quoted error as it stands. Only a given σ, or the want of any errors, puts a scale on it.
    scaled = not settings.quoted or not math.isnan(settings.sigma)
    names = ["estimate", "std_error", *["scatter"] * scaled, *["tau"] * settings.additive]
    others = problem.evaluate(names if independent else [*names, "information"], deletions)
    centre, centre_error = others["estimate"], others["std_error"]
    scale = others["scatter"] if scaled else np.ones((1, deletions.count))
    kept = problem.kept()
    counted = kept | ~sets.spread(sets.gather(np.logical_or, kept))
    exact, probability = ~np.isnan(problem.value) & counted, np.full((1, deletions.count), np.nan)

    if isinstance(problem, StratifiedProblem):
        extra = sets.spread(others["tau"]) ** 2 if settings.additive else np.zeros((1, 1))
        value, own = _independent_means(problem, exact, extra, sets)
        if (bounded := limited & counted).any():
            law = map(sets.spread, (centre, centre_error, scale))
            probability = sets.gather(np.fmin, _bound_probability(problem, bounded, extra, *law))
    else:
        assert isinstance(problem, DenseProblem)
        matrices, sound = problem.covariance, ~np.isnan(estimate)
        # A failed replicate's matrix may have no inverse, unless it has served another.
        sound |= len(matrices) == 1 and sound.any()
        members = Sets(np.arange(problem.units)) if isinstance(sets, Singletons) else sets
        fitted = problem.exact() & sound
        value, own, shared = correlated_means(matrices, problem.value, fitted, exact & sound, members)
        own = own - 2 * shared / others["information"]
    difference, uncertainty = value - centre, np.square(centre_error)
    uncertainty += scale * own if scaled else own
    np.sqrt(uncertainty, out=uncertainty)
    figures = (value, centre, difference, uncertainty, difference / uncertainty, probability)
    columns = (shaped(problem, _widened(rows, centre)) for rows in figures)
    return Scores(read_only(np.arange(deletions.count) if labels is None else labels[:]), *columns)


def _widened(rows: Floats, like: Floats) -> Floats:
    return rows if rows.shape == like.shape else np.broadcast_to(rows, like.shape)


def _independent_means(
    problem: Problem, exact: Flags, extra: Floats, sets: Sets | Singletons
) -> tuple[Floats, Floats]:
    """Each set's weighted mean and its variance."""
    variance = problem.variances() + extra if problem.settings.additive else problem.variances()
    if isinstance(sets, Singletons):
        return problem.value, variance if exact.all() else np.where(exact, variance, np.nan)
    weight = np.where(exact, 1 / variance, 0.0)
    total = sets.gather(np.add, weight)
    mean = sets.gather(np.add, np.where(exact, weight * problem.value, 0.0)) / total
    return mean, np.where(total > 0, 1 / total, np.nan)


def _bound_probability(
    problem: StratifiedProblem,
    bounded: Flags,
    extra: Floats,
    centre: Floats,
    centre_error: Floats,
    scale: Floats,
) -> Floats:
    """Under the normal law that ζ assumes, averaged over the errors that a result may have."""
    from scipy.special import ndtr

    where = np.nonzero(np.broadcast_to(bounded, centre.shape))

    def at(rows: Floats) -> Floats:
        return np.broadcast_to(rows, centre.shape)[where]

    lower, upper = (at(side) - at(centre) for side in problem.limits())
    # Mirrored into the left tail, where the difference does not cancel.
    lower, upper = np.where(lower > 0, [-upper, -lower], [lower, upper])
    total = np.zeros(len(lower))
    for chance, variance in _possible_variances(problem):
        deviation = np.sqrt(at(scale) * (at(variance) + at(extra)) + at(centre_error) ** 2)
        total += chance * (ndtr(upper / deviation) - ndtr(lower / deviation))
    probability = np.full(centre.shape, np.nan)
    probability[where] = total
    return probability


def _possible_variances(problem: StratifiedProblem) -> list[tuple[float, Floats]]:
    """Each unit's w with its probability, a missing error being filled in as the fit fills it."""
    variance = problem.variances()
    missing = np.isnan(variance)
    if not missing.any():
        return [(1.0, variance)]
    joint, stratum = problem.settings.joint, problem.stratum
    quoted = group_summary(np.log(variance) if joint else np.sqrt(variance), stratum)
    # The summary's last row describes all groups, and serves a group that quotes no error.
    own = np.zeros((1, 1), dtype=np.intp) if stratum is None else stratum[None]
    source = np.where(np.take_along_axis(quoted.n, own, axis=1) > 0, own, -1)
    if joint:
        deviation = np.nan_to_num(quoted.std) * np.sqrt((quoted.n - 1) / quoted.n)
        chances, fills = _CHANCES, [np.exp(quoted.mean + step * deviation) for step in _STEPS]
    else:
        chances, fills = np.ones(1), [quoted.median**2]
    return [
        (chance, np.where(missing, np.take_along_axis(fill, source, axis=1), variance))
        for chance, fill in zip(chances, fills, strict=True)
    ]
