"""What ten times the input costs."""

import inputs
import numpy as np
from harness import best_times, duration, megabytes, peak_bytes

import condbias as cb

MOST_TIME, MOST_MEMORY = 13, 11


def plain(rng, size, **options):
    value, error = inputs.exact_results(rng, size)
    return lambda: cb.consensus(value, error, **options).influence().bias


def bounded(rng, shape, **options):
    value, error, bounds = inputs.censored(rng, shape, 0.1)
    return lambda: cb.consensus(value, error, **bounds, **options).influence().bias


def laboratories(rng, size):
    value, error, bounds = inputs.censored(rng, size, 0.1)
    return lambda: cb.consensus(value, error, **bounds).influence(by=np.arange(size) // 5).bias


def regression(rng, size):
    y, X, variance = inputs.regression(rng, size, 10, size // 10)
    return lambda: cb.predict(y, X, variance=variance).influence().bias


WORK = {
    "exact results": (10**6, plain),
    "replicates of 57 exact results": (10**5, lambda rng, size: plain(rng, (size, 57))),
    "results, additive": (10**4, lambda rng, size: plain(rng, size, dispersion="additive")),
    "results, joint, a tenth bounded": (10**4, bounded),
    "the same, in groups of 50": (10**4, lambda rng, size: bounded(rng, size, group=np.arange(size) // 50)),
    "the same, deleting laboratories of 5": (10**4, laboratories),
    "results, pairwise, a tenth bounded": (10**4, lambda rng, size: bounded(rng, size, method="pairwise")),
    "replicates of 57, joint": (10**3, lambda rng, size: bounded(rng, (size, 57))),
    "units of `predict`, p = 10": (10**5, regression),
}


def measure(rng, only):
    print("| Every deletion's bias | Time | Growth | Peak MB | Growth |\n|---|---|---|---|---|")
    passed = True
    for name, (size, make) in WORK.items():
        if only not in name:
            continue
        small, large = make(rng, size), make(rng, 10 * size)
        times, peaks = best_times([small, large]), [peak_bytes(small), peak_bytes(large)]
        slower, larger = times[1] / times[0], peaks[1] / peaks[0]
        verdict = " MISSED" * (slower > MOST_TIME or larger > MOST_MEMORY)
        print(
            f"| {size:,} → {10 * size:,} {name} | {' → '.join(map(duration, times))} "
            f"| {slower:.1f}×{verdict} "
            f"| {' → '.join(map(megabytes, peaks))} | {larger:.1f}× |",
            flush=True,
        )
        passed &= not verdict
    return passed
