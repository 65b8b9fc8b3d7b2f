"""τ from one eigendecomposition of the exact units' W, in whose basis W + τ²I is diagonal for every τ."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.linalg import eigh

from condbias._dense.case import Case, inner, times
from condbias._dense.factor import Factor
from condbias._kernels.finishing import LEAST_SHARE
from condbias._types import Array, Floats, Positions

# Eigenvalues are accurate only relative to the largest, so a wider range than this is left to refits.
_WIDEST = 1e6


class Spectrum:
    """The decomposition is made when it is first needed."""

    def __init__(self, matrix: Floats, factor: Factor) -> None:
        self._matrix, self._exact = matrix, factor.order[: factor.exact]

    @cached_property
    def _decomposition(self) -> tuple[Floats, Floats]:
        block = self._matrix[np.ix_(self._exact, self._exact)]
        values, vectors = eigh(block.T, overwrite_a=True, check_finite=False, driver="evd")
        return np.maximum(values, 1e-15 * values[-1]), np.ascontiguousarray(vectors)

    def solve(self, case: Case, replicates: Positions, members: Positions, outcomes: Array) -> Floats:
        """τ² for each replicate without its row of `members`, or NaN where a refit would be more accurate.

        Each of the `outcomes` at τ = 0 gets the figures of the exact units at its τ.
        """
        values, vectors = self._decomposition
        places = case.factor.places[members]
        is_exact = places < len(vectors)
        deleted = vectors[np.where(is_exact, places, 0)] * is_exact[..., None]
        padding = np.eye(members.shape[1]) * ~is_exact[..., None]

        distinct, which = np.unique(replicates, return_inverse=True)
        exact = case.value[np.ix_(distinct, self._exact)]
        origin = np.median(exact, axis=1, keepdims=True)
        columns = np.empty((len(replicates), 2, len(vectors)))
        columns[:, 0], columns[:, 1] = vectors.sum(axis=0), times(exact - origin, vectors)[which]
        origin = origin[which, 0]
        prior_x, prior_y = (0.0, 0.0) if case.prior is None or case.prior_is_apart else case.prior[0]
        prior_y = prior_y - prior_x * origin

        extras, shift, information, chi2 = np.zeros((4, len(replicates)))
        unsettled = np.arange(len(replicates))
        # 1/χ² is concave in τ², so Newton's steps from 0 rise to the root without passing it.
        for _ in range(100):
            at = unsettled if len(unsettled) < len(replicates) else slice(None)
            weight = 1 / (values + extras[at, None])
            ones, value = _project_out(columns[at], deleted[at], padding[at], weight)
            weighted = ones * weight
            information[at] = inner(weighted, ones) + prior_x**2
            shift[at] = (inner(weighted, value) + prior_x * prior_y[at]) / information[at]
            residual = value - shift[at, None] * ones
            weighted = residual * weight
            chi2[at] = inner(weighted, residual) + (prior_y[at] - prior_x * shift[at]) ** 2
            chi2[at] += case.problem.settings.prior_rss
            step = chi2[at] * (chi2[at] / outcomes["chi2_dof"][at] - 1) / inner(weighted, weighted)
            moving = step > 1e-13 * (values[0] + extras[at])
            unsettled = unsettled[moving]
            extras[unsettled] += step[moving]
            case.poll()
            if not len(unsettled):
                break

        outcomes["reference"], outcomes["offset"], outcomes["tau"] = origin, shift, np.sqrt(extras)
        outcomes["chi2"], outcomes["variance"] = chi2, 1 / information
        # Residuals are formed before they are squared, so they bear the square of the usual cancellation.
        size = inner(columns[:, 1] / (values + extras[:, None]), columns[:, 1])
        accurate = (values[-1] < _WIDEST * (values[0] + extras)) & (chi2 > LEAST_SHARE**2 * size)
        accurate[unsettled] = False
        return np.where(accurate, extras, np.nan)


def _project_out(columns: Floats, deleted: Floats, padding: Floats, weight: Floats) -> Floats:
    """Each pair of columns, less its weighted regression on the deleted units' indicators."""
    if deleted.size:
        weighted = deleted * weight[:, None]
        slopes: Array = np.linalg.solve(
            weighted @ deleted.swapaxes(1, 2) + padding, weighted @ columns.swapaxes(1, 2)
        )
        columns = columns - times(slopes.swapaxes(1, 2), deleted[:, None])
    return columns.swapaxes(0, 1)
