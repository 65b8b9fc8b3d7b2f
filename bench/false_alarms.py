"""How often `calibrate` and `forward_search` flag something in simulated clean data.

python bench/false_alarms.py {censoring,models,forward} [--datasets N]
"""

import argparse

import numpy as np

import condbias as cb

RESULTS = 57
GROUPS = [40, 6, 11]


def simulate(rng, size, n=RESULTS, **options):
    data = cb.study.intercomparison(rng, size, n, **options)
    arguments = {"value": data.value, "error": data.error, "lower": data.lower, "upper": data.upper}
    return arguments | ({"group": data.group} if "groups" in options else {})


def random_tenth(rng, size, **options):
    """A tenth of the results, picked at random, become bounds up to two errors below their values."""
    data = simulate(rng, size, **options)
    picked = rng.random(data["value"].shape) < 0.1
    limit = data["value"] - rng.uniform(0, 2, picked.shape) * data["error"]
    return data | {"value": np.where(picked, np.nan, data["value"]), "lower": np.where(picked, limit, np.nan)}


def regression(rng, size, n=RESULTS, columns=3):
    design = np.column_stack([np.ones(n + 40), rng.normal(size=(n + 40, columns - 1))])
    y = design.sum(axis=1) + rng.normal(size=(size, n + 40))
    y[:, n:] = np.nan
    return y, design


def calibration_rate(fit, rng):
    """Over the data sets that could be fitted."""
    return fit.calibrate(199, rng=rng).flagged(0.05).any(axis=1)[~np.isnan(fit.estimate)].mean()


def censoring(rng, size):
    mechanisms = {
        "none": simulate,
        "one common limit": lambda *given, **more: simulate(*given, censored=0.1, **more),
        "a limit for each result": lambda *given, **more: simulate(
            *given, censored=0.1, limit_spread=1, **more
        ),
        "a random tenth": random_tenth,
    }
    designs = {"equal errors": {"error_spread": 0}, "unequal errors": {}, "three groups": {"groups": GROUPS}}
    for mechanism, draw in mechanisms.items():
        for design, options in designs.items():
            data = draw(rng, size, **options)
            for method in ("joint", "pairwise"):
                yield (
                    f"{mechanism}, {design}, {method}",
                    calibration_rate(cb.consensus(**data, method=method), rng),
                )


def models(rng, size):
    y, design = regression(rng, size)
    fits = {
        "6 results": cb.consensus(**simulate(rng, size, 6)),
        "half the quoted scatter": cb.consensus(**simulate(rng, size, scatter=0.5)),
        "three times the quoted scatter": cb.consensus(**simulate(rng, size, scatter=3)),
        "groups with offsets": cb.consensus(**simulate(rng, size, groups=GROUPS, technique_bias=1.0)),
        "known sigma": cb.consensus(**simulate(rng, size), sigma=1),
        "a prior": cb.consensus(**simulate(rng, size), prior=cb.Prior(0.1, 0.01, sigma=1, dof=10)),
        "additive": cb.consensus(**simulate(rng, size, extra_scatter=1), dispersion="additive"),
        "bounds without errors": cb.consensus(**simulate(rng, size, censored=0.1, missing_errors=True)),
        "predict, 3 columns": cb.predict(y, design),
    }
    for name, fit in fits.items():
        yield name, calibration_rate(fit, rng)


def forward(rng, size):
    for n in (12, RESULTS, 200, 1000):
        count = size * RESULTS // max(n, RESULTS)
        fits = {
            "consensus": cb.consensus(**simulate(rng, count, n, scatter=2)),
            "three groups": cb.consensus(**simulate(rng, count, n, scatter=2, groups=3)),
            "known sigma": cb.consensus(**simulate(rng, count, n), sigma=1),
            "predict, 3 columns": cb.predict(*regression(rng, count, n)),
        }
        for name, fit in fits.items():
            yield f"{n} units, {name}", np.mean(fit.forward_search().signal > 0)


def main():
    studies = {study.__name__: study for study in (censoring, models, forward)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=studies)
    parser.add_argument("--datasets", type=int, default=2000, help="clean data sets for each row")
    arguments = parser.parse_args()
    for name, rate in studies[arguments.study](np.random.default_rng(2012), arguments.datasets):
        print(f"{name:<56}{rate:.3f}", flush=True)


if __name__ == "__main__":
    main()
