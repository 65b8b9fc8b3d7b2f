"""The error of expectation propagation, against the exact integration of the tests' oracle."""

import sys
from pathlib import Path

import numpy as np

import condbias as cb

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from oracle import fits
from oracle.integration import OutOfReachError

PROBLEMS = 40


def simulate(rng, columns, units, share):
    """A regression censored at a common limit, with a fifth as many units again unobserved."""
    X = np.column_stack([np.ones(units + units // 5), rng.normal(size=(units + units // 5, columns - 1))])
    variance = rng.uniform(0.5, 2, len(X))
    y = X @ rng.normal(0, 0.7, columns) + np.sqrt(variance) * rng.normal(size=len(X))
    limit, sampled = np.quantile(y[:units], 1 - share), np.arange(len(X)) < units
    lower = np.where(sampled & (y > limit), limit, np.nan)
    return {"y": np.where(sampled & (y <= limit), y, np.nan), "X": X, "variance": variance, "lower": lower}


def main():
    rng = np.random.default_rng(0)
    print(
        "| p | Sampled | Bounded | Problems | Estimate, in √risk | √risk | σ |\n|---|---|---|---|---|---|---|"
    )
    for columns, units, share in [(2, 12, 0.3), (2, 12, 0.6), (2, 40, 0.5), (3, 15, 0.3), (3, 20, 0.6)]:
        errors = []
        for _ in range(PROBLEMS):
            data = simulate(rng, columns, units, share)
            try:
                exact = fits.predict(**data)
            except OutOfReachError:
                continue
            fit = cb.predict(**data)
            misses = (fit.estimate - exact.estimate) / exact.std_error, fit.std_error / exact.std_error - 1
            errors.append(np.abs([*misses, fit.sigma / exact.sigma - 1]))
        estimate, root, sigma = np.max(errors, axis=0)
        print(
            f"| {columns} | {units} | {share:.0%} | {len(errors)} "
            f"| {estimate:.4f} | {root:.1%} | {sigma:.2%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
