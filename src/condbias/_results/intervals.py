"""Half-widths of intervals."""

import numpy as np

from condbias._inputs import fraction
from condbias._types import Floats


def quantile(level: float, dof: Floats) -> Floats:
    """Student's t that leaves `level` between ±t; normal where `dof` is infinite, and NaN where it is 0."""
    from scipy.special import stdtrit

    tail = (1 - fraction(level, "level")) / 2
    # A batch has few distinct values, and each quantile costs more than a fit.
    distinct = np.unique(dof)
    quantiles: Floats = -stdtrit(distinct, tail)
    return quantiles[np.searchsorted(distinct, dof)]


def consensus_half_width(
    level: float, scatter: Floats, added: Floats, dof: Floats, information: Floats, quoted: bool
) -> Floats:
    """Widened for the observed scatter, but never narrower than the quoted errors allow.

    Student's t allows for an uncertain σ only if the estimate does not depend on σ. Under heavy censoring
    it does, by the `added` scatter.
    """
    normal = quantile(level, np.array([np.inf]))
    reach = np.maximum(quantile(level, dof) * np.sqrt(scatter), normal * np.sqrt(scatter + added))
    if quoted:
        reach = np.where(dof == 0, normal, np.maximum(reach, normal))
    return reach / np.sqrt(information)
