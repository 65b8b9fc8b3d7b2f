"""Conjugate priors."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from condbias._inputs import as_numbers, check_order, pandas_names, positive_number
from condbias._kernels.figures import LIMIT, read_only
from condbias._types import Array, Floats

_NUMBERS = (int, float, np.number)


@dataclass(frozen=True, eq=False, init=False)
class Prior:
    """A prior on the coefficients, on σ, or on both.

    Parameters
    ----------
    mean, covariance
        β | σ ~ N(mean, σ² · covariance). `mean` is one number for every coefficient, or one each.
        `covariance` is one variance, one for each coefficient, or a matrix. In a consensus the
        coefficients are the groups' means, in order of first appearance.
    sigma, dof
        A guess at σ, worth `dof` degrees of freedom.

    Examples
    --------
    >>> import condbias as cb
    >>> cb.consensus([100.0, 104.0], [2.0, 2.0], prior=cb.Prior(96.0, 2.0**2)).estimate
    100.0
    """

    mean: Floats | None
    covariance: Floats | None
    sigma: float | None
    dof: float
    _names: dict[str, list[Any] | None] = field(repr=False)

    def __init__(
        self, mean: Any = None, covariance: Any = None, *, sigma: float | None = None, dof: float = 0
    ) -> None:
        if (mean is None) != (covariance is None):
            raise ValueError("A prior on the coefficients needs both `mean` and `covariance`.")
        if (sigma is None) != (isinstance(dof, _NUMBERS) and dof == 0):
            raise ValueError("A prior on σ needs both `sigma` and a positive `dof`.")
        fields = {
            "mean": None if mean is None else _checked_mean(mean),
            "covariance": None if covariance is None else _checked_covariance(covariance),
            "sigma": None if sigma is None else positive_number(sigma, "The prior's sigma"),
            "dof": 0.0 if sigma is None else positive_number(dof, "The prior's dof"),
            "_names": {"mean": pandas_names(mean), "covariance": pandas_names(covariance)},
        }
        self.__dict__.update(fields)

    def check_names(self, coefficients: Array | None) -> None:
        """Refuse a pandas mean or covariance that names these coefficients in another order."""
        for part, names in self._names.items():
            check_order(names, f"The prior's {part}", coefficients)

    @property
    def is_diagonal(self) -> bool:
        """Whether the coefficients are independent under the prior."""
        covariance = self.covariance
        return covariance is None or covariance.ndim < 2 or np.count_nonzero(covariance) == len(covariance)

    def marginals(self, count: int) -> Floats | None:
        """A row of means and a row of variances for `count` coefficients, or None for a prior on σ alone."""
        if self.mean is None or self.covariance is None:
            return None
        for name, array in (("mean", self.mean), ("covariance", self.covariance)):
            if array.ndim and len(array) != count:
                raise ValueError(
                    f"The prior's {name} is for {len(array)} coefficients, but the model has {count}. "
                    "Give one entry for each column of X, or for each group."
                )
        variance = np.diag(self.covariance) if self.covariance.ndim == 2 else self.covariance
        marginals = np.empty((2, count))
        marginals[0], marginals[1] = self.mean, variance
        return marginals

    def rows(self, count: int) -> Floats | None:
        """The prior as `count` exact rows (X, y) of unit variance, with X upper triangular."""
        marginals = self.marginals(count)
        if marginals is None or self.covariance is None:
            return None
        mean, variance = marginals
        if self.is_diagonal:
            design = np.diag(variance**-0.5)
        else:
            design = np.triu(np.linalg.inv(np.linalg.cholesky(self.covariance[::-1, ::-1])[::-1, ::-1]))
        with np.errstate(under="ignore"):
            return np.column_stack([design, design @ mean])


def _within(array: Floats, low: float, high: float) -> bool:
    return all(low <= number <= high for number in array.ravel().tolist())


def _checked_mean(mean: Any) -> Floats:
    array = np.array(as_numbers(mean, "The prior's mean"), dtype=np.float64)
    if array.ndim > 1 or not _within(array, -LIMIT, LIMIT):
        raise ValueError(f"The prior's mean must be a number or a list of numbers, each within ±{LIMIT:g}.")
    return read_only(array)


def _checked_covariance(covariance: Any) -> Floats:
    array = np.array(as_numbers(covariance, "The prior's covariance"), dtype=np.float64)
    if array.ndim > 2 or (array.ndim == 2 and array.shape[0] != array.shape[1]):
        raise ValueError(
            f"The prior's covariance has shape {array.shape}. Give a number, a list or a square matrix."
        )
    variance = np.diag(array) if array.ndim == 2 else array
    if not _within(variance, LIMIT**-2, LIMIT**2):
        raise ValueError(
            f"The prior's variances must be positive, from {LIMIT**-2:g} to {LIMIT**2:g}. "
            "For a flat prior, leave it out."
        )
    if array.ndim == 2 and not _is_positive_definite(array, np.sqrt(variance)):
        raise ValueError("The prior's covariance is not symmetric positive definite. Check its correlations.")
    return read_only(array)


@np.errstate(all="ignore")
def _is_positive_definite(matrix: Floats, deviation: Floats) -> bool:
    scale = np.outer(deviation, deviation)
    if not np.all(np.abs(matrix) <= 2 * scale) or not np.all(np.abs(matrix - matrix.T) <= 1e-10 * scale):
        return False
    return bool(np.all(np.linalg.eigvalsh(matrix / scale) > 1e-14))
