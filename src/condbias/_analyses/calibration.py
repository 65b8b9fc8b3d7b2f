"""Whether an influence is larger than chance makes the largest one: a parametric bootstrap."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from condbias._analyses.resampling import Simulator
from condbias._display.rounding import rounded
from condbias._display.text import quote
from condbias._display.verdict import Judged, listed
from condbias._inputs import fraction, whole_number
from condbias._kernels.figures import read_only, shaped
from condbias._kernels.resampling import write_largest
from condbias._problems.base import MOST_SECONDS, Deletions, Problem
from condbias._problems.dense import DenseProblem
from condbias._problems.replicates import select
from condbias._problems.threads import share
from condbias._types import Array, Figure, Flags, Floats, Poll

MOST_REPLICATES = 10**8
# Replicates are simulated and fitted about this many numbers at a time, which stay in the cache.
_CHUNK = 1 << 16
# Where Q/σ cannot vary, as with two results, rounding must not decide the comparison.
_TIE = 1 + 1e-9


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Judged):
    """Each unit's influence, set against the largest in simulated clean data. A batch adds a leading axis."""

    labels: Array
    measure: Floats
    """The size of each unit's influence, as in `Influence.measure`."""
    p_value: Floats
    """The chance that the largest influence in clean data is at least this one; NaN where `measure` is."""
    _largest: Floats  # of each bootstrap replicate, rising, in the units of `measure`

    @property
    def replicates(self) -> int:
        """The number of bootstrap replicates."""
        return int(self._largest.shape[-1])

    def threshold(self, level: float = 0.05) -> Figure:
        """The `measure` above which `p_value` is at most `level`; infinite if the replicates are too few."""
        level = fraction(level, "level")
        total = self.replicates + 1
        rank = round(level * total)
        rank -= rank / total > level
        limit = self._largest[..., -rank].copy() if rank else self._largest[..., -1] + np.inf
        return limit if limit.ndim else float(limit)

    def flagged(self, level: float = 0.05) -> Flags:
        """Which units have a `measure` above the threshold."""
        return self.measure > np.expand_dims(self.threshold(level), -1)

    def columns(self) -> dict[str, Array]:
        return {"label": self.labels, "measure": self.measure, "p_value": self.p_value}

    def verdict(self) -> str:
        flagged = self.flagged()
        basis = f"at level 0.05, from {self.replicates:,} simulations"
        if self.replicates < 19:
            return "No verdict: level 0.05 needs at least 19 simulations. Raise `replicates`."
        if flagged.ndim == 2:
            count = flagged.any(axis=1).sum()
            return f"{count:,} of {len(flagged):,} fits have an influence beyond chance ({basis} each)."
        if np.isnan(self.measure).all():
            return "No verdict: deleting any one unit leaves no estimate."
        limit = f"threshold {rounded(self.threshold(), self.threshold())} {basis}"
        if not flagged.any():
            return (
                f"No influence is larger than chance would make the largest ({limit}). "
                "There may still be outliers, which a forward search looks for."
            )
        names = self.labels[flagged][np.argsort(-self.measure[flagged], kind="stable")]
        return (
            f"More influential than chance explains ({limit}): {listed(names)}. "
            "That is a reason to check, not to delete."
        )


def calibrate(problem: Problem, replicates: int, rng: Any) -> Calibration:
    replicates = whole_number(replicates, "replicates", 1)
    total = replicates * problem.replicates
    if total > MOST_REPLICATES or total * _seconds(problem) > MOST_SECONDS:
        raise ValueError(
            f"{total:,} simulated fits of this size are past the limit, which is {MOST_REPLICATES:,} or "
            "an hour's work. Lower `replicates`: 199 are enough for a test at level 0.05."
        )
    entropy = _generator(rng).integers(1 << 63, size=2).tolist()
    measure = np.abs(problem.evaluate(["bias"], Deletions(problem.units))["bias"])
    largest = np.full((problem.replicates, replicates), np.nan)
    p_value = np.full(measure.shape, np.nan)
    for member, estimate in enumerate(problem.evaluate(["estimate"])["estimate"][:, 0]):
        seed = np.random.SeedSequence(entropy, spawn_key=(member,))
        if not np.isnan(estimate) and _bootstrap(_member(problem, member), seed, largest[member]):
            count = replicates - largest[member].searchsorted(measure[member])
            p_value[member] = np.where(np.isnan(measure[member]), np.nan, (1 + count) / (1 + replicates))
        elif not problem.batched:
            raise ValueError(
                "This fit has no estimate to calibrate. Delete fewer units."
                if np.isnan(estimate)
                else "The exact units leave no scatter to judge influence by. Pass `sigma`, if it is known."
            )
    labels = read_only(np.arange(problem.units) if problem.labels is None else problem.labels[:])
    return Calibration(labels, *(shaped(problem, rows) for rows in (measure, p_value, largest)))


def _chunk_size(problem: Problem) -> int:
    """Each chunk factorises a full covariance anew, which takes as long as `units` replicates do."""
    return max(_CHUNK // problem.units, problem.units if isinstance(problem, DenseProblem) else 1)


def _seconds(problem: Problem) -> float:
    """A rough time for one simulated fit."""
    seconds = problem.seconds(["bias"], Deletions(problem.units))
    if isinstance(problem, DenseProblem) and not (problem.settings.additive or problem.limit_count()):
        seconds *= 10 / _chunk_size(problem)
    return seconds + 1e-8 * problem.units


def _generator(rng: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise ValueError(f"rng is {quote(rng)}. Give a whole number from 0, or a NumPy Generator.") from None


def _member(problem: Problem, member: int) -> Problem:
    """One replicate of a batch."""
    return select(problem, np.array([member])) if problem.batched else problem


def _bootstrap(problem: Problem, seed: np.random.SeedSequence, largest: Floats) -> bool:
    """Fill `largest` with the sorted null distribution, unless there is no scale to simulate on."""
    simulator = Simulator(problem)
    if not (simulator.has_scatter or problem.settings.quoted):
        return False

    def scale(batch: Problem) -> Floats:
        # Without any scatter to estimate σ from, the quoted errors are taken at their word.
        return _scale(batch) if simulator.has_scatter else np.ones(batch.replicates)

    def ratios(batch: Problem) -> Floats:
        sigma, measure = scale(batch), np.empty(batch.replicates)
        write_largest(batch.evaluate(["bias"], Deletions(batch.units))["bias"], measure)
        return measure / np.where(sigma > 0, sigma, np.nan)

    size = _chunk_size(problem)

    def task(start: int, stop: int, poll: Poll) -> None:
        for chunk in range(start, stop):
            # A stream for each chunk makes the result independent of the workers.
            stream = np.random.SeedSequence(seed.entropy, spawn_key=(*seed.spawn_key, chunk))
            rng = np.random.Generator(np.random.SFC64(stream))
            part = largest[chunk * size : (chunk + 1) * size]
            values = simulator.values(rng, len(part))
            part[:] = ratios(simulator.report(rng, values))
            if (failed := np.isnan(part)).any():
                # Censoring took too many exact units, which it did not do in the real data.
                part[failed] = ratios(simulator.report(rng, values[failed], spare_exact=True))
            poll()

    share(task, -(-len(largest) // size), problem.workers)
    # Starting a fit writes to its problem, so a copy is started.
    largest *= _TIE * scale(replace(problem))[0]
    largest[np.isnan(largest)] = np.inf
    largest.sort()
    return True


def _scale(problem: Problem) -> Floats:
    """Start the fits, and give what Q is proportional to. A floor at 1 would spoil that proportion."""
    if problem.settings.population:
        return problem.start(["sigma"])["sigma"][:, 0]
    if not problem.settings.additive:
        return np.sqrt(problem.start(["scatter"])["scatter"][:, 0])
    # τ holds the scatter at 1, and shows in the information instead.
    figures = problem.start(["scatter", "information"])
    return np.sqrt(figures["scatter"] / figures["information"])[:, 0]
