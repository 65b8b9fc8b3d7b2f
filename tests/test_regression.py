"""The general linear model: tiles and panels, work kept between replicates, and doubted downdates."""

import numpy as np
import pytest
from comparison import CLOSED_FORM, ROUNDING
from numpy.testing import assert_allclose, assert_array_equal

import condbias as cb


def regression(rng, replicates, units, columns, sampled):
    X, variance = rng.normal(size=(units, columns)), rng.uniform(0.5, 2, units)
    y = X.sum(axis=1) + rng.normal(size=(replicates, units))
    y[:, rng.permutation(units)[sampled:]] = np.nan
    return y, X, {"variance": variance, "target": rng.uniform(0.5, 2, units)}


def figures(fit):
    names = ("estimate", "std_error", "coef", "completed", "status")
    columns = fit.influence().columns()
    del columns["label"]
    of_sets = fit.influence(np.arange(fit.completed.shape[-1]) // 3).bias
    return [*(getattr(fit, name) for name in names), fit.influence().bias, of_sets, *columns.values()]


@pytest.mark.parametrize("columns", [1, 2, 3, 4, 5, 7, 12, 13, 27])
@pytest.mark.parametrize(("units", "sampled"), [(63, 40), (64, 64), (257, 257), (1500, 600)])
def test_every_shape_of_tile_and_panel_matches_lapack(units, sampled, columns):
    (y,), X, given = regression(np.random.default_rng(columns), 1, units, columns, sampled)
    exact, target = ~np.isnan(y), given["target"]
    scale = given["variance"][exact] ** -0.5
    q, r = np.linalg.qr(X[exact] * scale[:, None])
    coef = np.linalg.solve(r, q.T @ (y[exact] * scale))
    weight = target[exact] / scale + q @ np.linalg.solve(r.T, target[~exact] @ X[~exact])
    bias = np.zeros(units)
    bias[exact] = weight * (y - X @ coef)[exact] * scale / (1 - (q * q).sum(axis=1))
    fit = cb.predict(y, X, **given)
    assert_allclose(fit.coef, coef, rtol=1e-12)
    assert_allclose(fit.estimate, target @ np.where(exact, y, X @ coef), rtol=1e-11)
    assert_allclose(fit.influence().bias, bias, rtol=1e-10, atol=1e-12)


@pytest.mark.filterwarnings("ignore:.*could not be fitted")
@pytest.mark.parametrize(("units", "sampled"), [(20, 12), (200, 30), (900, 700)])
@pytest.mark.parametrize("prior", [None, cb.Prior(0, 4)])
def test_work_kept_between_replicates_changes_no_bit(units, sampled, prior):
    y, X, given = regression(np.random.default_rng(units), 30, units, 3, sampled)
    exact = np.flatnonzero(~np.isnan(y[0]))
    # Runs of one sample are broken by another sample, a refit, bad input, and too few units.
    y[5:9, exact[-1]] = np.nan
    y[12, exact[0]], y[16, exact[1]] = 4e9, np.inf
    y[20:23, exact[2:]] = np.nan
    fits = [cb.predict(rows, X, prior=prior, **given) for rows in [y, *y[:, None]]]
    whole, *members = [figures(fit) + ([] if prior else [fit.robust_estimate()]) for fit in fits]
    for figure, parts in zip(whole, zip(*members, strict=True), strict=True):
        assert_array_equal(figure, np.concatenate(parts))


@pytest.mark.parametrize("name", ["X", "variance", "target", "lower", "removed"])
def test_work_is_not_kept_when_more_than_the_values_change(name):
    rng = np.random.default_rng(0)
    y, X, given = regression(rng, 4, 100, 2, 30)
    missing = np.isnan(y)
    varied = {
        "X": rng.normal(size=(4, 100, 2)),
        "lower": np.where(missing & (rng.random(y.shape) < 0.03), 0.0, np.nan),
        "removed": rng.random(y.shape) < 0.2,
    }.get(name, rng.uniform(0.5, 2, y.shape))

    def fitted(rows):
        if name == "removed":
            return cb.predict(y[rows], X, **given).without(varied[rows])
        return cb.predict(y[rows], **given | {"X": X, name: varied[rows]})

    for whole, last in zip(figures(fitted(slice(None))), figures(fitted(3)), strict=True):
        assert_array_equal(whole[3], last)


@pytest.mark.parametrize("model", ["regression", "strata", "groups"])
def test_conditional_biases_of_each_replicates_own_units(model):
    rng = np.random.default_rng(1)
    y, X, given = regression(rng, 5, 12, 2, 12)
    y[:, 11], y[4, 0] = np.nan, np.nan
    chosen, coef = np.arange(4) + np.array([0, 2, 4, 6, 0])[:, None], rng.normal(size=(5, 2))

    def fitted(values, workers=1):
        if model == "groups":
            return cb.consensus(values, given["variance"], group=[0, 1] * 6, workers=workers)
        return cb.predict(
            values, X * np.eye(2)[[0, 1] * 6] if model == "strata" else X, workers=workers, **given
        )

    for method in ("conditional_bias", "frequentist_bias"):
        alone = [getattr(fitted(y[row]), method)(chosen[row], coef[row]) for row in range(4)]
        # The last replicate chooses a unit that is not exact.
        assert_allclose(getattr(fitted(y, workers=2), method)(chosen, coef), [*alone, np.nan], rtol=1e-12)


def test_an_ill_conditioned_design_affords_less_cancellation():
    """Quadratics in calendar year, with variances that span up to 24 decades."""
    rng = np.random.default_rng(2)
    X = rng.uniform(1980, 2025, (3000, 7, 1)) ** np.arange(3)
    deviation = 10 ** rng.uniform(-6, 6, (3000, 7))
    y = deviation * rng.normal(size=deviation.shape)
    y[:, 6] = np.nan
    fit = cb.predict(y, X, variance=deviation**2)
    condition = np.linalg.cond(X[:, :6] / np.linalg.norm(X[:, :6], axis=1, keepdims=True))
    for by in (None, np.array([0, 0, 1, 2, 3, 4, 4])):
        influence = fit.influence(by=by)
        for label in range(5):
            deleted = (np.arange(7) if by is None else by) == label
            refit = fit.without(deleted)
            # The oracle's tolerance: the stated accuracy, and what rounding the inputs does to the residuals.
            sizes = (abs(refit.completed) + (X @ abs(refit.coef)[:, :, None])[:, :, 0]) / deviation
            blur = ROUNDING * np.linalg.norm((sizes * ~deleted)[:, :6], axis=1)
            tolerance = (CLOSED_FORM + ROUNDING * condition) * refit.sigma + blur
            assert (abs(influence.sigma[:, label] - refit.sigma) <= tolerance).all()


def propagated_total(y, X, lower, upper, sigma):
    """The total by textbook expectation propagation, one site at a time."""
    exact, (bounded,) = ~np.isnan(y), np.isnan(y).nonzero()
    precision, shift = X[exact].T @ X[exact] / sigma**2, X[exact].T @ y[exact] / sigma**2
    sites, completed = np.zeros((len(y), 2)), y.copy()
    for i in np.tile(bounded, 25):
        x = X[i]
        precision, shift = precision - sites[i, 0] * np.outer(x, x), shift - sites[i, 1] * x
        variance, centre = x @ np.linalg.solve(precision, np.column_stack([x, shift]))
        deviation = np.sqrt(variance + sigma**2)
        mean, spread = cb.special.truncated_moments(*(np.array([lower[i], upper[i]]) - centre) / deviation)
        completed[i], stiffness = centre + deviation * mean, (1 - spread) / (sigma**2 + spread * variance)
        sites[i] = stiffness, stiffness * (centre + variance * mean / deviation) + mean / deviation
        precision, shift = precision + sites[i, 0] * np.outer(x, x), shift + sites[i, 1] * x
    return completed.sum()


@pytest.mark.parametrize("case", ["weak sites", "one strong site", "far bounds"])
def test_expectation_propagation_finds_one_fixed_point_by_either_route(case):
    """Weak sites are updated together, in chunks; others in turn."""
    rng = np.random.default_rng(3)
    X = rng.normal(size=(150, 3))
    y = X.sum(axis=1) + rng.normal(size=150)
    lower, upper = np.full((2, 150), np.inf) * [[-1], [1]]
    lower[:60], upper[40:101] = y[:60] - 0.5, y[40:101] + 1
    y[:101] = np.nan
    X[0] *= 30 if case == "one strong site" else 1
    lower[:30] += 40 if case == "far bounds" else 0
    fit = cb.predict(y, X, lower=lower, upper=upper, sigma=1.0)
    assert_allclose(
        fit.estimate, propagated_total(y, X, lower, upper, 1.0), rtol=0, atol=1e-8 * fit.std_error
    )
    fit, rows = cb.predict(y, X, lower=lower, upper=upper), [0, 50, 100, 149]
    for name in ("estimate", "std_error", "sigma"):
        refits = [getattr(fit.without(row), name) for row in rows]
        assert_allclose(getattr(fit.influence(), name)[rows], refits, rtol=1e-7)


@pytest.mark.parametrize("offset", [30, 1e9])
@pytest.mark.parametrize("replicates", [100, 2000])
def test_a_long_batch_of_strata_is_as_accurate_as_its_members(replicates, offset):
    y, X = np.random.default_rng(0).normal(size=(replicates, 40)), np.eye(3)[np.arange(40) % 3]
    y[99] += offset
    y[:, 25:] = np.nan
    batch = cb.predict(y, X)
    for row in (0, 99):
        alone = cb.predict(y[row], X)
        assert_allclose(batch.std_error[row], alone.std_error, rtol=1e-13)
        assert_allclose(batch.influence().bias[row], alone.influence().bias, rtol=0, atol=1e-12)


@pytest.mark.parametrize("offset", [30, 1e9])
def test_a_long_batch_of_strata_reports_its_failures_once(offset):
    y, X = offset + np.random.default_rng(0).normal(size=(2000, 40)), np.eye(2)[np.arange(40) % 2]
    y[5, ::2], y[7, 3] = np.nan, np.inf
    with pytest.warns(cb.FitWarning, match="2 of 2,000") as caught:
        batch = cb.predict(y, X, variance=np.ones(y.shape))
    assert len(caught) == 1
    assert batch.status[[5, 7]].tolist() == [cb.Status.RANK_DEFICIENT, cb.Status.BAD_VALUE]
    assert_allclose(batch.influence().bias[1999], cb.predict(y[1999], X).influence().bias, atol=1e-12)
