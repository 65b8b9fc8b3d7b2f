"""The nine headline comparisons, and additive dispersion beside metafor."""

import gc
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import inputs
import model_peers
import numpy as np
import peers
from harness import Case, RPeer

import condbias as cb
from condbias import special

POINTS = 10**6


def special_cases(rng):
    h, k = rng.uniform(-3, 3, (2, POINTS))
    rho = rng.uniform(-0.92, 0.92, POINTS)
    rivals = {
        "Owen's T on SciPy": lambda: peers.orthant(h, k, rho),
        "R pbivnorm": RPeer("pbivnorm", {"h": h, "k": k, "rho": rho}, POINTS),
    }
    yield Case("1. `orthant`, a point", lambda: special.orthant(h, k, rho), rivals, POINTS, 5, 1e-13)
    rivals = {"NumPy on `erfcx`": lambda: peers.half_line_moments(h)}
    yield Case(
        "2. `truncated_moments`, a half-line", lambda: special.truncated_moments(h, np.inf), rivals, POINTS, 4
    )
    # The closed form loses all its digits in small orthants, so those are left out of the comparison.
    likely = np.flatnonzero(special.orthant(h, k, rho) > 1e-5)[:10000]
    yield Case(
        "3. `bivariate_moments`, an orthant",
        lambda: tuple(moment[likely] for moment in special.bivariate_moments(h, np.inf, k, np.inf, rho)),
        {"NumPy on Owen's T": lambda: tuple(moment[likely] for moment in quiet_moments(h, k, rho))},
        POINTS,
        3,
    )


def quiet_moments(h, k, rho):
    with np.errstate(all="ignore"):
        return peers.orthant_moments(h, k, rho)


def batch_cases(rng):
    """Rows 4 to 6, each as a function of the number of workers and its case."""
    for shared, errors in ((True, "shared errors"), (False, "own errors")):
        value, error = inputs.exact_results(rng, (10**5, 57), shared)

        def plain(workers=1, value=value, error=error):
            influence = cb.consensus(value, error, workers=workers).influence()
            return influence.bias, influence.std_error

        rivals = {"NumPy": lambda value=value, error=error: peers.mean_deletions(value, error)}
        yield Case(f"4. 57 exact results, {errors}, a fit", plain, rivals, len(value), 4)

    value, error, lower = inputs.like_the_paper(rng, 2 * 10**4)

    def biases(method, group):
        options = {"lower": lower, "group": group, "method": method}
        return lambda workers=1: cb.consensus(value, error, workers=workers, **options).influence().bias

    rivals = {"NumPy": lambda: peers.pairwise_biases(value, error, lower, inputs.PAPER_GROUPS)}
    yield Case(
        "5. pairwise, 5 of 57 bounded, a fit", biases("pairwise", inputs.PAPER_GROUPS), rivals, len(value), 8
    )
    for name, group in (("three groups", inputs.PAPER_GROUPS), ("one group", None)):
        # A shift changes no bias, and far from zero survreg now and then fails to converge.
        centre = np.nanmean(value[0])
        arrays = {
            "value": value[0] - centre,
            "error": error,
            "lower": lower[0] - centre,
            "group": 0 * error if group is None else group,
        }
        rivals = {"R `survreg`, refitted": RPeer("survreg", arrays, agrees=same_story)}
        yield Case(f"6. joint, {name}, a fit", biases("joint", group), rivals, len(value), 1000)


def same_story(ours, theirs):
    """survreg maximises the full likelihood, so its biases are near ours but not equal."""
    return np.abs(ours[0] - theirs).max() < 0.15 * np.abs(theirs).max()


def memory_cases(rng):
    """Row 4 must copy its input and write two arrays, whatever it computes."""
    value, error = inputs.exact_results(rng, (10**5, 57))
    copies = np.zeros((3, *value.shape))

    def ours():
        influence = cb.consensus(value, error).influence()
        return influence.bias, influence.std_error

    def traffic(start=0, stop=None):
        for copy, source in zip(copies, (value, copies[0], copies[0]), strict=True):
            np.negative(source[start:stop], out=copy[start:stop])

    def shared_traffic(pool):
        half = pool.submit(traffic, len(value) // 2)
        traffic(0, len(value) // 2)
        half.result()

    rivals = {"NumPy": lambda: peers.mean_deletions(value, error)}
    yield Case("4. shared errors, on fresh memory", ours, rivals, len(value), prepare=gc.collect)
    yield Case("4. shared errors, beside its floor", ours, {"three bare passes": traffic}, len(value), 0)
    with ThreadPoolExecutor(1) as pool:
        both = partial(shared_traffic, pool)
        yield Case("9. two threads on those passes", both, {"one thread": traffic}, len(value), 0)


def single_cases(rng):
    y, X, variance = inputs.regression(rng, 101_000, 10, unobserved=1000)
    exact = ~np.isnan(y)
    arrays = {"y": y[exact], "X": X[exact], "variance": variance[exact], "total": X[~exact].sum(axis=0)}

    def with_own_value(ours, theirs):
        """R gives the change in the coefficients, to which a deleted unit's own miss is added."""
        own = cb.predict(y, X, variance=variance, target=exact).influence().bias
        return np.allclose((ours - own)[exact], theirs, rtol=0, atol=1e-8)

    rivals = {
        "NumPy by QR": lambda: model_peers.regression_biases(y, X, variance),
        "R `lm.influence`": RPeer("lm_influence", arrays, agrees=with_own_value),
    }
    yield Case(
        "7. `predict`, n = 10⁵, p = 10",
        lambda: cb.predict(y, X, variance=variance).influence().bias,
        rivals,
        1,
        6,
    )

    value, error = inputs.exact_results(rng, 57, scatter=2)
    rivals = {
        "R `lm.influence`": RPeer(
            "lm_influence", {"y": value, "X": 0 * value + 1, "variance": error**2, "total": [1]}
        )
    }
    yield Case(
        "8. one call on 57 results", lambda: cb.consensus(value, error).influence().bias, rivals, 1, 10
    )
    arrays = {"value": value, "error": error}
    rivals = {"R metafor `leave1out`": RPeer("metafor_fixed", arrays)}
    yield Case("the same, each `estimate`", lambda: cb.consensus(value, error).influence().estimate, rivals)
    yield Case(
        "the same, Mandel–Paule",
        lambda: cb.consensus(value, error, dispersion="additive").influence().estimate,
        {"R metafor `leave1out`": RPeer("metafor_mandel_paule", arrays)},
        target=1000,
    )


def cases(rng):
    yield from special_cases(rng)
    yield from batch_cases(rng)
    yield from memory_cases(rng)
    yield from single_cases(rng)
    for case in batch_cases(rng):
        name = f"9. two workers on {case.name.removesuffix(', a fit')}"
        yield Case(name, lambda case=case: case.ours(2), {"one worker": case.ours}, case.per, 1.8, 0)
