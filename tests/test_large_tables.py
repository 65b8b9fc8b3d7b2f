"""Deletions from large tables take shortcuts of their own, which must agree with refitting."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import condbias as cb


def table(seed, n, groups, share=0.1, missing=False, precise=False, scatter=1.5):
    rng = np.random.default_rng(seed)
    error = rng.lognormal(0, 0.6, n)
    group = np.arange(n) % groups
    value = 1000 + 0.5 * rng.normal(size=groups)[group] + scatter * error * rng.normal(size=n)
    kind = np.where((rng.random(n) < share) & (np.arange(n) >= 2 * groups), rng.integers(1, 5, n), 0)
    lower = np.where((kind == 1) | (kind == 3), value - error, np.nan)
    upper = np.where((kind == 2) | (kind == 3), value + error, np.nan)
    value = np.where(kind == 0, value, np.nan)
    value[0] += 40
    if missing:
        error[kind > 0] = np.nan
    if precise:
        row = np.argmax(kind == 1)
        error[row], lower[row] = 1e-6, 1000 + 0.5 * np.random.default_rng(seed).normal()
    return {"value": value, "error": error, "lower": lower, "upper": upper, "group": group}


def assert_matches_refits(fit, influence, deletions, columns):
    for row, positions in deletions.items():
        refit = fit.without(positions)
        assert abs(
            influence.bias[row] - (fit.estimate - refit.estimate)
        ) < 1e-8 * refit.std_error + 4e-16 * abs(fit.estimate)
        for name in columns:
            assert_allclose(getattr(influence, name)[row], getattr(refit, name), rtol=1e-8, err_msg=name)


def telling_rows(data):
    bounded = np.flatnonzero(np.isnan(data["value"]))
    return [0, 1, 7, int(np.nanargmin(data["error"])), *bounded[:8].tolist()]


@pytest.mark.parametrize("method", ["joint", "pairwise"])
@pytest.mark.parametrize(
    "options",
    [
        {"groups": 1},
        {"groups": 1, "scatter": 0.7},
        {"groups": 3, "missing": True},
        {"groups": 2, "precise": True},
        {"groups": 400},
        {"groups": 2, "share": 0.7},
    ],
    ids=str,
)
def test_single_and_set_deletions(method, options):
    data = table(1, 3000, **options)
    fit = cb.consensus(**data, method=method)
    columns = ["std_error", "sigma"] + ["risk"] * (method == "joint")
    assert_matches_refits(fit, fit.influence(), {row: [row] for row in telling_rows(data)}, columns)
    labs = np.arange(3000) // 2
    deletions = {row // 2: labs == row // 2 for row in telling_rows(data)}
    assert_matches_refits(fit, fit.influence(by=labs), deletions, columns)


@pytest.mark.parametrize("method", ["joint", "pairwise"])
@pytest.mark.parametrize("sigma", [None, 1.2])
def test_a_stratified_ratio_model(method, sigma):
    data = table(2, 3000, 3)
    x = np.random.default_rng(3).uniform(0.5, 2, 3000)
    scaled = {name: data[name] * x for name in ("lower", "upper")}
    X = np.eye(3)[data["group"]] * x[:, None]
    fit = cb.predict(data["value"] * x, X, variance=data["error"] ** 2, **scaled, method=method, sigma=sigma)
    columns = ["sigma"] + ["risk"] * (method == "joint")
    assert_matches_refits(fit, fit.influence(), {row: [row] for row in telling_rows(data)}, columns)


@pytest.mark.parametrize("scatter", [0.5, 1.0, 3.0])
@pytest.mark.parametrize("n", [3, 40, 3000])
def test_mandel_paule(n, scatter):
    rng = np.random.default_rng(n)
    error = rng.lognormal(0, 0.6, n)
    fit = cb.consensus(scatter * error * rng.normal(size=n), error, dispersion="additive")
    influence = fit.influence()
    rows = {0, 1, *influence.ranking[:3].tolist()}
    assert_matches_refits(fit, influence, {row: [row] for row in rows}, ["std_error", "sigma", "tau"])


def test_a_million_unobserved_units():
    rng = np.random.default_rng(4)
    X = np.column_stack([np.ones(10**6), rng.normal(size=10**6)])
    y = np.full(10**6, np.nan)
    y[:700] = X[:700].sum(axis=1) + rng.normal(size=700)
    fit = cb.predict(y, X)
    coef, rss = np.linalg.lstsq(X[:700], y[:700], rcond=None)[:2]
    rest = X[700:].sum(axis=0)
    assert_allclose(fit.estimate, y[:700].sum() + rest @ coef, rtol=1e-12)
    assert_allclose(
        fit.risk, rss / 698 * (10**6 - 700 + rest @ np.linalg.solve(X[:700].T @ X[:700], rest)), rtol=1e-11
    )
    assert_matches_refits(
        fit, fit.influence(), {row: [row] for row in (0, 255, 256, 699, 700)}, ["risk", "sigma"]
    )


def test_deletions_in_a_quadratic_in_calendar_year_match_the_centred_model():
    rng = np.random.default_rng(5)
    year = rng.integers(1990, 2026, 900).astype(float)
    y = np.where(np.arange(900) < 600, 0.01 * (year - 2000) ** 2 + rng.normal(size=900), np.nan)
    raw, centred = (cb.predict(y, np.vander(year - origin, 3)).influence() for origin in (0, 2008))
    assert np.linalg.cond(np.vander(year, 3)) > 1e8
    assert_allclose(raw.bias, centred.bias, rtol=0, atol=1e-9 * abs(centred.bias).max())
    assert_allclose(raw.risk, centred.risk, rtol=1e-9)


def test_deleting_a_far_bound_under_a_known_sigma_loses_no_digits():
    data = table(6, 60, 1)
    data["value"][5], data["lower"][5], data["upper"][5], data["error"][5] = np.nan, 4e9, np.nan, 1e-4
    fit = cb.consensus(**data, sigma=2)
    assert_allclose(fit.influence().estimate[5], fit.without(5).estimate, rtol=1e-13)


@pytest.mark.parametrize("limit", [-10, -17.1, -22, -26])
@pytest.mark.parametrize("far", [0, 6e9])
def test_a_deletion_that_presses_the_mean_against_a_sharp_bound(far, limit):
    fit = cb.consensus(
        [10.8, np.nan, np.nan, far],
        [1.28, 0.024, 2.04, 1.6],
        upper=[np.nan, -2.8, limit, np.nan],
        group=["a", "a", "a", "b"] if far else None,
        sigma=1,
    )
    influence, refit = fit.influence(), fit.without(2)
    assert_allclose(influence.std_error[2], refit.std_error, rtol=1e-12)
    assert_allclose(influence.estimate[2], refit.estimate, rtol=1e-12)
