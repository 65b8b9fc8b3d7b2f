"""The results of a fit on another scale, in the user's units."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from condbias._display.tabular import Tabular
from condbias._kernels.figures import shaped
from condbias._kernels.ranks import ranking
from condbias._results.fit import Fit
from condbias._results.influence import Influence
from condbias._scaled.scale import Scale
from condbias._types import Array, Figure, Floats, Positions

if TYPE_CHECKING:
    from condbias._analyses.path import DeletionPath
    from condbias._analyses.scores import Scores
    from condbias._scaled.fit import ScaledFit


def plain(figure: Figure) -> Figure:
    """A Python number in place of an array without axes."""
    array = np.asarray(figure)
    return array if array.ndim else array.item()


class ScaledFigures:
    """What a fit and its deletions share. A figure is NaN where its estimate cannot be stated."""

    __slots__ = ("__weakref__",)

    if TYPE_CHECKING:

        @property
        def fitted(self) -> Fit | Influence: ...

        @property
        def scale(self) -> Scale: ...

    def _anchor(self) -> Figure:
        return self.scale.anchor(self.fitted.estimate, self.fitted.std_error)

    def _back(self, fitted: Figure) -> Figure:
        return plain(self.scale.back(fitted))

    def _stretched(self, figure: Figure, power: int = 1) -> Figure:
        with np.errstate(all="ignore"):
            return plain(figure * self.scale.stretch(self._anchor()) ** power)

    @property
    def estimate(self) -> Figure:
        """The consensus."""
        return self._back(self._anchor())

    @property
    def std_error(self) -> Figure:
        """The standard error of the consensus."""
        return self._stretched(self.fitted.std_error)

    @property
    def risk(self) -> Figure:
        """The variance of the predicted part of the consensus. It is not its uncertainty."""
        return self._stretched(self.fitted.risk, 2)

    @property
    def tau(self) -> Figure:
        """The additive scatter, as it measures at the consensus."""
        return self._stretched(self.fitted.tau)

    @property
    def sigma(self) -> Figure:
        """The factor σ on the errors. Without errors, the deviation on the fitted scale."""
        return self.fitted.sigma

    @property
    def status(self) -> Any:
        """The `Status` on the fitted scale."""
        return self.fitted.status


class ScaledInfluence(ScaledFigures, Tabular):
    """Reads like an `Influence`: one row for each deletion, with the figures after it."""

    __slots__ = ("_fitted", "_whole")

    def __init__(self, fitted: Influence, whole: ScaledFit) -> None:
        self._fitted, self._whole = fitted, whole

    @property
    def fitted(self) -> Influence:
        """The influence on the scale that was fitted."""
        return self._fitted

    @property
    def scale(self) -> Scale:
        return self._whole.scale

    def __len__(self) -> int:
        return len(self.fitted)

    @property
    def labels(self) -> Array:
        return self.fitted.labels

    @property
    def bias(self) -> Floats:
        """The estimate less the estimate after the deletion."""
        whole, each = self._whole, self._fitted
        biases: Floats = shaped(each._problem, whole.scale.biases(*whole._fitted._stated(), *each._stated()))
        return biases

    @property
    def measure(self) -> Floats:
        """The size of `bias`."""
        return np.abs(self.bias)

    @property
    def ranking(self) -> Positions:
        """The rows by falling `measure`. One whose estimate cannot be stated keeps its place all the same."""
        start = np.expand_dims(self._whole.fitted.estimate, -1)
        return ranking(distance(self.scale, start, self.fitted.estimate))

    @property
    def sigma_bias(self) -> Floats:
        return self.fitted.sigma_bias

    @property
    def leverage(self) -> Floats:
        return self.fitted.leverage

    @property
    def studentized_residual(self) -> Floats:
        """As on the fitted scale, with the sign of the user's."""
        return self.scale.direction * self.fitted.studentized_residual

    @property
    def cooks_distance(self) -> Floats:
        return self.fitted.cooks_distance

    def columns(self) -> dict[str, Array]:
        return {name: getattr(self, "labels" if name == "label" else name) for name in self.fitted.columns()}


def distance(scale: Scale, start: Figure, end: Figure) -> Figure:
    """Orders moves by their size in the user's units, or on the fitted scale if `start` has no image."""
    with np.errstate(all="ignore"):
        origin = scale.back(start)
        return np.abs(np.where(np.isfinite(origin), scale.back(end) - origin, end - start))


def scaled_path(path: DeletionPath, scale: Scale) -> DeletionPath:
    with np.errstate(all="ignore"):
        anchor = scale.anchor(path.estimate, path.std_error)
        estimate, stretch = scale.back(anchor), scale.stretch(anchor)
        moved = np.nan_to_num(distance(scale, path.estimate[..., :1], path.estimate), nan=-1.0)
        return replace(
            path,
            bias=estimate[..., :1] - estimate,
            estimate=estimate,
            risk=path.risk * stretch**2,
            std_error=path.std_error * stretch,
            largest_shift=plain(moved.argmax(axis=-1)),
        )


def scaled_scores(scores: Scores, others: ScaledInfluence, given: Floats | None) -> Scores:
    """The uncertainty is stretched as the difference is, so that their ratio is still ζ."""
    scale, centre = others.scale, others.estimate
    with np.errstate(all="ignore"):
        value = scale.back(scores.value) if given is None else given
        difference = value - centre
        # The chord's slope is lost to rounding as the difference vanishes, and the tangent's serves.
        stretch = np.where(
            np.abs(difference) > 1e-8 * np.maximum(np.abs(centre), scale.stretch(scores.consensus)),
            np.abs(difference / scores.difference),
            scale.stretch(others._anchor()),
        )
        return replace(
            scores,
            value=value,
            consensus=centre,
            difference=difference,
            uncertainty=scores.uncertainty * stretch,
            zeta=scale.direction * scores.zeta,
        )
