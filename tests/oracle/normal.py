"""Truncated standard normals from their definitions, in mpmath.

The bivariate case integrates over X the conditional moments of Y, so it shares no algebra with the kernels.
"""

import math
from functools import cache
from itertools import pairwise

import mpmath as mp


def _digits(*intervals, spread=1.0):
    """Enough working precision for the cancellation in raw moments."""
    size = max([1.0] + [abs(limit) for pair in intervals for limit in pair if math.isfinite(limit)])
    width = min([1.0] + [upper - lower for lower, upper in intervals])
    return int(25 + 6 * math.log10(size / spread) - 3 * math.log10(width))


def _raw_moments(lower, upper):
    """The integrals of 1, z and z² against the density."""
    mass = mp.ncdf(-lower) - mp.ncdf(-upper) if lower > 0 else mp.ncdf(upper) - mp.ncdf(lower)
    first, second = 0, mass
    for limit, sign in (lower, 1), (upper, -1):
        if mp.isfinite(limit):
            height = sign * mp.npdf(limit)
            first += height
            second += limit * height
    return mass, first, second


def interval(lower, upper):
    """Log probability, mean and variance given lower < X < upper."""
    with mp.workdps(_digits((lower, upper))):
        mass, first, second = _raw_moments(mp.mpf(lower), mp.mpf(upper))
        return mp.log(mass), first / mass, second / mass - (first / mass) ** 2


@cache
def _legendre():
    with mp.workdps(40):
        return list(zip(*mp.gauss_quadrature(32, "legendre"), strict=True))


def _clip(value, lower, upper):
    return min(max(value, lower), upper)


def _panel_edges(lower1, upper1, lower2, upper2, rho, spread):
    """Cuts the range of X that matters into pieces on which the integrand is smooth."""

    def distance(x):
        return x * x + ((_clip(rho * x, lower2, upper2) - rho * x) / spread) ** 2

    candidates = [0] + [rho * limit for limit in (lower2, upper2) if mp.isfinite(limit)]
    peak = min((_clip(mp.mpf(x), lower1, upper1) for x in candidates), key=distance)
    negligible = distance(peak) + 100

    def end(direction):
        near, far = -200.0, 4.0
        for _ in range(12):
            middle = (near + far) / 2
            near, far = (
                (middle, far) if distance(peak + direction * 2**middle) < negligible else (near, middle)
            )
        return _clip(peak + direction * 2**far, lower1, upper1)

    first, last = end(-1), end(1)
    steps = (
        [(limit + z * spread) / rho for limit in (lower2, upper2) for z in (-9, 0, 9)]
        if abs(rho) > 0.5
        else []
    )
    return sorted({first, peak, last} | {x for x in steps if first < x < last})


def rectangle(lower1, upper1, lower2, upper2, rho):
    """Log probability, mean1, mean2, var1, var2 and cov, for |rho| < 1."""
    with mp.workdps(_digits((lower1, upper1), (lower2, upper2), spread=math.sqrt(1 - abs(rho)))):
        lower1, upper1, lower2, upper2, rho = map(mp.mpf, (lower1, upper1, lower2, upper2, rho))
        spread = mp.sqrt(1 - rho * rho)
        terms = []
        for start, stop in pairwise(_panel_edges(lower1, upper1, lower2, upper2, rho, spread)):
            for node, weight in _legendre():
                x = start + (stop - start) * (1 + node) / 2
                centre = rho * x
                one, z, zz = _raw_moments((lower2 - centre) / spread, (upper2 - centre) / spread)
                y = centre * one + spread * z
                yy = centre * centre * one + 2 * centre * spread * z + spread * spread * zz
                scale = weight * (stop - start) / 2 * mp.npdf(x)
                terms.append([scale * term for term in (one, x * one, y, x * x * one, yy, x * y)])
        mass, *sums = map(mp.fsum, zip(*terms, strict=True))
        x, y, xx, yy, xy = (total / mass for total in sums)
        return mp.log(mass), x, y, xx - x * x, yy - y * y, xy - x * y
