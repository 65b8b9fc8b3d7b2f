"""What deleting each of some sets of one size does to a regression. None of it depends on the values.

Deleting exact units I frees their means. Their deleted residual is P_II⁻¹(Py)_I, and any prediction with
weights a on them gains standard normal variables with loadings a′·root, where root·root′ = P_II⁻¹.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from condbias._dense.case import inner, times
from condbias._dense.regression import Regression
from condbias._kernels.finishing import LEAST_SHARE
from condbias._types import Flags, Floats, Positions


class Downdate:
    """`members` has a row of units for each set; one empty row gives the fit itself.

    Loadings are on the regression's ξ, then the bounded units' η, then the variables that the deletion adds.
    """

    def __init__(self, regression: Regression, members: Positions) -> None:
        self.regression, self.factor = regression, regression.case.factor
        self.places = self.factor.places[members]
        self.is_exact = self.places < self.factor.exact
        self.rows = np.where(self.is_exact, self.places, 0)
        self.precision = _gram(regression.whitener, self.rows, self.is_exact)
        self.pull = regression.pull[self.rows] * self.is_exact[..., None]
        whitening, singular = _inverse_root(self.precision)
        explained = whitening.swapaxes(1, 2) @ self.pull
        left, axes = _eigen(np.eye(members.shape[1]) - explained @ explained.swapaxes(1, 2))
        self.root = self.is_exact[..., None] * (
            (whitening @ axes) / np.sqrt(np.maximum(left, LEAST_SHARE))[:, None]
        )
        self.cancelled: Flags = singular | (left < LEAST_SHARE).any(axis=1)
        self.spare = regression.spare - self.is_exact.sum(axis=1)
        self.dof = self.spare + float(regression.case.problem.settings.prior_dof)
        # The bounded units that each set deletes.
        bounded = self.factor.exact + np.arange(self.factor.bounded)
        self.freed: Flags = (self.places[..., None] == bounded).any(axis=1)

    def residuals(self, replicates: slice) -> tuple[Floats, Floats, Flags]:
        """By replicate and set: the standardised deleted residuals, the RSS left, and whether to refit."""
        regression = self.regression
        whole = regression.rss[replicates, None]
        strain = (
            regression.strain[replicates][:, self.rows] if self.rows.size else np.empty((len(whole), 1, 0))
        )
        residuals = times(strain, self.root)
        rss = whole - inner(residuals, residuals)
        doubted = self.cancelled | (rss < LEAST_SHARE * whole)
        rss = np.where(doubted | (self.spare <= 0), 0.0, rss)
        return residuals, rss + regression.case.problem.settings.prior_rss, doubted

    def _with_added(self, fixed: Floats, added: Floats) -> Floats:
        return np.concatenate([np.broadcast_to(fixed, (*added.shape[:-1], fixed.shape[-1])), added], axis=-1)

    @cached_property
    def coefficient_loadings(self) -> Floats:
        """Of a consensus's one coefficient."""
        spread = self.regression.spread[0, 0]
        fixed = np.zeros(1 + self.factor.bounded)
        fixed[0] = spread
        return self._with_added(fixed, times(spread * self.pull[..., 0], self.root))

    @cached_property
    def _predictor(self) -> Floats:
        """Each member's weight in the prediction of each unit that is not exact."""
        if not self.rows.size:
            return np.empty((1, 0, len(self.regression.loadings)))
        return self.regression.predictor[self.rows]

    @cached_property
    def bound_loadings(self) -> Floats:
        count = self.factor.bounded
        fixed = self.regression.loadings[:count, : len(self.regression.spread) + count]
        return self._with_added(fixed, self._predictor[..., :count].swapaxes(1, 2) @ self.root)

    def shares(self) -> Floats:
        """l: one row in a population, and one for each set in a consensus. This may add to `cancelled`."""
        target = self.regression.case.target
        if target is not None:
            return target[self.factor.order][None]
        inverse = self.factor.inverse
        present = self.places < len(inverse)
        rows = np.where(present, self.places, 0)
        ones = self.regression.whitened_ones
        whitening, singular = _inverse_root(_gram(inverse, rows, present))
        basis = whitening.swapaxes(1, 2) @ (inverse[rows] * present[..., None])
        left = ones - times(basis @ ones, basis)
        information = inner(left, left)
        self.cancelled |= singular | (information < LEAST_SHARE * (ones @ ones))
        shares = left @ inverse.T / information[:, None]
        shares[np.nonzero(present)[0], self.places[present]] = 0.0
        return shares

    def target_loadings(self, shares: Floats) -> tuple[Floats, Floats, Floats]:
        """l′y as weights on the bounds that are left, loadings for the rest, and a variance that is apart."""
        exact, count = self.factor.exact, self.factor.bounded
        loadings, shared = self.regression.loadings, len(self.regression.spread) + count
        on_bounded, on_unobserved = shares[:, exact : exact + count], shares[:, exact + count :]
        unobserved = on_unobserved @ loadings[count:]
        weights = np.take_along_axis(shares, self.rows, axis=1)
        weights = weights + times(on_unobserved, self._predictor[..., count:].swapaxes(1, 2))
        drift = self._with_added(unobserved[:, :shared], times(weights, self.root))
        drift += times(on_bounded * self.freed, self.bound_loadings)
        return on_bounded * ~self.freed, drift, (unobserved[:, shared:] ** 2).sum(axis=1)


def _gram(inverse: Floats, rows: Positions, present: Flags) -> Floats:
    """Each set's block of a precision matrix, with the identity for members that are not present."""
    chosen = inverse[rows]
    both = present[:, :, None] & present[:, None]
    return np.where(both, chosen @ chosen.swapaxes(1, 2), np.eye(rows.shape[1]))


def _eigen(matrices: Floats) -> tuple[Floats, Floats]:
    if matrices.shape[1] <= 1:
        return matrices.diagonal(axis1=1, axis2=2), np.ones_like(matrices)
    return np.linalg.eigh(matrices)


def _inverse_root(matrices: Floats) -> tuple[Floats, Flags]:
    """S with SS′ the inverse of each matrix, and which of them are too nearly singular for that."""
    least = 1e-9
    deviation = np.sqrt(matrices.diagonal(axis1=1, axis2=2))[..., None]
    values, axes = _eigen(matrices / (deviation * deviation.swapaxes(1, 2)))
    root = axes / (deviation * np.sqrt(np.maximum(values, least))[:, None])
    return root, (values < least).sum(axis=1) > 0
