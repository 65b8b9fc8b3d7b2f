"""Brute-force integration of y = Fu + d·e over a box, for independent standard normals u and e.

Given u the units are independent, so the integral runs over u. The arithmetic is float64, but
everything is measured from a centre near the mode, held in mpmath, so far bounds cost no accuracy.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr

from oracle.linear import floats, precise

ROOT_TWO_PI = math.sqrt(2 * math.pi)
TAIL_NODES, TAIL_WEIGHTS = np.polynomial.legendre.leggauss(32)
PANEL_NODES, PANEL_WEIGHTS = np.polynomial.legendre.leggauss(24)
TOP_COEFFICIENTS = np.polynomial.legendre.legvander(PANEL_NODES, 23)[:, -2:] * PANEL_WEIGHTS[:, None] * 23
NEGLIGIBLE = 60  # in log density
MAX_PANELS, MAX_GRID = 3000, 400_000


class OutOfReachError(Exception):
    """The integral has too many dimensions, or too sharp an integrand, for a tensor grid."""


def standard_interval(a, b, width):
    """log P + c²/2, mean − c and variance of a standard normal on (a, b); c is the point nearest 0."""
    mirrored = -a > b
    a, b = np.where(mirrored, -b, a), np.where(mirrored, -a, b)
    log_mass, excess, variance = np.empty((3, *a.shape))

    bulk = (a < 3) & (width > 0.5)
    low, high = np.maximum(a[bulk], -40), np.minimum(b[bulk], 40)
    mass = ndtr(-low) - ndtr(-high)
    at_low, at_high = (np.exp(-(x**2) / 2) / (ROOT_TWO_PI * mass) for x in (low, high))
    nearest, mean = np.maximum(low, 0), at_low - at_high
    log_mass[bulk] = np.log(mass) + nearest**2 / 2
    excess[bulk] = mean - nearest
    variance[bulk] = 1 + low * at_low - high * at_high - mean**2

    low = a[~bulk][:, None]
    nearest = np.maximum(low, 0)
    reach = np.minimum(width[~bulk][:, None], 80 / (np.hypot(low, 9) + low))
    x = (low - nearest) + reach * (TAIL_NODES + 1) / 2
    density = np.exp(-x * (nearest + x / 2)) * TAIL_WEIGHTS
    mass = density.sum(1)
    mean = (density * x).sum(1) / mass
    log_mass[~bulk] = np.log(mass * reach[:, 0] / (2 * ROOT_TWO_PI))
    excess[~bulk] = mean
    variance[~bulk] = (density * (x - mean[:, None]) ** 2).sum(1) / mass
    return log_mass, np.where(mirrored, -excess, excess), variance


@dataclass
class Box:
    """lower < loading·u + deviation·e < upper. A unit's deviation is drawn from its row, by `chance`."""

    loading: np.ndarray
    deviation: np.ndarray
    chance: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


class Integrand:
    """The box seen from u = centre, as a function of the step v away from it."""

    def __init__(self, box, centre):
        self.box, self.centre = box, centre
        self.origin, self.loading = floats(centre), floats(box.loading)
        location = box.loading @ centre
        self.lower, self.upper = floats(box.lower - location), floats(box.upper - location)
        self.width = floats(box.upper - box.lower)
        self.gap = np.clip(0, self.lower, self.upper)
        self.anchor = np.minimum(np.maximum(location, box.lower), box.upper)
        self.widest = box.deviation.max(1, keepdims=True, initial=0)
        self.log_offset = -((self.gap / self.widest[:, 0]) ** 2).sum() / 2 - self.origin @ self.origin / 2
        # Far bounds pull against the normal density. Their slopes cancel here, before they are rounded.
        self.far = (abs(self.gap) > 1e3 * self.widest[:, 0])[:, None]
        pulls = (self.anchor - location) * (self.far / self.widest**2)[:, 0]
        self.slope = floats(pulls @ box.loading - centre)

    def __call__(self, v):
        """At each row of v: log density − log_offset and its rounding error, then three moments per unit.

        They are the mean of y − anchor, the variance of y, and E[e²].
        """
        deviation = self.box.deviation
        lower, upper, gap = self.lower[:, None], self.upper[:, None], self.gap[:, None]
        location = (v @ self.loading.T)[..., None]
        a, b = (lower - location) / deviation, (upper - location) / deviation
        width = np.broadcast_to(self.width[:, None] / deviation, a.shape)
        log_mass, excess, variance = standard_interval(a, b, width)
        moved = np.clip(location, lower, upper) - gap
        change = moved - location
        fall = (change**2 + 2 * gap * np.where(self.far, moved, change)) / (2 * self.widest**2)
        distance = np.clip(location, lower, upper) - location
        log_mass += np.log(self.box.chance) - fall - distance**2 / 2 * (deviation**-2 - self.widest**-2)

        largest = log_mass.max(2, keepdims=True)
        share = np.exp(log_mass - largest)
        total = share.sum(2, keepdims=True)
        share /= total
        factor_fall = ((v / 2 - self.slope) * v).sum(1)
        log_density = (largest + np.log(total)).sum((1, 2)) - factor_fall
        rounding = 1e-15 * ((share * abs(fall)).sum((1, 2)) + abs(factor_fall))
        beyond = (share * deviation * excess).sum(2, keepdims=True)
        spread = (share * (deviation**2 * variance + (deviation * excess - beyond) ** 2)).sum(2)
        square = (share * ((np.clip(0, a, b) + excess) ** 2 + variance)).sum(2)
        return log_density, rounding, (moved + beyond)[..., 0], spread, square


class Truncated:
    """The distribution of (u, y) inside a box. A linear form is a pair: its weights on u and on y."""

    def __init__(self, box):
        factors = box.loading.shape[1]
        rule = (point_rule, line_rule, grid_rule)[min(factors, 2)]
        self.integrand, self.nodes, weights = rule(box)
        log_density, _, self.means, self.variances, squares = self.integrand(self.nodes)
        mass = weights * np.exp(log_density - log_density.max())
        self.mass = mass / mass.sum()
        self.log_probability = (
            self.integrand.log_offset + log_density.max() + math.log(mass.sum() / ROOT_TWO_PI**factors)
        )
        self.dimensions = sum(box.loading.shape)
        self.squared_length = self.mass @ (
            ((self.integrand.origin + self.nodes) ** 2).sum(1) + squares.sum(1)
        )

    def _at_nodes(self, form):
        return self.nodes @ floats(form[0]) + self.means @ floats(form[1])

    def mean(self, form):
        at_centre = form[0] @ self.integrand.centre + form[1] @ self.integrand.anchor
        return at_centre + float(self.mass @ self._at_nodes(form))

    def covariance(self, first, second):
        one, other = (x - self.mass @ x for x in (self._at_nodes(first), self._at_nodes(second)))
        return float(self.mass @ (one * other + self.variances @ floats(first[1] * second[1])))


def point_rule(box):
    return Integrand(box, precise([])), np.zeros((1, 0)), np.ones(1)


def line_rule(box):
    """Adaptive panels over one factor, redone from the mode if that lies far from the centre."""
    centre = precise([0])
    for _ in range(10):
        integrand = Integrand(box, centre)
        nodes, weights, log_density = refine(integrand, first_cuts(integrand))
        peak = log_density.argmax()
        breadth = weights @ np.exp(log_density - log_density[peak])
        if abs(nodes[peak]) < 30 * breadth and log_density[peak] < 100:
            return integrand, nodes[:, None], weights
        centre = centre + float(nodes[peak])
    raise ArithmeticError("the mode was not found")


def first_cuts(integrand):
    """Panel ends that span all the mass and fence in every step of the integrand."""
    slope, origin = integrand.loading[:, 0], integrand.origin[0]
    edges = np.stack([integrand.lower, integrand.upper], 1) / slope[:, None]
    log_at_centre = integrand(np.zeros((1, 1)))[0][0] + integrand.log_offset
    # No mode lies beyond every violated bound, or where the normal density alone is below that at the centre.
    pulls = np.clip(-origin, edges.min(1), edges.max(1))
    narrow = np.isfinite(edges).all(1)
    pulls = np.concatenate([pulls, edges[narrow].ravel(), [-origin, 0]])
    radius = 1.001 * math.sqrt(2 * (NEGLIGIBLE + abs(log_at_centre)))
    margin = 12 + len(slope)
    start, stop = max(pulls.min() - margin, -origin - radius), min(pulls.max() + margin, radius - origin)

    widths = integrand.box.deviation / abs(slope[:, None])
    fences = edges[:, None, :, None] + widths[:, :, None, None] * np.array([-9, -3, 3, 9])
    cuts = np.concatenate([fences[widths < 0.7].ravel(), [start, -6, -2, 2, 6, stop]])
    return np.unique(np.clip(cuts, start, stop))


def refine(integrand, cuts):
    """Split panels until the density on each is a polynomial to 1e-7, which Gauss's rule squares."""
    left, right = cuts[:-1, None], cuts[1:, None]
    finished, best = [], -math.inf
    while len(left):
        if len(left) > MAX_PANELS:
            raise ArithmeticError("the panels do not settle")
        half = (right - left) / 2
        nodes = left + half * (PANEL_NODES + 1)
        log_density, rounding = (x.reshape(nodes.shape) for x in integrand(nodes.reshape(-1, 1))[:2])
        top, bottom = log_density.max(1), log_density.min(1)
        best = max(best, top.max())
        # A peak between two nodes rises above them by less than a tenth of the panel's range.
        matters = top + (top - bottom) / 10 >= best - NEGLIGIBLE
        roughness = abs(np.exp(log_density - top[:, None]) @ TOP_COEFFICIENTS).max(1)
        noise = 30 * rounding.max(1)
        done = (roughness < 1e-7 + noise) & (top - bottom < NEGLIGIBLE + noise)
        done |= (half < 1e-7 * abs(left))[:, 0]
        finished.append(
            np.stack([nodes, half * PANEL_WEIGHTS, log_density])[:, matters & done].reshape(3, -1)
        )
        left, right = left[matters & ~done], right[matters & ~done]
        cuts = np.hstack([left + (right - left) * np.arange(3) / 3, right])
        left, right = cuts[:, :-1].reshape(-1, 1), cuts[:, 1:].reshape(-1, 1)
    return np.hstack(finished)


def grid_rule(box):
    """The trapezium rule about the mode, good to about 1e-8, for two or three factors.

    The curvature of the log density lies between I and I + Σ ff′/d², which sets the reach and the spacing.
    """
    factors, radius = box.loading.shape[1], 6.8
    _, sharpness, axes = np.linalg.svd(floats(box.loading) / box.deviation, full_matrices=False)
    spacing = 1 / np.hypot(1, sharpness)
    if factors > 3 or np.prod(2 * radius / spacing) > MAX_GRID:
        raise OutOfReachError
    from_zero = Integrand(box, precise(np.zeros(factors)))
    mode = minimize(lambda v: -from_zero(v[None])[0][0], np.zeros(factors), options={"gtol": 0.02}).x
    ticks = [step * np.arange(-int(radius / step), int(radius / step) + 1) for step in spacing]
    grid = np.stack(np.meshgrid(*ticks), -1).reshape(-1, factors)
    grid = grid[(grid**2).sum(1) < radius**2]
    return Integrand(box, precise(mode)), grid @ axes, np.full(len(grid), spacing.prod())
