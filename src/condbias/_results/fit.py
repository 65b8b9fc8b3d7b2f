"""The result of `consensus` or `predict`."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from condbias._analyses.path import DeletionPath, deletion_path
from condbias._inputs import as_labels, as_selection, check_index, factorize
from condbias._kernels.figures import shaped
from condbias._problems.base import Deletions, Problem, each_unit
from condbias._results.data import Data, data_of
from condbias._results.failures import explain, stated_cause, warn
from condbias._results.figures import LazyFigures, quietly, risk_may_fail
from condbias._results.influence import Influence
from condbias._results.intervals import consensus_half_width, quantile
from condbias._status import Status
from condbias._types import Array, Figure, Floats, Pending

if TYPE_CHECKING:
    from condbias._analyses.calibration import Calibration
    from condbias._analyses.forward import ForwardSearch
    from condbias._analyses.group_summary import GroupSummary
    from condbias._analyses.scores import Scores
    from condbias._analyses.subsets import Subset
    from condbias._display.overview import Overview

_SPREAD = ("chi2", "chi2_dof", "scatter", "added_scatter", "information")


class Fit(LazyFigures):
    """A fitted model. It is immutable and picklable, and in a batch every figure gains a leading axis."""

    __slots__ = ()

    def __init__(
        self, problem: Problem, pending: Pending = (), known: dict[str, Array] | None = None
    ) -> None:
        known = known or problem.start(first_figures(problem), pending)
        self._problem, self._deletions, self._known = problem, None, known
        status = known.pop("status") if risk_may_fail(problem) else known["status"]
        if (status.any() if problem.batched else status.item()) and problem.settings.strict:
            self._report_failures(status[:, 0])

    def _report_failures(self, status: Array) -> None:
        failed = np.flatnonzero(np.isnan(self._known["estimate"][:, 0]))
        if not len(failed):
            return
        first = int(failed[0])
        reason = explain(self._problem, first, Status(status[first]))
        if not self._problem.batched:
            raise ValueError(reason)
        warn(
            f"{len(failed):,} of {len(status):,} replicates could not be fitted. They hold NaN, and `status` "
            f"says why. {stated_cause.get() or f'The first is replicate {first}. {reason}'}"
        )

    def _figure(self, rows: Array) -> Figure:
        return shaped(self._problem, rows[:, 0]) if self._problem.batched else rows.item()

    @property
    def estimate(self) -> Figure:
        """The consensus, or the predicted target."""
        return self._figure(self._rows("estimate"))

    @property
    def std_error(self) -> Figure:
        """The standard error of the estimate. For `predict` it is the square root of `risk`."""
        if self._problem.settings.population:
            self._check_risk()
        return self._figure(self._rows("std_error"))

    @property
    def risk(self) -> Figure:
        """The variance of the predicted part of the target. It is not the uncertainty of a consensus."""
        self._check_risk()
        return self._figure(self._rows("risk"))

    def _check_risk(self) -> None:
        if risk_may_fail(self._problem) and "risk" not in self._known:
            self._compute(["risk", "std_error", "status"])
            if np.any(self._known["status"] == Status.NEGATIVE_RISK):
                warn('The pairwise covariances give a negative risk, shown as NaN. Use method="joint".')

    @property
    def sigma(self) -> Figure:
        """The factor σ on the errors. With groups it measures the scatter within them."""
        return self._figure(self._rows("sigma"))

    @property
    def dof(self) -> Figure:
        """The degrees of freedom of σ: the exact units less the coefficients, plus any from a prior."""
        return self._figure(self._rows("dof"))

    @property
    def tau(self) -> Figure:
        """The scatter added in quadrature to each error; 0 unless the dispersion is additive."""
        problem = self._problem
        return self._figure(
            self._rows("tau") if problem.settings.additive else np.zeros((problem.replicates, 1))
        )

    @property
    def chi2(self) -> Figure:
        """χ² of a consensus's results about it, on `chi2_dof` degrees of freedom."""
        return self._figure(self._of_consensus("chi2"))

    @property
    def chi2_dof(self) -> Figure:
        """The exact results less one, plus any from a prior."""
        return self._figure(self._of_consensus("chi2_dof"))

    @property
    @quietly
    def birge_ratio(self) -> Figure:
        """√(χ² / its degrees of freedom): how many times more the results scatter than their errors say."""
        dof = self._of_consensus("chi2_dof")
        return self._figure(np.sqrt(np.maximum(self._rows("chi2"), 0) / np.where(dof > 0, dof, np.nan)))

    @property
    @quietly
    def internal_error(self) -> Figure:
        """The standard error that a consensus would have if the errors explained all the scatter."""
        return self._figure(self._of_consensus("information") ** -0.5)

    def _of_consensus(self, name: str) -> Array:
        if self._problem.settings.population:
            raise AttributeError(
                "χ², the Birge ratio and the internal error belong to a consensus. Read `sigma`."
            )
        if name not in self._known:
            self._compute(_SPREAD)
        return self._known[name]

    @property
    def coef(self) -> Floats:
        """β: one for each column of X, or for each group in order of first appearance."""
        return self._array("coef")

    @property
    def completed(self) -> Floats:
        """The values, with each bounded or unobserved unit replaced by its prediction."""
        return self._array("completed")

    @property
    def status(self) -> Any:
        """A `Status`, 0 for success; in a batch, an array of its codes."""
        code = self._figure(self._rows("status"))
        return code if self._problem.batched else Status(code)

    @property
    def method(self) -> str:
        """How bounds were applied: "joint" or "pairwise"."""
        return "joint" if self._problem.settings.joint else "pairwise"

    @property
    def is_consensus(self) -> bool:
        """Whether this came from `consensus` rather than `predict`."""
        return not self._problem.settings.population

    @property
    def data(self) -> Data:
        """The inputs as they were understood."""
        return data_of(self._problem)

    @quietly
    def conf_int(self, level: float = 0.95) -> tuple[Figure, Figure]:
        """The interval `(low, high)` that covers the truth with probability `level`."""
        settings = self._problem.settings
        if settings.population:
            self._check_risk()
        known = not math.isnan(settings.sigma)
        if settings.population or known:
            dof = np.inf if known else self._rows("dof")
            half = quantile(level, dof) * self._rows("std_error")
        else:
            _, dof, scatter, added, information = map(self._of_consensus, _SPREAD)
            half = consensus_half_width(level, scatter, added, dof, information, settings.quoted)
        return self._figure(self._rows("estimate") - half), self._figure(self._rows("estimate") + half)

    def influence(self, by: Any = None) -> Influence:
        """What deleting each unit does, or with `by` each set that shares a label, such as a laboratory.

        Examples
        --------
        >>> import condbias as cb
        >>> fit = cb.consensus([10, 12, 11, 19], [1, 1, 1, 1])
        >>> fit.influence().bias.round(2)
        array([-1.  , -0.33, -0.67,  2.  ])
        >>> fit.influence(by=["A", "A", "B", "B"]).estimate
        array([15., 11.])
        """
        problem = self._problem
        if by is None:
            return Influence(problem, each_unit(problem.units), problem.labels)
        return Influence(problem, *self._sets(by))

    def _sets(self, by: Any) -> tuple[Deletions, Array]:
        problem = self._problem
        names = as_labels(by, "by", problem.units)
        check_index(by, "by", problem.index, "the fit")
        sets, distinct = factorize(names, "by")
        return Deletions(len(distinct), sets), distinct

    def without(self, positions: Any) -> Fit:
        """The fit with some units deleted: they leave a consensus, and become unobserved in a population.

        `positions` is a position, a list of them, a mask, or in a batch one list for each replicate. Every
        unit keeps its position and label in the new fit, where deleting it again changes nothing.
        """
        problem = self._problem
        return Fit(problem.without(as_selection(positions, problem.replicates, problem.units, problem.index)))

    def deletion_path(self, steps: int, rerank: bool = False) -> DeletionPath:
        """Delete the `steps` most influential exact units one after another.

        They go in the order of their influence on this fit or, with `rerank`, on the fit that is left.
        """
        return deletion_path(self._problem, steps, rerank)

    @quietly
    def group_summary(self, by: Any = None) -> GroupSummary:
        """Descriptive statistics of `completed`, for each group, or each label in `by`, and overall."""
        from condbias._analyses.group_summary import group_summary

        check_index(by, "by", self._problem.index, "the fit")
        return group_summary(self.completed, self.data.group if by is None else by)

    @quietly
    def conditional_bias(self, positions: Any, prior_mean: Any) -> Figure:
        """The Bayesian conditional bias (equation 3.10) of some exact units, when E[β] is `prior_mean`."""
        from condbias._analyses.conditional import bayesian_bias

        return self._figure(bayesian_bias(self._problem, positions, prior_mean))

    @quietly
    def frequentist_bias(self, positions: Any, coef: Any = None) -> Figure:
        """The frequentist conditional bias Σ aᵢ(yᵢ − xᵢ′β) of some exact units, at `coef` or at β̂."""
        from condbias._analyses.conditional import frequentist_bias

        return self._figure(frequentist_bias(self._problem, positions, coef))

    @quietly
    def robust_estimate(self) -> Figure:
        """The estimate less the midrange of the units' conditional biases (Beaumont and others 2013)."""
        from condbias._analyses.conditional import robust_correction

        return self._figure(self._rows("estimate") - robust_correction(self._problem))

    @quietly
    def scores(self, by: Any = None) -> Scores:
        """The difference of each result, or each set in `by`, from the consensus without it, with its ζ."""
        from condbias._analyses.scores import scores

        problem = self._problem
        deletions, labels = (Deletions(problem.units), problem.labels) if by is None else self._sets(by)
        return scores(problem, deletions, labels, self._rows("estimate"))

    @quietly
    def calibrate(self, replicates: int = 9999, *, rng: Any = None) -> Calibration:
        """A parametric bootstrap p-value for each unit's influence, adjusted for looking at all of them."""
        from condbias._analyses.calibration import calibrate

        return calibrate(self._problem, replicates, rng)

    @quietly
    def most_influential(self, k: int, direction: Literal["either", "up", "down"] = "either") -> Subset:
        """The `k` units whose deletion together moves the estimate furthest, either way or a chosen way."""
        from condbias._analyses.subsets import most_influential

        return most_influential(self._problem, k, direction)

    @quietly
    def smallest_set(self, past: float) -> Subset:
        """The fewest units whose deletion moves the estimate past a given value."""
        from condbias._analyses.subsets import smallest_set

        return smallest_set(self._problem, past)

    @quietly
    def forward_search(self) -> ForwardSearch:
        """Grow the fit from a robust subset, a unit at a time, to expose outliers that mask each other."""
        from condbias._analyses.forward import forward_search

        return forward_search(self._problem)

    @quietly
    def overview(self) -> Overview:
        """The parts of `summary()`, for a program that lays them out itself."""
        from condbias._results.summary import overview

        return overview(self, self._problem)

    def summary(self) -> str:
        """What `print(fit)` and a notebook show."""
        return str(self.overview())

    def __repr__(self) -> str:
        return self.summary()


def additive_twin(fit: Fit) -> Fit:
    """The consensus of the same data with additive dispersion. Bad data are not reported a second time."""
    return Fit(fit._problem.with_additive_dispersion())


def first_figures(problem: Problem) -> list[str]:
    """Those computed with the fit: nearly all users read them, or they would be costly to repeat."""
    settings, names = problem.settings, ["estimate", "status"]
    if not (settings.population and risk_may_fail(problem)):
        names.append("std_error")
    if settings.additive:
        names.append("tau")
    if settings.population:
        names += ["sigma", "dof"]
    elif settings.additive or (settings.joint and (problem.lower is not None or problem.upper is not None)):
        names += ["sigma", *_SPREAD]
    return names
