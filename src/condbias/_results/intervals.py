"""Half-widths of intervals."""

from functools import lru_cache

import numpy as np

from condbias._inputs import fraction
from condbias._types import Floats


@lru_cache(maxsize=1024)
def _student(level: float, dof: float) -> float:
    from scipy.special import stdtrit

    return -float(stdtrit(dof, (1 - level) / 2))


def quantile(level: float, dof: Floats | float) -> Floats | float:
    """Student's t that leaves `level` between ±t; normal where `dof` is infinite, and NaN where it is 0."""
    level = fraction(level, "level")
    if not isinstance(dof, np.ndarray):
        return _student(level, dof)
    if dof.size == 1 or (dof.size and dof.min() == dof.max()):
        return _student(level, dof.item(0))
    # A batch has few distinct values, and each quantile costs more than a fit.
    distinct = np.unique(dof)
    return np.array([_student(level, each) for each in distinct.tolist()])[np.searchsorted(distinct, dof)]


def consensus_half_width(
    level: float, scatter: Floats, added: Floats, dof: Floats, information: Floats, quoted: bool
) -> Floats:
    """Widened for the observed scatter, but never narrower than the quoted errors allow.

    Student's t allows for an uncertain σ only if the estimate does not depend on σ. Under heavy censoring
    it does, by the `added` scatter.
    """
    normal = quantile(level, np.inf)
    reach = np.maximum(quantile(level, dof) * np.sqrt(scatter), normal * np.sqrt(scatter + added))
    if quoted:
        reach = np.where(dof == 0, normal, np.maximum(reach, normal))
    return reach / np.sqrt(information)
