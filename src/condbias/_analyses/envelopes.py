"""The minimum deletion residual in clean data, and the rule that tells when a search has left that range.

With m of n units in the subset, the residual is close to the (m + 1)th of n absolute Student's t, scaled up
because the subset's σ comes from the central m/n of a normal (Riani, Atkinson and Cerioli 2009).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import betainc, betaincinv, chdtr, chdtri, stdtr, stdtrit

from condbias._types import Array, Flags, Floats, Positions

# With k units left outside, a step signals if its tail probability is below _LAST / k², or below _ANY.
_LAST = 0.01
_ANY = 1e-5
# A unit within this many standard deviations of the fit is never an outlier, however neatly the others agree.
NEAR = 2.0


class Stage(NamedTuple):
    """Points of searches, as arrays that broadcast."""

    size: Array
    units: Array
    coefficients: Array
    known_sigma: bool

    def dof(self) -> Floats:
        return np.where(self.known_sigma, np.inf, self.size - self.coefficients)

    def shrinkage(self) -> Floats:
        """The subset's σ as a fraction of the true one."""
        share = self.size / self.units
        return np.where(self.known_sigma, 1.0, np.sqrt(chdtr(3, chdtri(1, 1 - share)) / share))

    def quantile(self, probability: Array) -> Floats:
        """NaN at sizes that have no residual."""
        outside = np.where(self.size < self.coefficients, 0, self.units - self.size)
        beyond = betaincinv(np.where(outside > 0, outside, np.nan), self.size + 1, 1 - probability)
        residual: Floats = -stdtrit(self.dof(), beyond / 2) / self.shrinkage()
        return residual

    def signals(self, residual: Floats) -> Flags:
        outside = self.units - self.size
        tail = betainc(outside, self.size + 1, 2 * stdtr(self.dof(), -residual * self.shrinkage()))
        unlikely: Flags = tail < np.maximum(_LAST / outside**2, _ANY)
        return unlikely

    def at(self, index: Array) -> Stage:
        return Stage(self.size[index], self.units[index], self.coefficients[index], self.known_sigma)


def find_signals(stages: Stage, residual: Floats, distant: Flags) -> tuple[Positions, Positions]:
    """Each search's first size that signals, or 0, and the size at which it holds no outlier.

    Only the second half of a search is watched, and only the steps marked `distant`.
    Later units can hide an outlier or make a good unit look like one. So the second size is where the
    signal stands in the smallest sample that gives one, counting the units in order of entry.
    """
    size, units, coefficients = stages.size, stages.units[:, 0], stages.coefficients[:, 0]
    watched = (2 * size >= stages.units + stages.coefficients) & distant & (residual > NEAR)
    search, step = np.nonzero(watched)
    points = Stage(size[step], units[search], coefficients[search], stages.known_sigma)
    found = residual[watched]
    alarms = np.flatnonzero((found * points.shrinkage() > NEAR) & points.signals(found))
    search, points, found = search[alarms], points.at(alarms), found[alarms]

    quiet, loud = points.size, points.units
    while np.any(loud - quiet > 1):
        middle = (quiet + loud + 1) // 2
        signals = points._replace(units=middle).signals(found)
        quiet, loud = np.where(signals, quiet, middle), np.where(signals, middle, loud)

    signal, clean = np.zeros_like(units), units.copy()
    signalled, first = np.unique(search, return_index=True)
    signal[signalled] = points.size[first]
    clean[signalled] = points.size[np.lexsort((points.size, loud, search))[first]]
    return signal, clean
