"""Every other feature, small and large, beside a NumPy statement of it where one exists."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import inputs
import models
import numpy as np
import peers
from harness import Case

import condbias as cb
from condbias import special

POINTS = 200_000
SHAPES = {"57 results": (57,), "10⁴ × 57": (10**4, 57), "10⁶ results": (10**6,)}


def quietly(function, *arguments):
    """For timing a closed form where it is too inaccurate to compare."""
    with np.errstate(all="ignore"):
        function(*arguments)


def special_cases(rng):
    h, k = rng.uniform(-3, 3, (2, POINTS))
    rho = rng.uniform(-0.92, 0.92, POINTS)
    strong = rng.choice([-1, 1], POINTS) * rng.uniform(0.925, 0.999, POINTS)
    for name, points in {
        "tails": (h + 7, k + 7, rho),
        "abs(rho) > 0.925": (h, k, strong),
        "strided": (np.repeat(h, 3)[::3], k[::-1], rho),
    }.items():
        rivals = {"Owen's T": partial(quietly, peers.orthant, *points)}
        yield Case(f"`orthant`, {name}", partial(special.orthant, *points), rivals, POINTS)
    rivals = {"Owen's T": partial(quietly, peers.orthant, h, k, rho)}
    yield Case("`log_orthant`", partial(special.log_orthant, h, k, rho), rivals, POINTS)
    rivals = {"Owen's T": partial(quietly, peers.orthant_moments, h + 7, k + 7, rho)}
    yield Case(
        "`bivariate_moments`, tails",
        partial(special.bivariate_moments, h + 7, np.inf, k + 7, np.inf, rho),
        rivals,
        POINTS,
    )
    box = (h, h + rng.uniform(0.5, 3, POINTS), k, k + rng.uniform(0.5, 3, POINTS), rho)
    rivals = {"Owen's T": partial(quietly, peers.rectangle_moments, *box)}
    yield Case("`bivariate_moments`, rectangles", partial(special.bivariate_moments, *box), rivals, POINTS)
    rivals = {"NumPy": partial(peers.interval_moments, *box[:2])}
    yield Case("`truncated_moments`, intervals", partial(special.truncated_moments, *box[:2]), rivals, POINTS)


def plain_cases(rng, size, shape):
    value, error = inputs.exact_results(rng, shape, shared=False)
    count, fit = shape[-1], partial(cb.consensus, value, error)

    def case(name, ours, peer):
        return Case(f"{name}, {size}", ours, {"NumPy": peer} if peer else {})

    yield case("every deletion", lambda: fit().influence().bias, lambda: peers.mean_biases(value, error))
    yield case(
        "prior",
        lambda: fit(prior=cb.Prior(99, 4)).influence().bias,
        lambda: peers.mean_biases(np.insert(value, count, 99, -1), np.insert(error, count, 2, -1))[..., :-1],
    )
    if len(shape) == 1:
        labs = rng.integers(count // 3, size=count)
        yield case(
            "laboratories",
            lambda: fit().influence(by=labs).bias,
            lambda: peers.set_biases(value, error, labs),
        )

    def path():
        found = fit().deletion_path(10)
        return found.estimate[..., 1:], found.std_error[..., 1:]

    yield case("path of 10 steps", path, lambda: peers.deletion_path(value, error, 10))
    yield case(
        "worst 5", lambda: fit().most_influential(5).bias, lambda: peers.worst_set_bias(value, error, 5)
    )
    yield case(
        "additive fit", lambda: fit(dispersion="additive").estimate, lambda: peers.mandel_paule(value, error)
    )
    every = (
        (lambda: peers.mandel_paule(value[..., None, :], error[..., None, :], 1 - np.eye(57)))
        if count == 57
        else None
    )
    yield case("additive deletions", lambda: fit(dispersion="additive").influence().estimate, every)
    yield case(
        "ranking",
        lambda: fit().influence().ranking,
        lambda: (-abs(peers.mean_biases(value, error))).argsort(kind="stable"),
    )
    yield case(
        "studentized residuals",
        lambda: fit().influence().studentized_residual,
        lambda: peers.studentized_residuals(value, error),
    )
    yield case("scores", lambda: fit().scores().zeta, lambda: peers.zeta_scores(value, error))
    whole, kept = fit(), ~np.isin(np.arange(count), [1, 3])
    yield case(
        "`without`",
        lambda: whole.without([1, 3]).std_error,
        lambda: peers.consensus(value[..., kept], error[..., kept])[1],
    )
    age, years = 50 * value, 50 * error
    yield case(
        "radiocarbon deletions",
        lambda: cb.radiocarbon.consensus(age, years).influence().bias,
        lambda: peers.radiocarbon_biases(age, years),
    )


def shared_error_cases(rng):
    value, error = inputs.exact_results(rng, (10**4, 57))
    gapped, labs = np.where(rng.random(value.shape) < 0.1, np.nan, value), np.arange(57) // 3
    few, few_errors = inputs.exact_results(rng, (10**5, 6))
    for name, data, by, peer in (
        ("every deletion, shared errors, 10⁴ × 57", (value, error), None, peers.mean_biases),
        ("the same, a tenth missing", (gapped, error), None, peers.gapped_biases),
        ("the same, laboratories", (value, error), labs, partial(peers.shared_set_biases, sets=labs)),
        ("the same, 10⁵ × 6", (few, few_errors), None, peers.mean_biases),
    ):
        rivals = {"NumPy": partial(peer, *data)}
        yield Case(name, lambda data=data, by=by: cb.consensus(*data).influence(by).bias, rivals)


def search_cases(rng):
    for count in (57, 3000):
        value, error = inputs.exact_results(rng, count)
        fit = cb.consensus(value, error)
        rivals = {"NumPy": partial(peers.forward_estimate, value, error)}
        yield Case(
            f"forward search, {count} results", lambda fit=fit: fit.forward_search().estimate[-1], rivals
        )
        replicates = 9999 if count == 57 else 999
        rivals = {"NumPy": partial(quietly, peers.largest_measures, error, replicates, rng)}
        yield Case(
            f"`calibrate({replicates})`, {count} results", partial(fit.calibrate, replicates, rng=rng), rivals
        )
    value, error, lower = inputs.like_the_paper(rng, 9999)
    fit = cb.consensus(value[0], error, lower=lower[0], group=inputs.PAPER_GROUPS)
    yield Case("`calibrate(9999)`, joint, 5 of 57 bounded", partial(fit.calibrate, rng=rng))
    yield Case("worst 4 of 52, joint", partial(fit.without(range(5, 10)).most_influential, 4))


def censored_cases(rng):
    def deletions(name, shape, share, sides=("lower",), missing=False, **options):
        value, error, bounds = inputs.censored(rng, shape, share, sides)
        quoted = np.where(np.isnan(value), np.nan, error) if missing else error
        rivals = {}
        if options.get("method") == "pairwise" and sides == ("lower",) and len(shape) == 2:
            rivals["NumPy"] = lambda: peers.pairwise_biases(
                value, error, bounds["lower"], np.zeros(shape[1], int)
            )
        return Case(
            name,
            lambda: cb.consensus(value, quoted, **bounds, **options).influence().bias,
            rivals,
            value.size // shape[-1],
        )

    batch = (500, 57)
    yield deletions("pairwise, half of 57 bounded, a fit", batch, 0.5, method="pairwise")
    yield deletions("pairwise, a tenth of 10⁴ bounded", (1, 10**4), 0.1, method="pairwise")
    value, error = inputs.exact_results(rng, (5000, 57))
    above = value > 102.5
    limited = {"value": np.where(above, np.nan, value), "lower": np.where(above, 102.5, np.nan)}
    yield Case(
        "pairwise, other results bounded in each replicate, a fit",
        lambda: cb.consensus(**limited, error=error, method="pairwise").influence().bias,
        per=len(value),
    )
    yield deletions("pairwise, 6 intervals in 57, a fit", batch, 0.1, ("lower", "upper"), method="pairwise")
    yield deletions("joint, 1 of 6 bounded, a fit", (2000, 6), 0.15)
    yield deletions("joint, 6 upper bounds in 57, a fit", batch, 0.1, ("upper",))
    yield deletions("joint, 6 intervals in 57, a fit", batch, 0.1, ("lower", "upper"))
    yield deletions("joint, 6 of 57 bounded with errors missing, a fit", batch, 0.1, missing=True)
    yield deletions("joint, half of 57 bounded, a fit", batch, 0.5)
    yield deletions("joint and additive, 6 of 57 bounded, a fit", (20, 57), 0.1, dispersion="additive")
    yield deletions("joint, a tenth of 10⁵ bounded", (10**5,), 0.1)
    yield deletions("the same in 2,000 groups", (10**5,), 0.1, group=np.arange(10**5) % 2000)


def trial(rng, size):
    return {"estimate": cb.consensus(rng.standard_normal((size, 57)), 1.0).estimate}


def tool_cases(rng):
    def bare_trials():
        for _ in range(64):
            trial(rng, 8192)

    study = partial(cb.study.run, trial, {}, 64 * 8192, rng=1, progress=False)
    yield Case("`study.run`, a replicate", study, {"its trials alone": bare_trials}, 64 * 8192, 1 / 1.1)

    def python(*arguments):
        return partial(
            quietly, partial(subprocess.run, check=True, capture_output=True), [sys.executable, *arguments]
        )

    with tempfile.TemporaryDirectory() as folder:
        for count in (57, 10**6):
            path = Path(folder, f"{count}.csv")
            table = np.column_stack(inputs.exact_results(rng, count))
            np.savetxt(path, table, fmt="%.4f", delimiter=",", header="value,error", comments="")
            rivals = {"`np.loadtxt`": lambda path=path: np.loadtxt(path, delimiter=",", skiprows=1)[:, 0]}
            yield Case(f"`read_table`, {count:,} rows", lambda path=path: cb.read_table(path).value, rivals)
            yield Case(f"command line, {count:,} rows", python("-m", "condbias", path))
    yield Case(
        "`import condbias`",
        python("-c", "import condbias"),
        {"`import numpy`": python("-c", "import numpy")},
        target=0,
    )


def cases(rng):
    yield from special_cases(rng)
    for size, shape in SHAPES.items():
        yield from plain_cases(rng, size, shape)
    for group in (
        shared_error_cases,
        search_cases,
        censored_cases,
        models.predict_cases,
        models.covariance_cases,
        tool_cases,
    ):
        yield from group(rng)
