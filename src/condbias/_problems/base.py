"""A checked problem, and how its figures are asked of the kernels. One problem is a batch of one."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy as shallow_copy
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import lru_cache, partial
from typing import Any, NamedTuple, Self

import numpy as np

from condbias._inputs import choice, positive_number
from condbias._kernels import residuals
from condbias._kernels.figures import LIMIT, new_outputs
from condbias._prior import Prior
from condbias._problems.threads import carry_on, share
from condbias._types import Array, Flags, Floats, Pending, Poll, Positions

RESIDUAL_COLUMNS = frozenset(residuals.COLUMN_NAMES)
# Work on one replicate that would take longer than this on a current processor is refused.
MOST_SECONDS = 3600.0
# No figure of so few units comes near that.
ALWAYS_QUICK = 200
# Inputs are copied this many numbers at a time.
_PIECE = 1 << 17


class Settings(NamedTuple):
    """The kernels' `Settings`."""

    joint: bool
    population: bool
    quoted: bool
    additive: bool
    strict: bool
    sigma: float
    prior_dof: float
    prior_rss: float


@dataclass(eq=False)
class Deletions:
    """`count` deletions: of each unit in turn, or of the units that share each number in `sets`."""

    count: int
    sets: Positions | None = None


@lru_cache(maxsize=64)
def each_unit(count: int) -> Deletions:
    """Making it anew would cost a fortieth of a small fit."""
    return Deletions(count)


def make_settings(
    method: Any, sigma: Any, prior: Any, *, population: bool, quoted: bool = False, additive: bool = False
) -> Settings:
    if not (prior is None or isinstance(prior, Prior)):
        raise ValueError("prior must be a cb.Prior, such as cb.Prior(mean, covariance).")
    known, prior_dof, prior_rss = math.nan, 0.0, 0.0
    if sigma is not None:
        own = "`variance`, squared" if population else "`error`"
        known = positive_number(sigma, "sigma", f"Pass each unit's own error as {own}.")
    if prior is not None and prior.sigma is not None:
        if sigma is not None:
            raise ValueError("A known `sigma` and a prior on σ cannot be combined. Drop one of them.")
        prior_dof, prior_rss = prior.dof, prior.dof * prior.sigma**2
    joint = choice(method, "method", ("joint", "pairwise")) == "joint"
    return Settings(joint, population, quoted, additive, True, known, prior_dof, prior_rss)


@dataclass(eq=False, repr=False)
class Problem(ABC):
    """Every array of per-unit numbers has one row that the replicates share, or one row for each."""

    settings: Settings
    replicates: int
    units: int
    coefficients: int
    batched: bool
    workers: int
    value: Floats
    lower: Floats | None
    upper: Floats | None
    labels: Array | None
    index: Any  # the inputs' pandas index, or None
    prior: Prior | None
    _: KW_ONLY
    target: Floats | None = None  # l, for a population
    coefficient_names: Array | None = None  # the groups, or the columns of X
    removed: Flags | None = None
    # Written by the first evaluation of the fit, to spare its deletions from fitting again.
    summaries: Floats | None = field(default=None, init=False)

    @abstractmethod
    def fill(
        self,
        outputs: dict[str, Array],
        deletions: Deletions | None,
        start: int,
        stop: int,
        poll: Poll,
        pending: Pending = (),
    ) -> None:
        """Compute the named outputs of replicates `start` to `stop`, for the fit or for each deletion.

        The kernel makes the `pending` copies, so that fetching one row overlaps with fitting the last.
        """

    @abstractmethod
    def variances(self) -> Floats:
        """Each unit's w as given, with NaN for a missing error."""

    @abstractmethod
    def design_rows(self, positions: Positions) -> Floats:
        """Rows of X, with shape (1 or replicates, len(positions), coefficients)."""

    @abstractmethod
    def seconds(self, names: Sequence[str], deletions: Deletions | None) -> float:
        """A rough time for one replicate's figures."""

    def start(self, names: Sequence[str], pending: Pending = ()) -> dict[str, Array]:
        """The first evaluation, which also makes the `pending` copies of the inputs."""
        figures = self.evaluate((*names, "summaries") if self.summary_size else names, None, pending)
        self.summaries = figures.pop("summaries", None)
        return figures

    @property
    def summary_size(self) -> int:
        """How many numbers each replicate keeps from its first evaluation."""
        return 0

    def evaluate(
        self, names: Sequence[str], deletions: Deletions | None = None, pending: Pending = ()
    ) -> dict[str, Array]:
        """The named figures, each with a row for each replicate."""
        for copy, source in pending:
            copy[0] = source[0]  # The first replicate is a guide to the others' cost and route.
        if self.units > ALWAYS_QUICK:
            self.refuse_endless(names, deletions)
        outputs = new_outputs(self, names, 1 if deletions is None else deletions.count)
        if pending:
            share(partial(self.copy_and_fill, pending, outputs), self.replicates, self.workers)
        elif self.replicates == 1:
            self.fill(outputs, deletions, 0, 1, carry_on)
        else:
            share(partial(self.fill, outputs, deletions), self.replicates, self.workers)
        return outputs

    def copy_and_fill(
        self, pending: Pending, outputs: dict[str, Array], start: int, stop: int, poll: Poll
    ) -> None:
        """Inputs that need converting are copied a piece at a time, and fitted while it is in the cache."""
        if all(_is_plain(source) for _, source in pending):
            rows = [(copy.reshape(len(copy), -1), source.reshape(len(copy), -1)) for copy, source in pending]
            self.fill(outputs, None, start, stop, poll, rows)
            return
        step = max(1, _PIECE // self.units)
        for first in range(start, stop, step):
            last = min(first + step, stop)
            for copy, source in pending:
                copy[first:last] = source[first:last]
            self.fill(outputs, None, first, last, poll)
            poll()

    def refuse_endless(self, names: Sequence[str], deletions: Deletions | None) -> None:
        if (seconds := self.seconds(names, deletions)) > MOST_SECONDS:
            raise ValueError(
                f"This would take about {seconds / 3600:,.0f} hours, and the limit is one. "
                + self.cheaper_route(deletions)
            )

    def cheaper_route(self, deletions: Deletions | None) -> str:
        routes = [] if self.settings.joint else ['use method="joint"']
        if deletions is not None:
            routes.append("delete whole clusters with influence(by=...), or chosen units with without(...)")
        return f"Instead, {'; or '.join(routes or ['fit fewer bounded units or coefficients'])}."

    def without(self, flags: Flags) -> Self:
        """With these units deleted too. What that leaves undetermined is NaN rather than an error."""
        removed = flags if self.removed is None else flags | self.removed
        problem = shallow_copy(self)
        problem.removed, problem.summaries = removed, None
        problem.settings = self.settings._replace(strict=False)
        return problem

    def with_additive_dispersion(self) -> Self:
        return replace(self, settings=self.settings._replace(additive=True, strict=False))

    def limits(self) -> tuple[Floats, Floats]:
        """The lower and upper bounds, with an infinity on each open side."""
        return _opened(self.lower, -np.inf, self.units), _opened(self.upper, np.inf, self.units)

    def kept(self) -> Flags:
        return np.ones((1, self.units), dtype=bool) if self.removed is None else ~self.removed

    def exact(self) -> Flags:
        """Which units are exact and not deleted."""
        return ~np.isnan(self.value) & self.kept()

    def limited(self) -> Flags:
        """Which units have a bound."""
        flags = np.zeros((1, self.units), dtype=bool)
        for side in (self.lower, self.upper):
            if side is not None:
                flags = flags | (np.abs(side) < LIMIT)
        return flags

    def bounded(self) -> Flags:
        """Which units are bounded and not deleted."""
        return self.limited() & self.kept()

    def limit_count(self) -> int:
        """The number of limits in the first replicate, as a guide to cost."""
        return sum(int(np.isfinite(side[:1]).sum()) for side in (self.lower, self.upper) if side is not None)


def _is_plain(source: Array) -> bool:
    return bool(source.dtype == np.float64 and source.flags.c_contiguous and source.flags.aligned)


def _opened(limits: Floats | None, side: float, count: int) -> Floats:
    return np.full((1, count), side) if limits is None else np.where(np.abs(limits) < LIMIT, limits, side)
