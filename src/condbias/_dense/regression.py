"""Generalised least squares on the exact units, and the distribution that it gives the other units."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.linalg import lapack, qr

from condbias._dense.case import Case, inner, times
from condbias._types import Floats, Positions


def _lengths(design: Floats) -> Floats:
    lengths = np.linalg.norm(design, axis=0)
    return np.where(lengths > 0, lengths, 1.0)


def _leading_rank(triangle: Floats) -> int:
    """How many columns, of unit length, come before the first that earlier ones reproduce to 12 digits."""
    size = int(np.append(np.abs(triangle.diagonal()) > 1e-13, False).argmin())
    if not size:
        return 0
    growth = np.abs(lapack.dtrtri(triangle[:size, :size])[0]).sum(axis=0)
    return int(np.append(growth < 1e12, False).argmin())


def first_dependent(case: Case) -> int:
    """The first column of X that the exact units do not determine, or -1."""
    design = case.design[case.factor.order[: case.factor.exact]]
    if case.prior is not None:
        return -1
    if design.shape[1] == 1 or not len(design):
        return -1 if design.any() else 0
    rank = _leading_rank(qr(design / _lengths(design), mode="r")[0])
    return rank if rank < design.shape[1] else -1


def independent_columns(case: Case) -> tuple[Positions, bool, bool]:
    """Columns that span X on the exact units, and whether they determine the bounded units and the target."""
    assert case.target is not None
    factor = case.factor
    exact, others = np.split(factor.order, [factor.exact])
    design = case.design / _lengths(case.design[exact])
    triangle, pivots = qr(design[exact], mode="r", pivoting=True)
    columns = np.sort(pivots[: min(_leading_rank(triangle), len(pivots) - 1)])
    mixture = np.linalg.lstsq(design[np.ix_(exact, columns)], design[exact], rcond=None)[0]

    def determined(weights: Floats) -> bool:
        rows = weights @ design[others]
        size = np.abs(weights) @ np.abs(design[others]).sum(axis=1)
        return bool(np.all(np.abs(rows - rows[:, columns] @ mixture) <= 1e-8 * size[:, None]))

    return columns, determined(np.eye(factor.bounded, len(others))), determined(case.target[others][None])


class Regression:
    """A case's fit without its bounds. Units are in the factor's order, and X has full rank.

    With ξ and η standard normal, β = β̂ + σ·`spread`·ξ, and the units that are not exact are their
    predictions plus σ·`loadings`·(ξ, η).
    """

    def __init__(self, case: Case) -> None:
        factor, settings = case.factor, case.problem.settings
        self.case, count = case, factor.exact
        design, value = case.design[factor.order], case.value[:, factor.order[:count]]
        prior = np.empty((0, design.shape[1] + 1)) if case.prior is None else case.prior
        self.whitener, cross = factor.inverse[:count, :count], factor.predicted_rows[:, :count]

        whitened = self.whitener.T @ design[:count]
        basis, self.spread = _orthogonalise(np.vstack([whitened, prior[:, :-1]]))
        self.pull = self.whitener @ basis[:count]  # β̂ = spread·pull′·y
        free = (design[count:] - cross @ whitened) @ self.spread
        self.loadings = np.hstack([free, factor.predicted_rows[:, count:]])
        case.poll()

        # Measuring from a rough fit keeps a large shift of y from costing accuracy.
        if settings.population or not count:
            rough = times(value, self.pull) + prior[:, -1] @ basis[count:]
            self.origin = times(rough, self.spread.T)
        else:
            self.origin = value[:, [np.abs(self.pull).argmax()]]
        self.baseline = times(self.origin, design.T)
        centred = value - self.baseline[:, :count]
        rows = np.hstack([times(centred, self.whitener), prior[:, -1] - times(self.origin, prior[:, :-1].T)])
        explained = times(rows, basis)
        residual = rows - times(explained, basis.T)

        self.shift = times(explained, self.spread.T)  # β̂ less `origin`
        self.spare = len(basis) - design.shape[1]
        self.rss = inner(residual, residual) if self.spare else np.zeros(len(value))  # without a prior on σ
        self._residual = residual[:, :count]
        predicted = times(self.shift, design[count:].T) + times(self._residual, cross.T)
        self.centred = np.hstack([centred, predicted])  # each value or prediction, less `baseline`

    @cached_property
    def strain(self) -> Floats:
        """Py, where P is the precision of the exact units with β projected out."""
        return times(self._residual, self.whitener.T)

    @cached_property
    def predictor(self) -> Floats:
        """The weight of each exact unit, by row, in the prediction of each other unit."""
        count, columns = self.pull.shape
        cross = self.case.factor.predicted_rows[:, :count]
        weights: Floats = self.whitener @ cross.T + self.pull @ self.loadings[:, :columns].T
        return weights

    @cached_property
    def whitened_ones(self) -> Floats:
        """L⁻¹1, over all of a consensus's units."""
        ones: Floats = self.case.factor.inverse.sum(axis=0)
        return ones

    @cached_property
    def limits(self) -> Floats:
        """The bounded units' lower and upper limits, measured from their predictions."""
        factor = self.case.factor
        places = slice(factor.exact, factor.exact + factor.bounded)
        limits = np.stack([side[:, factor.order[places]] for side in (self.case.lower, self.case.upper)])
        return (limits - self.baseline[:, places]) - self.centred[:, places]


def _orthogonalise(design: Floats) -> tuple[Floats, Floats]:
    """Q and R⁻¹. Taking the heaviest rows first keeps QR accurate under extreme weights."""
    if design.shape[1] == 1:
        spread = 1 / np.linalg.norm(design, axis=0, keepdims=True)
        return design * spread, spread
    heaviest = np.argsort(-np.abs(design).max(axis=1), kind="stable")
    basis = np.empty_like(design)
    basis[heaviest], triangle = np.linalg.qr(design[heaviest])
    return basis, lapack.dtrtri(triangle)[0]
