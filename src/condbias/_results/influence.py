"""What deleting each unit, or each set of units, does to a fit."""

from __future__ import annotations

import numpy as np

from condbias._display.tabular import Tabular
from condbias._kernels.figures import read_only, shaped
from condbias._kernels.ranks import ranking
from condbias._problems.base import Deletions, Problem
from condbias._results.figures import LazyFigures
from condbias._types import Array, Floats, Positions


class Influence(LazyFigures, Tabular):
    """One row for each deletion. Each column is computed when it is first read.

    In a batch every column but `labels` has a leading axis of replicates. A figure that a deletion
    leaves undetermined is NaN, and `status` says why.
    """

    __slots__ = ("_labels",)

    def __init__(self, problem: Problem, deletions: Deletions, labels: Array | None) -> None:
        self._problem, self._deletions, self._known, self._labels = problem, deletions, {}, labels

    def __len__(self) -> int:
        assert self._deletions is not None
        return self._deletions.count

    @property
    def labels(self) -> Array:
        """What each row deletes: the unit's label or position, or the set's label."""
        return read_only(np.arange(len(self)) if self._labels is None else self._labels[:])

    @property
    def bias(self) -> Floats:
        """The estimate less the estimate after the deletion: positive if the unit pulls it up."""
        return self._array("bias")

    @property
    def measure(self) -> Floats:
        """The size of `bias`, which is the paper's Q."""
        return np.abs(self.bias)

    @property
    def ranking(self) -> Positions:
        """The rows by falling `measure`, with undetermined ones last."""
        return ranking(self.bias)

    @property
    def estimate(self) -> Floats:
        """The estimate after the deletion."""
        return self._array("estimate")

    @property
    def risk(self) -> Floats:
        """The prediction risk after the deletion."""
        return self._array("risk")

    @property
    def std_error(self) -> Floats:
        """The standard error after the deletion."""
        return self._array("std_error")

    @property
    def sigma(self) -> Floats:
        """σ after the deletion."""
        return self._array("sigma")

    @property
    def sigma_bias(self) -> Floats:
        """σ less σ after the deletion: the influence on the scatter."""
        fall: Floats = shaped(self._problem, self._problem.evaluate(["sigma"])["sigma"] - self._rows("sigma"))
        return fall

    @property
    def tau(self) -> Floats:
        """The additive scatter after the deletion; 0 unless the dispersion is additive."""
        return self._array("tau") if self._problem.settings.additive else np.zeros_like(self.sigma)

    @property
    def status(self) -> Array:
        """A `Status` code for each deletion."""
        return self._array("status")

    @property
    def leverage(self) -> Floats:
        """An exact unit's share in its own fitted value, in the fit of the exact units alone; else NaN."""
        return self._of_units("leverage")

    @property
    def studentized_residual(self) -> Floats:
        """How far an exact unit is from what the other exact units predict, in their standard errors."""
        return self._of_units("studentized_residual")

    @property
    def cooks_distance(self) -> Floats:
        """How far an exact unit moves the coefficients of the exact units' fit."""
        return self._of_units("cooks_distance")

    def _of_units(self, name: str) -> Floats:
        if self._deletions is None or self._deletions.sets is not None:
            raise ValueError(f"{name} is defined for single units. Call influence() without `by`.")
        return self._array(name)

    def columns(self) -> dict[str, Array]:
        names = ["bias", "measure", "estimate", "std_error", "risk", "sigma"]
        names += ["tau"] * self._problem.settings.additive
        if self._deletions is not None and self._deletions.sets is None:
            names += ["leverage", "studentized_residual", "cooks_distance"]
        names.append("status")
        self._compute([name for name in names if name != "measure"])
        return {"label": self.labels, **{name: getattr(self, name) for name in names}}
