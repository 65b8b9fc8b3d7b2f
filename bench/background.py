"""Simulate the bias of a consensus near background, on the age scale and on the F14C scale.

Usage: python bench/background.py [REPLICATES]

Each laboratory measures F14C with the same normal error, and reports an age with its error in years or,
within two errors of zero, the minimum age at which it would have detected the sample.
"""

import sys

import numpy as np

import condbias as cb
from condbias import radiocarbon, study

RESULTS = 57
FRACTION_ERROR = 0.0007
AGES = [30_000, 40_000, 45_000, 50_000]


def trial(rng, size, truth):
    life, limit = radiocarbon.LIBBY_MEAN_LIFE, 2 * FRACTION_ERROR
    measured = rng.normal(np.exp(-truth / life), FRACTION_ERROR, (size, RESULTS))
    reported = np.maximum(measured, limit)
    years, error, detected = -life * np.log(reported), life * FRACTION_ERROR / reported, measured > limit
    age, lower = np.where(detected, years, np.nan), np.where(detected, np.nan, years)
    metrics = {"censored": 1 - detected.mean(axis=1)}
    for scale, consensus in ("age", cb.consensus), ("F14C", radiocarbon.consensus):
        fit = consensus(age, error, lower=lower)
        low, high = fit.conf_int()
        metrics[f"bias, {scale} scale"] = fit.estimate - truth
        metrics[f"coverage, {scale} scale"] = np.where(
            fit.status == 0, (low <= truth) & (truth <= high), np.nan
        )
    return metrics


if __name__ == "__main__":
    print(study.run(trial, {"truth": AGES}, int(sys.argv[1]) if len(sys.argv) > 1 else 20_000, rng=1))
