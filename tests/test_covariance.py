"""A full covariance matrix: against statsmodels and the diagonal model, in batches, and refused."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import condbias as cb

NAN = np.nan
METHODS = ["joint", "pairwise"]
FIGURES = ("estimate", "std_error", "risk", "sigma", "dof", "tau", "status", "coef", "completed")
SPREAD = ("chi2", "chi2_dof", "internal_error")
DELETED = ("bias", "estimate", "std_error", "risk", "sigma", "tau", "status")
RESIDUALS = ("leverage", "studentized_residual", "cooks_distance")


def correlated(rng, size):
    factors = rng.normal(size=(size, 3))
    return factors @ factors.T + np.diag(rng.uniform(0.5, 2, size))


def censored(value, lower=(), upper=(), missing=()):
    """The arguments for values of which some are only bounds, and some missing."""
    positions = np.arange(value.shape[-1])
    below, above = np.isin(positions, lower), np.isin(positions, upper)
    bounds = {"lower": np.where(below, value - 0.5, NAN), "upper": np.where(above, value + 0.5, NAN)}
    return np.where(below | above | np.isin(positions, missing), NAN, value), bounds


def everything(fit):
    size = fit.completed.shape[-1]
    singly, by_sets = fit.influence(), fit.influence(by=np.arange(size) % 4)
    figures = {name: getattr(fit, name) for name in FIGURES + SPREAD * fit.is_consensus}
    figures["low"], figures["high"] = fit.conf_int()
    figures |= {f"each {name}": getattr(singly, name) for name in DELETED + RESIDUALS}
    return figures | {f"sets {name}": getattr(by_sets, name) for name in DELETED}


def assert_same(actual, expected, tolerance=1e-7):
    expected = everything(expected)
    for name, figure in everything(actual).items():
        assert_allclose(figure, expected[name], rtol=tolerance, atol=tolerance, err_msg=name)


def test_deletions_match_statsmodels_refits():
    gls = pytest.importorskip("statsmodels.api").GLS
    rng, size = np.random.default_rng(0), 25
    W, X = correlated(rng, size), np.column_stack([np.ones(size), rng.normal(size=(size, 2))])
    y = 3 * np.linalg.cholesky(W) @ rng.normal(size=size)
    whole, fit = gls(y, X, W).fit(), cb.predict(y, X, covariance=W)
    assert_allclose(fit.coef, whole.params, rtol=1e-11)
    regression, consensus = fit.influence(), cb.consensus(y, covariance=W).influence()
    for i in range(size):
        kept = np.arange(size) != i
        mean = gls(y[kept], X[kept, :1], W[np.ix_(kept, kept)]).fit()
        assert_allclose(
            [consensus.estimate[i], consensus.std_error[i]], [*mean.params, *mean.bse], rtol=1e-11
        )
        refit = gls(y[kept], X[kept], W[np.ix_(kept, kept)]).fit()
        moved = whole.params - refit.params
        assert_allclose(regression.sigma[i] ** 2, refit.scale, rtol=1e-11)
        assert_allclose(regression.cooks_distance[i], moved @ np.linalg.solve(whole.cov_params(), moved) / 3)
        shifted = gls(y, np.column_stack([X, ~kept]), W).fit()
        assert_allclose(regression.studentized_residual[i], shifted.tvalues[-1], rtol=1e-9)
        assert_allclose(regression.bias[i], shifted.params[-1], rtol=1e-9)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("pattern", [{}, {"missing": [2]}, {"lower": [1], "upper": [6], "missing": [4]}])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sigma": 2.0},
        {"dispersion": "additive"},
        {"prior": cb.Prior(1.0, 2.0, sigma=0.8, dof=2)},
        {"prior": cb.Prior(1.0, 2.0, sigma=0.8, dof=2), "dispersion": "additive"},
    ],
)
def test_a_diagonal_matrix_equals_errors(method, pattern, options):
    rng = np.random.default_rng(1)
    error = rng.uniform(0.5, 2, 9)
    value, bounds = censored(2 * error * rng.normal(size=9), **pattern)
    options = {"method": method, **bounds, **options}
    dense, plain = (
        cb.consensus(value, covariance=np.diag(error**2), **options),
        cb.consensus(value, error, **options),
    )
    assert_same(dense, plain)
    assert_same(dense.without([0, 1]), plain.without([0, 1]))
    assert_allclose(dense.deletion_path(3).std_error, plain.deletion_path(3).std_error, rtol=1e-7)
    assert str(dense) == str(plain)
    if "dispersion" not in options:
        X, target = rng.normal(size=(9, 2)), rng.normal(size=9)
        dense = cb.predict(value, X, target=target, covariance=np.diag(error**2), **options)
        assert_same(dense, cb.predict(value, X, target=target, variance=error**2, **options))


@pytest.mark.parametrize("dispersion", ["multiplicative", "additive"])
@pytest.mark.parametrize(
    ("value", "error"),
    [
        ([1, 2.5, 4e9, 3, 7], [1, 2, 1, 1, 2]),
        ([1, 2.5, 9, 3, 7], [1, 1e-6, 1, 1e6, 2]),
        ([0.1] * 5, [1, 2, 3, 4, 5]),
        ([100, 111], [5, 5]),
        ([100], [5]),
        ([100, NAN], [5, 3]),
    ],
)
def test_extreme_and_tiny_tables_equal_the_diagonal_model(value, error, dispersion):
    dense = cb.consensus(value, covariance=np.diag(np.square(error)), dispersion=dispersion)
    assert_same(dense, cb.consensus(value, error, dispersion=dispersion), 1e-6)


@pytest.mark.parametrize("last_weight", [0, 1])
def test_a_deletion_that_loses_a_coefficient_keeps_what_is_determined(last_weight):
    y, X = [1, 3, 2, 5, 9], np.column_stack([np.ones(5), [0, 0, 0, 0, 1]])
    target = [1, 1, 1, 1, last_weight]
    dense = cb.predict(y, X, target=target, covariance=np.eye(5))
    assert_same(dense, cb.predict(y, X, target=target))
    assert np.isnan(dense.influence().estimate[4]) == bool(last_weight)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("pattern", [{}, {"missing": [2]}, {"lower": [1, 3], "upper": [6]}])
def test_additive_dispersion_is_the_fit_with_tau_on_the_diagonal(method, pattern):
    rng = np.random.default_rng(2)
    W, (value, bounds) = correlated(rng, 10), censored(5 * rng.normal(size=10), **pattern)
    fit = cb.consensus(value, covariance=W, method=method, dispersion="additive", **bounds)
    for by in (np.arange(10), np.arange(10) % 3):
        influence = fit.influence(by=by)
        for row, tau in enumerate(influence.tau):
            wider = cb.consensus(value, covariance=W + tau**2 * np.eye(10), method=method, **bounds)
            refit = wider.without(by == row)
            assert refit.birge_ratio == pytest.approx(1, abs=1e-8)
            for name in ("estimate", "std_error", "risk", "sigma"):
                assert getattr(influence, name)[row] == pytest.approx(getattr(refit, name), rel=1e-7)


@pytest.mark.parametrize("method", METHODS)
def test_a_large_shift_costs_nothing(method):
    rng = np.random.default_rng(3)
    W, exact = correlated(rng, 12), rng.integers(-40, 40, 12) / 8
    near, far = (
        cb.consensus(value, covariance=W, method=method, **bounds).influence()
        for value, bounds in (censored(exact + shift, lower=[3], missing=[5]) for shift in (0, 1e9))
    )
    assert_allclose(far.bias, near.bias, atol=1e-12)
    assert_allclose(far.sigma, near.sigma, rtol=1e-12)


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("kind", [*METHODS, "additive", "predict"])
def test_a_batch_equals_its_members_for_any_workers(kind, shared):
    rng = np.random.default_rng(4)
    W = correlated(rng, 9) if shared else np.array([correlated(rng, 9) for _ in range(4)])
    value, X = 3 * rng.normal(size=(4, 9)), rng.normal(size=(9, 2))
    lower = np.full(value.shape, NAN)
    lower[[0, 3], 2], value[[0, 3], 2], value[[0, 3], 7] = 0.5, NAN, NAN

    def fit(value, **options):
        if kind == "predict":
            return everything(cb.predict(value, X, **options))
        return everything(
            cb.consensus(value, **options, **{"method" if kind in METHODS else "dispersion": kind})
        )

    batch, threaded = (fit(value, lower=lower, covariance=W, workers=workers) for workers in (1, 2))
    members = [fit(value[r], lower=lower[r], covariance=W if shared else W[r]) for r in range(4)]
    for name, figure in batch.items():
        assert_array_equal(figure, threaded[name], err_msg=name)
        assert_array_equal(figure, [member[name] for member in members], err_msg=name)


def test_failed_replicates_leave_the_others_untouched():
    rng = np.random.default_rng(5)
    W, value = np.array([correlated(rng, 5) for _ in range(6)]), rng.normal(size=(6, 5))
    value[1, 2], value[2], W[3, 0, 1], W[4] = np.inf, NAN, 50, 1.4 * np.eye(5) - 0.4
    with pytest.warns(cb.FitWarning, match="4 of 6 replicates"):
        fit = cb.consensus(value, covariance=W)
    status = cb.Status
    assert list(fit.status[1:5]) == [status.BAD_VALUE, status.NO_EXACT, status.BAD_ERROR, status.BAD_ERROR]
    good = everything(cb.consensus(value[[0, 5]], covariance=W[[0, 5]]))
    for name, figure in everything(fit).items():
        assert_array_equal(figure[[0, 5]], good[name], err_msg=name)
        assert name.endswith(("status", "tau")) or np.isnan(figure[1:5]).all(), name


def test_subsets_and_calibration_equal_the_diagonal_model():
    rng = np.random.default_rng(8)
    error, value = rng.uniform(0.5, 2, (2, 7)), 3 * rng.normal(size=(2, 7))
    dense, plain = cb.consensus(value, covariance=np.eye(7) * error[:, None] ** 2), cb.consensus(value, error)
    assert_allclose(dense.most_influential(2).bias, plain.most_influential(2).bias)
    dense, plain = cb.consensus(value, covariance=np.diag(error[0] ** 2)), cb.consensus(value, error[0])
    assert_allclose(dense.calibrate(99, rng=0).p_value, plain.calibrate(99, rng=0).p_value)


@pytest.mark.parametrize("kind", [*METHODS, "additive", "predict"])
def test_a_long_batch_of_mixed_patterns_equals_its_members(kind):
    rng, shape = np.random.default_rng(6), (1100, 6)
    W, X, value = correlated(rng, 6), rng.normal(size=(6, 2)), 3 * rng.normal(size=shape)
    lower = np.where((rng.random(shape) < 0.2) & (np.arange(6) == 1), value - 1, NAN)
    value[np.isfinite(lower) | ((rng.random(shape) < 0.3) & (np.arange(6) == 4))] = NAN
    value[::7, 2], value[30] = 4e9, NAN

    def fit(rows):
        options = {"lower": lower[rows], "covariance": W}
        if kind == "predict":
            return cb.predict(value[rows], X, **options)
        return cb.consensus(value[rows], **options, **{"method" if kind in METHODS else "dispersion": kind})

    with pytest.warns(cb.FitWarning, match="1 of 1,100"):
        batch = everything(fit(slice(None)))
    for row in [*range(0, 1100, 91), 29, 31, 1099]:
        for name, figure in everything(fit(row)).items():
            assert_array_equal(batch[name][row], figure, err_msg=f"{name} of {row}")


def test_a_large_batch_that_defers_sigma_equals_a_small_one():
    rng = np.random.default_rng(9)
    W, X, value = correlated(rng, 30), rng.normal(size=(30, 2)), rng.normal(size=(2300, 30))
    value[:, 3], value[2000:, 7] = NAN, NAN
    for fit in (partial(cb.consensus, covariance=W), partial(cb.predict, X=X, covariance=W)):
        large, small = fit(value), fit(value[::100])
        for name in FIGURES:
            assert_array_equal(getattr(large, name)[::100], getattr(small, name), err_msg=name)


@pytest.mark.parametrize("by", [None, np.arange(13) // 3])
@pytest.mark.parametrize("missing", [[], [0, 5]])
@pytest.mark.parametrize("kind", ["consensus", "predict", "dominated", "without"])
def test_the_one_matrix_of_a_large_batch_gives_the_biases_of_its_members(kind, missing, by):
    rng = np.random.default_rng(10)
    scale = rng.lognormal(0, 1, 13) * np.where((kind == "dominated") & (np.arange(13) == 2), 1e-7, 1)
    W, X = correlated(rng, 13) * np.outer(scale, scale), np.column_stack([np.ones(13), rng.normal(size=13)])
    value = 1e6 + scale * rng.normal(size=(5100, 13))
    value[:, missing] = value[[24, 1500], 7] = NAN
    value[47, 1], value[5099, 3] = np.inf, 4e12

    def fit(rows, workers=1):
        if kind == "predict":
            return cb.predict(value[rows], X, covariance=W, workers=workers)
        return cb.consensus(value[rows], covariance=W, workers=workers).without([4] * (kind == "without"))

    with pytest.warns(cb.FitWarning, match="1 of 5,100"):
        batch, shared = fit(slice(None)), fit(slice(None), 3)
    bias = batch.influence(by).bias
    assert_array_equal(shared.influence(by).bias, bias)
    assert np.isnan(bias[47]).all()
    for row in (0, 23, 24, 25, 48, 1500, 5099):
        alone = fit(row).influence(by).bias
        assert batch.estimate[row] == fit(row).estimate
        assert_allclose(bias[row], alone, rtol=0, atol=1e-12 * np.abs(alone).max())


@pytest.mark.parametrize("by", [None, np.arange(340) % 2])
def test_a_large_matrix_equals_the_definition(by):
    rng = np.random.default_rng(10)
    W, (value, _) = correlated(rng, 340), censored(3 * rng.normal(size=340), missing=range(5, 340, 50))
    influence = cb.consensus(value, covariance=W).influence(by=by)
    for row in range(2):
        kept = (np.arange(340) if by is None else by) != row
        exact, missing = kept & ~np.isnan(value), np.isnan(value[kept])
        ones, weighted = np.linalg.solve(W[np.ix_(exact, exact)], np.c_[exact, value][exact]).T
        assert influence.estimate[row] == pytest.approx(weighted.sum() / ones.sum(), rel=1e-9)
        shares = np.linalg.solve(W[np.ix_(kept, kept)], np.ones(kept.sum()))
        assert missing.any() or influence.risk[row] == 0
        if missing.any():
            # l′y is the best estimate from all the kept results, so its risk is the variance that they save.
            saved = 1 / ones.sum() - 1 / shares.sum()
            assert influence.risk[row] == pytest.approx(influence.sigma[row] ** 2 * saved, rel=1e-7)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_a_gross_outlier_costs_the_other_figures_nothing(scale):
    rng = np.random.default_rng(11)
    W, value = scale**2 * correlated(rng, 8), scale * rng.normal(size=8)
    for row in range(8):
        kept = np.arange(8) != row
        fit = cb.consensus(np.where(kept, value, 4e9 * scale), covariance=W)
        clean, influence = cb.consensus(value[kept], covariance=W[np.ix_(kept, kept)]), fit.influence()
        assert_allclose(influence.bias[row], fit.estimate - clean.estimate, rtol=1e-12)
        for name in ("estimate", "std_error", "sigma"):
            assert_allclose(getattr(influence, name)[row], getattr(clean, name), rtol=1e-12)


def test_heavy_censoring_widens_the_interval_as_it_does_for_errors():
    rng = np.random.default_rng(12)
    error = rng.uniform(0.8, 1.2, 60)
    value = 2 * error * rng.normal(size=60)
    options = {"value": np.where(value > -0.5, NAN, value), "lower": np.where(value > -0.5, -0.5, NAN)}
    dense, plain = cb.consensus(covariance=np.diag(error**2), **options), cb.consensus(error=error, **options)
    width = np.ptp(dense.conf_int())
    assert width > 1.05 * 2 * stats.t.ppf(0.975, dense.dof) * dense.std_error
    assert width == pytest.approx(np.ptp(plain.conf_int()), rel=2e-3)


def test_a_fit_keeps_its_own_matrix_and_pickles():
    rng = np.random.default_rng(7)
    W, value = correlated(rng, 40), rng.normal(size=40)
    expected, fit = cb.consensus(value, covariance=W.copy()), cb.consensus(value, covariance=W)
    W[:] = 0
    saved = pickle.dumps(fit)
    assert len(saved) < 1.5 * W.nbytes
    assert_same(pickle.loads(saved), expected, 0)


def test_a_data_frame_supplies_labels_and_must_be_aligned():
    frame = pd.DataFrame([[4, 1, 0], [1, 9, 2], [0, 2, 4]], index=list("abc"), columns=list("abc"))
    assert list(cb.consensus([1, 2, 4], covariance=frame).influence().labels) == list("abc")
    with pytest.raises(ValueError, match="different pandas indexes"):
        cb.consensus(pd.Series([1, 2, 4], index=list("cba")), covariance=frame)
    with pytest.raises(ValueError, match="columns of covariance"):
        cb.consensus([1, 2, 4], covariance=frame[list("cba")])


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([1, 1, 1], r"shape \(3,\), but there are 3 units"),
        (np.ones((2, 3, 3)), r"Give it shape \(3, 3\)\."),
        (np.diag([1, 0, 1]), r"Row 1 \('b'\): its variance.* is 0"),
        (np.diag([1, 1, NAN]), r"Row 2 \('c'\): its variance.* is nan"),
        ([[1, 0, NAN], [0, 1, 0], [0, 0, 1]], r"Rows 0 \('a'\) and 2 \('c'\).*missing or infinite"),
        ([[1, 0, 0], [0, 1, 0], [0, 0.5, 1]], r"Rows 1 \('b'\) and 2 \('c'\).*not symmetric"),
        ([[1, 2, 0], [2, 1, 0], [0, 0, 1]], r"Rows 0 \('a'\) and 1 \('b'\).*correlation is 2"),
        (np.ones((3, 3)), r"Rows 0 \('a'\) and 1 \('b'\).*correlation is 1"),
        (1.6 * np.eye(3) - 0.6, r"Row 2 \('c'\).*not positive definite"),
        ([[0.1, 0, 0.1], [0, 0.2, 0.2], [0.1, 0.2, 0.1 + 0.2]], r"Row 2 \('c'\).*not positive definite"),
    ],
)
def test_an_unusable_matrix_is_refused(matrix, message):
    with pytest.raises(ValueError, match=message):
        cb.consensus([1, 2, 3], covariance=matrix, labels=list("abc"))
    with pytest.raises(ValueError, match=message):
        cb.predict([1, 2, NAN], np.ones(3), covariance=matrix, labels=list("abc"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": [1, np.inf, 3, 4]}, "Row 1: the value is infinite"),
        ({"lower": [NAN, NAN, 0, NAN]}, "Row 2: it has both"),
        ({"y": [NAN] * 4}, "no exact result"),
        ({"X": [1, 1, 1, NAN]}, "Row 3: X is missing"),
        ({"target": [NAN, 1, 1, 1]}, "Row 0: its weight"),
        ({"X": [[1, 2]] * 4}, "column 1 is a combination of column 0"),
        ({"X": np.zeros(4)}, "column 0 is zero"),
        ({"y": [1, NAN, NAN, NAN], "lower": [NAN, 0, NAN, NAN]}, "cannot be estimated"),
        ({"variance": np.ones(4)}, "cannot be combined"),
        ({"y": np.ones(10_001), "X": np.ones(10_001)}, "the limit with `covariance` is 10,000"),
    ],
)
def test_other_bad_input_is_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        cb.predict(**{"y": [1, 2, 3, 4], "X": np.ones(4), "covariance": np.eye(4) + 1} | changes)


def test_a_deletion_of_high_leverage_that_leaves_no_freedom():
    arguments = {
        "y": np.array([2.77842401, -2.36475273, 2.21611428]),
        "X": np.vander([1.46747473, 0.17820475, 0.94155441], 2, increasing=True),
        "target": np.array([0.91821355, 0.86968319, -0.42929391]),
        "covariance": np.array(
            [[9.391, 0.19823, -0.82556], [0.19823, 0.17288, -0.237], [-0.82556, -0.237, 6.5917]]
        ),
    }
    fit = cb.predict(**arguments)
    assert_allclose(fit.influence().estimate[1], fit.without(1).estimate, rtol=1e-14)
