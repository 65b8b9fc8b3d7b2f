"""A long random search for deletions that differ from a refit. It needs no oracle, so it is quick.

python tools/compare_with_refits.py [PROBLEMS] [SEED]
"""

import sys
import warnings

import numpy as np

import condbias as cb


def draw(rng):
    """A consensus weighted to gross outliers, extreme weights and far bounds."""
    n = int(rng.integers(3, rng.choice([8, 25, 80])))
    error = 10 ** rng.uniform(-1, 1, n) * 10.0 ** (
        rng.integers(-6, 7, n) * (rng.random(n) < rng.choice([0.04, 0.04, 1]))
    )
    value = rng.choice([0, 300]) + rng.choice([0.3, 1, 5]) * error * rng.normal(size=n)
    value[rng.integers(n)] += rng.choice([0, 0, 10, 1e4, 4e9])
    group = np.arange(n) % min(rng.choice([1, 1, 2, 4]), n - 1)
    kind = np.where(rng.random(n) < rng.choice([0, 0.1, 0.5]), rng.integers(1, 5, n), 0)
    kind[: group.max() + 2] = 0
    edge = value + error * rng.normal(size=n) * rng.choice([1, 1, 1, 30, 1000], n)
    width = np.maximum(error * 10 ** rng.uniform(-2, 1, n), 1e-9 * abs(edge))
    return {
        "value": np.where(kind == 0, value, np.nan),
        "error": np.where((kind > 0) & (rng.random() < 0.3), np.nan, error),
        "lower": np.where((kind == 1) | (kind == 3), edge, np.nan),
        "upper": np.where(kind == 2, edge, np.where(kind == 3, edge + width, np.nan)),
        "group": group,
        "method": rng.choice(["joint", "pairwise"]),
        "sigma": rng.choice([None, None, None, 2.0]),
    }


def worst_miss(data):
    """Over every deletion, in units of the tolerance: 1e-7 of the standard error, plus rounding."""
    n = len(data["value"])
    influence = cb.consensus(**data).influence()
    refits = cb.consensus(**data | {"value": np.tile(data["value"], (n, 1))}).without(np.eye(n, dtype=bool))
    # A downdate is kept while it loses no more than three digits.
    rounding = 1e3 * np.finfo(float).eps * np.fmax.reduce(np.abs(refits.completed), axis=1)
    misses = []
    for name in ("estimate", "std_error"):
        ours, theirs = getattr(influence, name), getattr(refits, name)
        miss = abs(ours - theirs) / (1e-7 * refits.std_error + rounding)
        misses.append(np.where(np.isnan(ours) == np.isnan(theirs), np.nan_to_num(miss), np.inf).max())
    return max(misses)


def main(problems=10_000, seed=0):
    warnings.simplefilter("error")
    misses = np.array([worst_miss(draw(np.random.default_rng([seed, case]))) for case in range(problems)])
    print(f"{problems:,} problems; the worst miss is {misses.max():.2g} of the tolerance")
    for case in np.flatnonzero(misses > 1)[:20]:
        print(f"case {case} misses by {misses[case]:.2g}")
    return int(misses.max() > 1)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
