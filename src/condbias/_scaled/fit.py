"""A consensus that was fitted on another scale, seen in the user's units."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np

from condbias._analyses.group_summary import GroupSummary, group_summary
from condbias._inputs import check_index
from condbias._results.data import Data
from condbias._results.figures import quietly
from condbias._results.fit import Fit
from condbias._scaled.results import ScaledFigures, ScaledInfluence, scaled_path, scaled_scores
from condbias._scaled.scale import Results, Scale
from condbias._types import Figure, Floats

if TYPE_CHECKING:
    from condbias._analyses.calibration import Calibration
    from condbias._analyses.forward import ForwardSearch
    from condbias._analyses.path import DeletionPath
    from condbias._analyses.scores import Scores
    from condbias._analyses.subsets import Subset
    from condbias._display.overview import Overview


class ScaledFit(ScaledFigures, ABC):
    """Reads like a `Fit`. Estimates and intervals are mapped back; errors follow by the delta method.

    Figures without units, such as `sigma` and `chi2`, are those of `fitted`.
    """

    __slots__ = ("_fitted", "_given")
    title: ClassVar[str]
    scale: ClassVar[Scale]
    is_consensus: ClassVar[bool] = True

    def __init__(self, fitted: Fit, given: Results) -> None:
        self._fitted, self._given = fitted, given

    @property
    def fitted(self) -> Fit:
        """The fit on the scale that was fitted."""
        return self._fitted

    def _viewing(self, fitted: Fit) -> Self:
        """Another fit of the same results, in the same units."""
        return type(self)(fitted, self._given)

    @property
    def internal_error(self) -> Figure:
        """The standard error that the consensus would have if the errors explained all the scatter."""
        return self._stretched(self.fitted.internal_error)

    @property
    def dof(self) -> Figure:
        return self.fitted.dof

    @property
    def chi2(self) -> Figure:
        return self.fitted.chi2

    @property
    def chi2_dof(self) -> Figure:
        return self.fitted.chi2_dof

    @property
    def birge_ratio(self) -> Figure:
        return self.fitted.birge_ratio

    @property
    def method(self) -> str:
        return self.fitted.method

    @property
    def coef(self) -> Floats:
        """Each group's mean, in order of first appearance."""
        return self._back(self.fitted.coef)  # type: ignore[no-any-return]

    @property
    def completed(self) -> Floats:
        """The values, with each bounded or missing result replaced by its prediction, mapped back."""
        predicted, data = self._back(self.fitted.completed), self.data
        return np.where(data.exact & ~np.isnan(predicted), data.value, predicted)

    @property
    def data(self) -> Data:
        """The inputs, in the user's units. Without errors, `error` is the size of one fitted unit at each."""
        data, given = self.fitted.data, self._given

        def shaped(rows: Floats) -> Floats:
            return np.broadcast_to(rows if data.value.ndim == 2 else rows[0], data.value.shape)

        def opened(limits: Floats | None, side: float) -> Floats:
            return shaped(
                np.full((1, 1), side) if limits is None else np.where(np.isfinite(limits), limits, side)
            )

        if given.error is None:
            place = np.where(np.isnan(data.value), self.fitted.completed, data.value)
            error = np.abs(self.scale.stretch(place))
        else:
            error = shaped(given.error)
        lower, upper = opened(given.lower, -np.inf), opened(given.upper, np.inf)
        return replace(data, value=shaped(given.value), error=error, lower=lower, upper=upper)

    def conf_int(self, level: float = 0.95) -> tuple[Figure, Figure]:
        """The fitted interval mapped back, so it is not symmetric about the estimate."""
        low, high = map(self._back, self.fitted.conf_int(level)[:: self.scale.direction])
        return low, high

    def influence(self, by: Any = None) -> ScaledInfluence:
        """What deleting each result does, or with `by` each set of results that share a label."""
        return ScaledInfluence(self._fitted.influence(by), self)

    def without(self, positions: Any) -> Self:
        """The fit with some results deleted."""
        return self._viewing(self.fitted.without(positions))

    def deletion_path(self, steps: int, rerank: bool = False) -> DeletionPath:
        """Delete exact results one after another, in the order of their influence on the fitted scale."""
        return scaled_path(self.fitted.deletion_path(steps, rerank), self.scale)

    @quietly
    def group_summary(self, by: Any = None) -> GroupSummary:
        """Descriptive statistics of `completed`, leaving out predictions that are not finite."""
        check_index(by, "by", self.fitted._problem.index, "the fit")
        completed = self.completed
        finite = np.where(np.isfinite(completed), completed, np.nan)
        return group_summary(finite, self.fitted.data.group if by is None else by)

    def scores(self, by: Any = None) -> Scores:
        """ζ and probabilities from the fitted scale, with differences in the user's units."""
        others = self.influence(by)
        return scaled_scores(self.fitted.scores(by), others, self.data.value if by is None else None)

    @quietly
    def calibrate(self, replicates: int = 9999, *, rng: Any = None) -> Calibration:
        """The p-values of the fitted scale, with `measure` and its threshold converted as `std_error` is.

        Where there is no estimate in the user's units, those two stay on the fitted scale.
        """
        result = self.fitted.calibrate(replicates, rng=rng)
        stretch = np.expand_dims(np.nan_to_num(self._stretched(1.0), nan=1.0), -1)
        return replace(result, measure=result.measure * stretch, _largest=result._largest * stretch)

    @quietly
    def most_influential(self, k: int, direction: Literal["either", "up", "down"] = "either") -> Subset:
        """The `k` results whose deletion together moves the estimate furthest, in the user's units."""
        from condbias._scaled.subsets import most_influential

        return most_influential(self, k, direction)

    @quietly
    def smallest_set(self, past: float) -> Subset:
        """The fewest results whose deletion moves the estimate past a value in the user's units."""
        from condbias._scaled.subsets import smallest_set

        return smallest_set(self, past)

    @quietly
    def forward_search(self) -> ForwardSearch:
        """The search on the fitted scale, with its estimates mapped back if the whole fit's can be."""
        search, unstated = self.fitted.forward_search(), np.expand_dims(np.isnan(self.estimate), -1)
        return replace(search, estimate=np.where(unstated, np.nan, self._back(search.estimate)))

    @abstractmethod
    def headline(self) -> str:
        """The consensus with its uncertainty, as one line of text."""

    @quietly
    def overview(self) -> Overview:
        """The parts of `summary()`, for a program that lays them out itself."""
        from condbias._scaled.summary import overview

        return overview(self)

    def summary(self) -> str:
        """What `print(fit)` and a notebook show."""
        return str(self.overview())

    def __repr__(self) -> str:
        return self.summary()
