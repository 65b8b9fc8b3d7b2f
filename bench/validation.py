"""The simulations of docs/validation.md, printed as its tables."""

import argparse
import warnings
from collections import defaultdict

import numpy as np

import condbias as cb

SIZES = [6, 12, 25, 57, 200]
SHARES = [0.0, 0.1, 0.3, 0.5]


def fit(data, **options):
    with warnings.catch_warnings():
        # A small replicate may have no exact result. It is counted as failed.
        warnings.simplefilter("ignore", cb.FitWarning)
        return cb.consensus(data.value, data.error, lower=data.lower, **options)


def judge(name, fitted, unit):
    low, high = fitted.conf_int()
    covered = np.where(np.isnan(fitted.estimate), np.nan, (low <= 0) & (high >= 0))
    return {f"{name} bias": fitted.estimate / unit, f"{name} coverage": covered}


def ideal_error(data, scatter=1.0):
    """The standard error that the replicate would have had with nothing censored, on average."""
    return scatter / np.sqrt(data.value.shape[1] * np.exp(0.5))


def censoring(rng, size, n, censored, scatter=1.0, missing=False):
    data = cb.study.intercomparison(rng, size, n, censored=censored, scatter=scatter, missing_errors=missing)
    unit = ideal_error(data, scatter)
    return judge("joint", fit(data), unit) | judge("pairwise", fit(data, method="pairwise"), unit)


def dispersion(rng, size, n, model):
    censored, scatter, extra = model
    data = cb.study.intercomparison(rng, size, n, censored=censored, scatter=scatter, extra_scatter=extra)
    return judge("multiplicative", fit(data), 1) | judge("additive", fit(data, dispersion="additive"), 1)


def largest_shift(rng, size, n, outliers):
    data = cb.study.intercomparison(rng, size, n, outliers=round(outliers * n))
    path = fit(data, method="pairwise").deletion_path(6)
    chosen = np.take_along_axis(path.estimate, path.largest_shift[:, None], axis=1)[:, 0]
    return {"all": path.estimate[:, 0] ** 2, "rule": chosen**2}


def show(title, results, row_name, row, column, cell):
    """A Markdown table. `row` and `column` name a result's place, and `cell` formats its metrics."""
    cells = defaultdict(lambda: defaultdict(dict))
    for result in results:
        cells[row(result)][column(result)][result["metric"]] = result
    columns = list(next(iter(cells.values())))
    print(f"\n### {title}\n\n| {row_name} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name, line in cells.items():
        print(f"| {name} | {' | '.join(cell(line[key]) for key in columns)} |", flush=True)


def coverage_and_bias(method):
    return lambda cell: (
        f"{100 * cell[f'{method} coverage']['mean']:.1f} ({cell[f'{method} bias']['mean']:+z.2f})"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=100_000)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()

    def run(trial, seed, **grid):
        return cb.study.run(trial, grid, options.replicates, rng=seed, n_jobs=options.jobs)

    def size(result):
        return result["n"]

    def share(result):
        return f"{result['censored']:.0%} censored"

    settings = {
        "errors as quoted": {},
        "scatter twice the errors": {"scatter": [2.0]},
        "the bounded results' errors missing": {"missing": [True]},
    }
    for seed, (setting, extra) in enumerate(settings.items()):
        results = run(censoring, seed, n=SIZES, censored=SHARES, **extra)
        for method in ("joint", "pairwise"):
            show(
                f"{method.capitalize()}, {setting}",
                results,
                "Results",
                size,
                share,
                coverage_and_bias(method),
            )
        print(f"\nMost failed replicates in a cell: {max(result['failed'] for result in results):,}")

    kinds = {
        (0.0, 1.0, 0.0): "none",
        (0.0, 2.0, 0.0): "errors × 2",
        (0.0, 1.0, 1.0): "laboratories, 1 error",
        (0.0, 1.0, 2.0): "laboratories, 2 errors",
        (0.1, 2.0, 0.0): "errors × 2; 10% censored",
        (0.1, 1.0, 2.0): "laboratories, 2 errors; 10% censored",
    }
    show(
        "Coverage under extra scatter: multiplicative, additive",
        run(dispersion, 3, model=list(kinds), n=SIZES),
        "Extra scatter",
        lambda result: kinds[result["model"]],
        lambda result: f"{result['n']} results",
        lambda cell: ", ".join(
            f"{100 * cell[f'{kind} coverage']['mean']:.1f}" for kind in ("multiplicative", "additive")
        ),
    )
    show(
        "Root mean square error of the largest-shift rule, over that of keeping every result",
        run(largest_shift, 4, n=SIZES[1:], outliers=[0.0, 0.05, 0.1]),
        "Results",
        size,
        lambda result: f"{result['outliers']:.0%} outliers",
        lambda cell: f"{np.sqrt(cell['rule']['mean'] / cell['all']['mean']):.2f}",
    )


if __name__ == "__main__":
    main()
