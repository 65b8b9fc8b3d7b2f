"""Problems in which each unit loads on one coefficient: every consensus, ratio and stratified model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property

import numpy as np

from condbias._kernels import residuals, stratified
from condbias._problems.base import RESIDUAL_COLUMNS, Deletions, Problem
from condbias._status import Status
from condbias._types import Array, Floats, Pending, Poll, Positions

_SPREAD_COLUMNS = frozenset({"std_error", "chi2", "chi2_dof", "scatter", "information"})


@dataclass(eq=False, repr=False)
class StratifiedProblem(Problem):
    error: Floats | None  # variances, for a population
    stratum: Positions | None  # None when there is only one
    _: KW_ONLY
    loading: Floats | None = None  # x, for a population
    prior_in_use: bool = True
    prior_mean: Floats | None = field(init=False, default=None)
    prior_variance: Floats | None = field(init=False, default=None)
    summary_size = stratified.SUMMARY_SIZE

    def __post_init__(self) -> None:
        if self.prior is not None and self.prior_in_use:
            marginals = self.prior.marginals(self.coefficients)
            if marginals is not None:
                self.prior_mean, self.prior_variance = marginals[:1], marginals[1:]

    @cached_property
    def order(self) -> Positions:
        """The units, sorted by stratum."""
        return np.arange(self.units) if self.stratum is None else self.stratum.argsort(kind="stable")

    @cached_property
    def starts(self) -> Positions:
        """Where each stratum begins in `order`, and where the last ends."""
        sizes = self.units if self.stratum is None else np.bincount(self.stratum, minlength=self.coefficients)
        return np.append(0, np.cumsum(sizes))

    def fill(
        self,
        outputs: dict[str, Array],
        deletions: Deletions | None,
        start: int,
        stop: int,
        poll: Poll,
        pending: Pending = (),
    ) -> None:
        if deletions is not None and not RESIDUAL_COLUMNS.isdisjoint(outputs):
            tau = None
            if self.settings.additive:
                tau = np.empty((self.replicates, 1))
                self.fill({"tau": tau}, None, start, stop, poll)
            residuals.of_strata(self, outputs, tau, start, stop, poll)
            return
        stratified.run(self, outputs, deletions, self.summaries, start, stop, poll, pending)
        if self.prior is not None and self._lends_prior():
            self._fill_spread_without_prior(outputs, deletions, start, stop, poll)

    def _lends_prior(self) -> bool:
        """Whether a prior serves only to predict from."""
        return self.prior_mean is not None and not (self.settings.joint or self.settings.population)

    def _fill_spread_without_prior(
        self, outputs: dict[str, Array], deletions: Deletions | None, start: int, stop: int, poll: Poll
    ) -> None:
        """The pairwise estimate does not contain the prior's mean, so its error takes no credit for it."""
        spread = {name: array for name, array in outputs.items() if name in _SPREAD_COLUMNS}
        if "status" in outputs:
            spread["status"] = np.empty_like(outputs["status"])
        if spread:
            bare = replace(self, prior_in_use=False, settings=self.settings._replace(strict=False))
            stratified.run(bare, spread, deletions, None, start, stop, poll)
        if "status" in outputs:
            outputs["status"][start:stop][spread["status"][start:stop] == Status.NO_EXACT] = Status.NO_EXACT

    def variances(self) -> Floats:
        if self.error is None:
            return np.ones((1, self.units))
        if self.settings.population:
            return self.error
        with np.errstate(over="ignore", under="ignore"):  # Only in a replicate that has failed.
            return self.error**2

    def design_rows(self, positions: Positions) -> Floats:
        stratum = np.zeros_like(positions) if self.stratum is None else self.stratum[positions]
        indicators: Floats = (stratum[:, None] == np.arange(self.coefficients))[None].astype(np.float64)
        return indicators if self.loading is None else indicators * self.loading[:, positions, None]

    def design_total(self, weights: Floats) -> Floats:
        """X′l for each row l of `weights`, when there is no prior and no stratum is empty."""
        terms = weights if self.loading is None else weights * self.loading
        return np.add.reduceat(terms[:, self.order], self.starts[:-1], axis=1)

    def _is_plain(self, names: Sequence[str], deletions: Deletions | None) -> bool:
        """Whether these figures come from the loop for a plain weighted mean."""
        grouped = self.coefficients > 1 and "sigma" in names
        if (
            grouped
            or self.prior
            or self.removed is not None
            or (deletions is not None and deletions.sets is not None)
        ):
            return False
        return not np.isnan(self.value[:1]).any()

    def seconds(self, names: Sequence[str], deletions: Deletions | None) -> float:
        if not RESIDUAL_COLUMNS.isdisjoint(names):
            return 0.0
        bounds, settings = self.limit_count(), self.settings
        each = 0.0
        if not settings.joint:
            risky = "risk" in names or (settings.population and "std_error" in names)
            each = 4e-9 * bounds + 4e-8 * bounds**2 / self.coefficients if risky else 4e-9 * min(bounds, 50)
        if settings.additive and not self._is_plain(names, deletions):
            each += 4e-8 * self.units + (1e-5 * bounds if settings.joint else 0.0)
        return each * (1 if deletions is None else deletions.count)
