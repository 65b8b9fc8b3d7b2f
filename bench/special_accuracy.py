"""Measure the worst errors of `condbias.special` against the mpmath oracle, on seeded random points.

Usage: python bench/special_accuracy.py [POINTS_PER_FAMILY]
"""

import sys
from pathlib import Path

import mpmath as mp
import numpy as np

from condbias import special

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from oracle import normal


def signs(rng, size):
    return rng.choice([-1.0, 1.0], size)


def orthant_families(rng, size):
    """Lower limits and correlations."""

    def near_one(most_nines):
        return signs(rng, size) * (1 - 10 ** rng.uniform(-most_nines, -1, size))

    def any_rho():
        return np.where(rng.random(size) < 0.7, rng.uniform(-1, 1, size), near_one(3))

    yield "bulk", *rng.uniform(-4, 4, (2, size)), rng.uniform(-0.95, 0.95, size)
    yield "tails", *rng.uniform(-15, 38, (2, size)), any_rho()
    yield "rho near ±1", *rng.uniform(-5, 5, (2, size)), near_one(15.5)
    # The limits are within a few conditional deviations of each other, where both of them matter.
    for name, h, rho in (
        ("ridge", rng.uniform(-10, 10, size), near_one(15.5)),
        ("far ridge", 10 ** rng.uniform(1, 10, size), any_rho()),
    ):
        yield name, h, rho * h + rng.normal(0, 3, size) * np.sqrt(1 - rho**2), rho
    yield "to 1e10", *(signs(rng, (2, size)) * 10 ** rng.uniform(-2, 10, (2, size))), any_rho()


def upper_limits(rng, lower):
    """A third are open, a third of ordinary width, and a third narrow."""
    size = len(lower)
    widths = [np.full(size, np.inf), rng.uniform(0, 4, size), 10 ** rng.uniform(-12, 0, size)]
    return np.maximum(lower + np.choose(rng.integers(3, size=size), widths), np.nextafter(lower, np.inf))


def mean_error(found, true, variance):
    """In truncated deviations, beyond two roundings of the mean."""
    return max(abs(found - true) - abs(true) * 2**-51, 0) / mp.sqrt(variance)


def moment_error(limits, truth):
    mean1, mean2, var1, var2, cov = map(float, special.bivariate_moments(*limits))
    return max(
        mean_error(mean1, truth[1], truth[3]),
        mean_error(mean2, truth[2], truth[4]),
        abs(var1 / truth[3] - 1),
        abs(var2 / truth[4] - 1),
        abs(cov - truth[5]) / mp.sqrt(truth[3] * truth[4]),
    )


def errors(h, upper1, k, upper2, rho):
    limits = h, np.inf, k, np.inf, rho
    truth = normal.rectangle(*limits)
    exact = mp.exp(truth[0])
    missed = abs(float(special.orthant(h, k, rho)) - exact)
    _, mean, variance = normal.interval(h, upper1)
    found = [float(value) for value in special.truncated_moments(h, upper1)]
    return {
        "orthant": missed,
        "relative": missed / exact if exact > 1e-300 else 0,
        "log": abs(float(special.log_orthant(h, k, rho)) - truth[0]) / (1 + abs(truth[0]) / 1000),
        "univariate": max(mean_error(found[0], mean, variance), abs(found[1] / variance - 1)),
        "one-sided": moment_error(limits, truth),
        "two-sided": moment_error((h, upper1, k, upper2, rho), normal.rectangle(h, upper1, k, upper2, rho)),
    }


def main(size):
    mp.mp.dps = 30
    rng = np.random.default_rng(0)
    for number, (name, h, k, rho) in enumerate(orthant_families(rng, size)):
        points = np.column_stack([h, upper_limits(rng, h), k, upper_limits(rng, k), rho]).tolist()
        rows = [errors(*point) for point in points]
        if number == 0:
            print(" " * 12, *(f"{column:>10}" for column in rows[0]))
        worst = (np.max([float(row[column]) for row in rows]) for column in rows[0])
        print(f"{name:12}", *(f"{error:10.0e}" for error in worst), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
