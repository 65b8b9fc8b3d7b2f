"""Half-widths of intervals."""

import numpy as np

from condbias._inputs import as_numbers, quote
from condbias._types import Floats


def quantile(level: float, dof: Floats) -> Floats:
    """Student's t that leaves `level` between ±t; normal where `dof` is infinite, and NaN where it is 0."""
    from scipy.special import stdtrit

    if as_numbers(level, "level").ndim or not 0 < level < 1:
        raise ValueError(f"level is {quote(level)}. It must be between 0 and 1, such as 0.95.")
    # A batch has few distinct values, and each quantile costs more than a fit.
    distinct = np.unique(dof)
    return -stdtrit(distinct, (1 - level) / 2)[np.searchsorted(distinct, dof)]  # type: ignore[no-any-return]


def consensus_half_width(
    level: float, scatter: Floats, dof: Floats, information: Floats, quoted: bool
) -> Floats:
    """Widened for the observed scatter, but never narrower than the quoted errors allow."""
    reach = quantile(level, dof) * np.sqrt(scatter)
    if quoted:
        normal = quantile(level, np.array([np.inf]))
        reach = np.where(dof == 0, normal, np.maximum(reach, normal))
    return reach / np.sqrt(information)
