import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import condbias as cb
from condbias._analyses.resampling import Limits, Simulator
from condbias._kernels.resampling import write_largest

nan = np.nan
# Unit 11 is a gross error.
VALUE = [10.2, 9.1, 10.9, nan, 9.7, nan, 10.4, 8.8, nan, 10.0, nan, 19.0, *(10 + np.sin(np.arange(24)))]
ERROR = np.array([0.5, 1, 0.8, 1, 0.6, 1, 0.7, 1.2, 1, 0.9, 1, 0.5, *[0.8] * 24])
LOWER, UPPER = np.full((2, 36), nan)
LOWER[[3, 8]], UPPER[[5, 8]] = (11, 9.5), (9, 10.5)
BOUNDS = {"lower": LOWER, "upper": UPPER}
DESIGN = np.column_stack([np.ones(36), np.cos(np.arange(36))])
COVARIANCE = np.outer(ERROR, ERROR) * (0.2 + 0.8 * np.eye(36))
KINDS = {
    "plain": lambda **more: cb.consensus(VALUE, ERROR, **more),
    "bounds": lambda **more: cb.consensus(VALUE, ERROR, **BOUNDS, **more),
    "no errors": lambda **more: cb.consensus(VALUE, **BOUNDS, **more),
    "missing errors": lambda **more: cb.consensus(
        VALUE, np.where(np.isnan(VALUE), nan, ERROR), **BOUNDS, **more
    ),
    "groups": lambda **more: cb.consensus(VALUE, ERROR, group=[1, 0, 1, 0] + [1] * 32, **BOUNDS, **more),
    "known sigma": lambda **more: cb.consensus(VALUE, ERROR, sigma=1, **BOUNDS, **more),
    "prior": lambda **more: cb.consensus(
        VALUE, ERROR, prior=cb.Prior(10, 4, sigma=1, dof=3), **BOUNDS, **more
    ),
    "additive": lambda **more: cb.consensus(VALUE, ERROR, dispersion="additive", **BOUNDS, **more),
    "deleted": lambda **more: cb.consensus(VALUE, ERROR, **BOUNDS, **more).without([0, 3]),
    "covariance": lambda **more: cb.consensus(VALUE, covariance=COVARIANCE, **BOUNDS, **more),
    "ratio": lambda **more: cb.predict(VALUE, 2 - np.arange(36) / 100, variance=ERROR, **BOUNDS, **more),
    "regression": lambda **more: cb.predict(VALUE, DESIGN, **BOUNDS, **more),
    "correlated regression": lambda **more: cb.predict(VALUE, DESIGN, covariance=COVARIANCE, **more),
}


@pytest.mark.parametrize("method", ["joint", "pairwise"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_fit_singles_out_a_gross_error(kind, method):
    fit = KINDS[kind](method=method)
    result = fit.calibrate(99, rng=1)
    assert_array_equal(result.measure, fit.influence().measure)
    assert result.p_value[11] <= 0.05
    assert np.nanmedian(result.p_value) > 0.5
    for level in (0.005, 0.01, 0.05, 0.07, 0.29, 0.57, 0.999):
        assert_array_equal(result.measure > result.threshold(level), result.p_value <= level)


@pytest.mark.parametrize("method", ["joint", "pairwise"])
@pytest.mark.parametrize("shift", [-8, -100, 100])
def test_an_outlier_that_inflates_sigma_is_flagged_among_bounds(method, shift):
    data = cb.study.intercomparison(2, 1, censored=0.1, error_spread=0)
    value, outlier = data.value[0], np.nanargmin(data.value)
    value[outlier] = shift
    result = cb.consensus(value, data.error[0], lower=data.lower[0], method=method).calibrate(199, rng=0)
    assert np.flatnonzero(result.flagged(0.01)).tolist() == [outlier]


def test_with_equal_errors_it_is_grubbs_test():
    value = np.random.default_rng(0).normal(size=20)
    t = stats.t.isf(0.05 / 40, 18)
    critical = 19 / np.sqrt(20) * t / np.sqrt(18 + t**2)
    threshold = cb.consensus(value).calibrate(40_000, rng=0).threshold()
    assert threshold == pytest.approx(critical * value.std(ddof=1) / 19, rel=0.005)


def test_with_known_sigma_and_two_results_it_is_the_normal_test():
    result = cb.consensus([0, 9], [3, 4], sigma=1).calibrate(40_000, rng=0)
    assert result.p_value[0] == pytest.approx(2 * stats.norm.sf(9 / 5), abs=0.005)


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ({"scatter": 0.3}, "joint"),
        ({"groups": [12, 5, 3], "technique_bias": 2.0}, "joint"),
        ({"censored": 0.1, "error_spread": 0}, "pairwise"),
    ],
)
def test_the_smallest_p_value_is_uniform_in_clean_data(options, method):
    data = cb.study.intercomparison(7, 400, 20, **options)
    fit = cb.consensus(data.value, data.error, lower=data.lower, group=data.group, method=method)
    smallest = fit.calibrate(99, rng=7).p_value.min(axis=1)
    assert stats.kstest(smallest - 0.005, "uniform").pvalue > 0.01


def test_shift_scale_and_workers_change_nothing():
    def p_value(shift, scale, workers):
        value, lower = (scale * (np.array(column) + shift) for column in (VALUE[:11], LOWER[:11]))
        fit = cb.consensus(value, scale * ERROR[:11], lower=lower, method="pairwise", workers=workers)
        return fit.calibrate(15_000, rng=3).p_value

    assert_array_equal(p_value(0, 1, 1), p_value(0, 1, 2))
    assert_allclose(p_value(1e6, 1e-12, 1), p_value(0, 1, 1), atol=2e-4)


def test_a_common_limit_is_applied_to_every_simulated_result():
    data = cb.study.intercomparison(1, 1, censored=0.3, side="upper")
    simulator = Simulator(cb.consensus(data.value[0], data.error[0], upper=data.upper[0])._problem)
    rng, limit = np.random.default_rng(0), np.nanmax(data.upper)
    values = simulator.values(rng, 50)
    batch = simulator.report(rng, values)
    assert_array_equal(batch.value, np.where(values < limit, nan, values))
    assert_array_equal(batch.upper, np.where(values < limit, limit, nan))


def test_unseen_limits_follow_the_kaplan_meier_estimate():
    limits = Limits(np.array([0.0, 1, 2, 3, 4]), np.array([False, True, False, True, False]))
    places, drawn = limits.exceeded(np.random.default_rng(0), np.full((20_000, 5), 9.0))
    shares = [
        [np.sum((places % 5 == unit) & (drawn == limit)) / 20_000 for limit in (1, 3)] for unit in range(5)
    ]
    assert_allclose(shares, [[1 / 4, 3 / 8], [1, 0], [0, 1 / 2], [0, 1], [0, 0]], atol=0.01)


def test_simulated_results_have_the_given_covariance():
    fit = cb.consensus(np.arange(36), covariance=COVARIANCE, sigma=2)
    values = Simulator(fit._problem).values(np.random.default_rng(0), 50_000)
    assert_allclose(np.cov(values.T), 4 * COVARIANCE, atol=0.1)


def test_a_group_that_is_easily_censored_whole_leaves_a_finite_threshold():
    fit = cb.consensus(
        [1, 2, 3, 2.5, 4.9, nan, nan], [1] * 7, lower=[nan] * 5 + [5, 5], group=list("aaaabbb")
    )
    assert np.isfinite(fit.calibrate(499, rng=0).threshold(0.002))


@pytest.mark.parametrize("value", [[100, 101], [100, 100, 100]])
def test_nothing_stands_out_of_two_or_identical_results(value):
    assert (cb.consensus(value, np.arange(len(value)) + 1).calibrate(99, rng=0).p_value == 1).all()


def test_a_failed_replicate_leaves_the_others_alone():
    value = np.array([VALUE, VALUE, VALUE])
    whole = cb.consensus(value, ERROR).calibrate(99, rng=2)
    value[1, 0] = np.inf
    with pytest.warns(cb.FitWarning):
        result = cb.consensus(value, ERROR).calibrate(99, rng=2)
    assert_array_equal(result.p_value[::2], whole.p_value[::2])
    assert_array_equal(result.p_value[0], cb.consensus(VALUE, ERROR).calibrate(99, rng=2).p_value)
    assert np.isnan(result.p_value[1]).all()
    assert np.isnan(result.threshold()).tolist() == [False, True, False]
    assert "2 of 3 fits" in repr(result)


@pytest.mark.parametrize("width", [1, 3, 4, 5, 57])
def test_the_largest_magnitude_passes_over_nan(width):
    rng = np.random.default_rng(width)
    rows = np.where(rng.random((200, width)) < 0.3, nan, rng.normal(size=(200, width)))
    rows[0], rows[1] = nan, 0.0
    write_largest(rows, largest := np.empty(200))
    assert_array_equal(largest, np.fmax.reduce(abs(rows), axis=1))


def test_refusals():
    fit = cb.consensus(VALUE, ERROR)
    with pytest.raises(ValueError, match="whole number"):
        fit.calibrate(0)
    with pytest.raises(ValueError, match="past the limit"):
        fit.calibrate(10**9)
    with pytest.raises(ValueError, match="rng is"):
        fit.calibrate(rng="seed")
    with pytest.raises(ValueError, match="between 0 and 1"):
        fit.calibrate(9).threshold(5)
    with pytest.raises(ValueError, match="no estimate"):
        fit.without(range(36)).calibrate()
    with pytest.raises(ValueError, match="no scatter"):
        cb.predict([0.1, 0.2, 0.3, nan], [1, 2, 3, 4]).calibrate()


def test_verdicts():
    fit = cb.consensus(VALUE, ERROR, labels=[f"lab {i}" for i in range(36)])
    result = pickle.loads(pickle.dumps(fit.calibrate(999, rng=0)))
    assert "simulations): lab 11." in result.verdict()
    assert result.to_pandas().columns.tolist() == ["label", "measure", "p_value"]
    assert repr(fit.without(11).calibrate(999, rng=0)).startswith("No influence is larger")
    assert repr(fit.calibrate(9)).startswith("No verdict")
    assert cb.consensus([5], [1]).calibrate(99).verdict().startswith("No verdict: deleting")
