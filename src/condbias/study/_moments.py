"""The mean and spread of one metric, in a form that merges without losing digits."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from condbias._types import Floats

# Below this, some of the squares in a sum may have underflowed.
_SMALLEST_SAFE_VARIANCE = 1e-280


class Moments(NamedTuple):
    """The mean is origin + offset, so that a small update to a large mean is not rounded away."""

    used: int
    failed: int
    origin: float
    offset: float
    deviation: float  # The root mean square about the mean.

    @property
    def mean(self) -> float:
        return self.origin + self.offset if self.used else math.nan

    @property
    def mc_error(self) -> float:
        return self.deviation / math.sqrt(self.used - 1) if self.used > 1 else math.nan

    def merge(self, other: Moments) -> Moments:
        """Pool two sets of replicates (Chan, Golub and LeVeque's update)."""
        used, failed = self.used + other.used, self.failed + other.failed
        if not (self.used and other.used):
            return (self if self.used else other)._replace(failed=failed)
        mine, theirs = self.used / used, other.used / used
        step = (other.origin - self.origin) + (other.offset - self.offset)
        deviation = math.hypot(
            math.sqrt(mine) * self.deviation,
            math.sqrt(theirs) * other.deviation,
            math.sqrt(mine * theirs) * step,
        )
        return Moments(used, failed, self.origin, self.offset + theirs * step, deviation)


Metrics = dict[str, Moments]


def summarise(name: str, values: Floats) -> Moments:
    """The moments of the values that are not NaN. The caller silences floating-point warnings."""
    size = len(values)
    total = float(np.add.reduce(values))
    if math.isnan(total):
        values = values[~np.isnan(values)]
        total = float(np.add.reduce(values))
    used = len(values)
    if not used:
        return Moments(0, size, 0.0, 0.0, 0.0)
    origin, offset, variance = _centred(values, total)
    scale = 1.0
    if not _SMALLEST_SAFE_VARIANCE < variance < math.inf:
        largest = max(float(values.max()), -float(values.min()))
        if math.isinf(largest):
            raise ValueError(f"{name!r} holds an infinity. Return NaN for a replicate that failed.")
        scale = math.ldexp(0.5, math.frexp(largest)[1])
        values = values / scale
        origin, offset, variance = _centred(values, float(np.add.reduce(values)))
    return Moments(used, size - used, origin * scale, offset * scale, math.sqrt(max(variance, 0)) * scale)


def _centred(values: Floats, total: float) -> tuple[float, float, float]:
    origin = total / len(values)
    work = values - origin
    offset = float(np.add.reduce(work)) / len(values)
    # Not a dot product: BLAS rounds differently with each number of threads.
    work *= work
    return origin, offset, float(np.add.reduce(work)) / len(values) - offset * offset
