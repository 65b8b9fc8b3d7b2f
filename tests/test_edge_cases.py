"""Unusual but valid problems, whose answers are known in closed form."""

from fractions import Fraction

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal
from samples import KINDS, assert_same_bits, every_figure, sample
from scipy import stats

import condbias as cb
from condbias import Status

each_method = pytest.mark.parametrize("method", ["joint", "pairwise"])
Z = stats.norm.ppf(0.975)


@each_method
def test_identical_values(method):
    fit = cb.consensus([0.1] * 4, 2.0, method=method)
    assert (fit.estimate, fit.sigma, fit.risk, fit.status) == (0.1, 0, 0, Status.OK)
    assert_allclose(fit.conf_int(), [0.1 - Z, 0.1 + Z])
    assert_array_equal(fit.influence().bias, 0)
    assert_allclose(fit.influence().std_error, 2 / np.sqrt(3))
    assert cb.consensus([0.1] * 4, method=method).conf_int() == (0.1, 0.1)


@each_method
def test_two_results(method):
    fit = cb.consensus([100, 101], [5, 5], method=method)
    assert_allclose(fit.conf_int(), [100.5 - 6.93, 100.5 + 6.93], atol=0.005)
    influence = fit.influence()
    assert_allclose([influence.estimate, influence.std_error], [[101, 100], [5, 5]])
    assert np.isnan(influence.sigma).all()
    assert_array_equal(influence.status, Status.NO_SIGMA)


@each_method
def test_one_result(method):
    fit = cb.consensus([7], [2], method=method)
    assert (fit.estimate, fit.std_error, fit.dof) == (7, 2, 0)
    assert_allclose(fit.conf_int(), [7 - 2 * Z, 7 + 2 * Z])
    assert np.isnan([fit.sigma, fit.birge_ratio, *fit.influence().bias]).all()
    assert_array_equal(fit.influence().status, Status.NO_EXACT)


def test_one_exact_result_with_a_bound():
    fit = cb.consensus([10, nan], [3, 4], lower=[nan, 12])
    predicted = stats.truncnorm(2 / 5, inf, loc=10, scale=5)
    share = 9 / 25
    assert_allclose(fit.estimate, 10 + share * (predicted.mean() - 10))
    assert_allclose(fit.risk, share**2 * predicted.var())
    assert_allclose(fit.std_error**2, 16 * share + fit.risk)
    assert_allclose(fit.conf_int(), fit.estimate + Z * fit.std_error * np.array([-1, 1]))
    assert_allclose(fit.influence().estimate, [nan, 10])
    assert np.isnan(fit.sigma)


@each_method
@pytest.mark.parametrize("side", [1, -1])
def test_a_bound_a_thousand_deviations_away(method, side):
    deviation = np.sqrt(1 + 1 / 3)
    limit = {"lower" if side > 0 else "upper": [nan, nan, nan, side * 1000 * deviation]}
    fit = cb.consensus([-1, 0, 1, nan], 1, sigma=1, method=method, **limit)
    assert_allclose(fit.estimate, side * deviation * (1000 + 1e-3 - 2e-9) / 4, rtol=1e-12)
    assert_allclose(fit.risk, deviation**2 * (1e-6 - 6e-12) / 16, rtol=1e-7)
    assert_allclose(fit.influence().estimate[3], 0, atol=1e-9)


@each_method
def test_errors_spanning_twelve_orders_of_magnitude(method):
    error = 10.0 ** np.arange(-6, 7, 3)
    value = 1 + error * [0.3, -1, 2, 0.5, -2]

    def mean(rows):
        weights = {row: Fraction(error[row]) ** -2 for row in rows}
        return sum(weight * Fraction(value[row]) for row, weight in weights.items()) / sum(weights.values())

    fit, rows = cb.consensus(value, error, method=method), set(range(5))
    assert_allclose(fit.estimate, float(mean(rows)), rtol=1e-15)
    assert_allclose(fit.influence().bias, [float(mean(rows) - mean(rows - {row})) for row in rows], rtol=1e-9)


@each_method
@pytest.mark.parametrize("limit", [nan, inf, -inf])
def test_nan_or_an_infinity_leaves_a_side_open(method, limit):
    plain = {"value": [1, 2, 4, nan], "error": 1, "method": method}
    for side, other in (("lower", "upper"), ("upper", "lower")):
        bounded = {**plain, side: [nan, nan, nan, 3]}
        assert_same_bits(
            every_figure(cb.consensus(**bounded, **{other: limit})), every_figure(cb.consensus(**bounded))
        )


def test_a_census_has_nothing_to_predict():
    fit = cb.predict([1, 2, 4], [1, 2, 3], target="mean")
    assert_allclose([fit.estimate, *fit.conf_int()], 7 / 3)
    assert (fit.risk, fit.std_error) == (0, 0)


def test_x_is_used_as_given():
    assert_allclose(cb.predict([3, 5, nan], [1, 2, 3]).coef, [13 / 5])


@each_method
def test_a_deletion_returns_what_it_still_determines(method):
    fit = cb.consensus([1, 2, 4, 5, nan], 1, lower=[nan] * 4 + [6], group=list("aaabb"), method=method)
    influence = fit.influence()
    assert_array_equal(influence.status, [0, 0, 0, Status.UNDETERMINED, 0])
    assert_array_equal(np.isnan(influence.bias), influence.status != 0)
    assert influence.ranking[-1] == 3
    assert fit.without(3).status is Status.UNDETERMINED
    assert_allclose(fit.without([3, 4]).estimate, 7 / 3)
    assert fit.without(range(5)).status is Status.NO_EXACT


@pytest.mark.parametrize(
    "positions",
    [[1, 3], (3, 1), {1, 3}, range(1, 4, 2), [1, -2], np.uint8([1, 3]), [False, True, False, True, False]],
)
def test_ways_to_give_positions(positions):
    fit = cb.consensus([1, 20, 2, 30, 6], 1)
    assert fit.without(positions).estimate == fit.without(iter(positions)).estimate == 3
    assert fit.without(1).without(3).without(1).estimate == 3


def test_without_nothing():
    assert_allclose(cb.consensus([1, 2, 6], 1).without([]).estimate, 3)


@pytest.mark.parametrize("factor", [1e50, 1e-50])
@pytest.mark.parametrize("kind", KINDS)
def test_scaling_the_data_scales_the_answers(kind, factor):
    function, keywords = sample(kind)
    powers = {"value": 1, "y": 1, "error": 1, "lower": 1, "variance": 2}
    scaled = {name: keywords[name] * factor**power for name, power in powers.items() if name in keywords}
    expected, found = every_figure(function(**keywords)), every_figure(function(**keywords | scaled))
    for name, figure in expected.items():
        power = {"risk": 2, "sigma": 0, "dof": 0, "status": 0, "ranking": 0}.get(name.split(".")[-1], 1)
        assert_allclose(found[name] / factor**power, figure, rtol=1e-7, atol=1e-7, err_msg=name)


def test_a_negative_risk_is_reported_and_not_clipped():
    bounds = {"variance": [1, 1, 0.01, 0.01, 0.01], "lower": [nan, nan, -5, 2, -5]}
    design, target = [[1, 0], [0, 1], [0, -2], [0, 1], [0, 1]], [0, 0, 1, -1, 2]
    fit = cb.predict([0, 0, nan, nan, nan], design, **bounds, target=target, sigma=1, method="pairwise")
    with pytest.warns(cb.FitWarning, match='negative risk.*method="joint"') as caught:
        assert np.isnan([*fit.conf_int(), fit.risk, fit.std_error]).all()
    assert [warning.filename for warning in caught] == [__file__]
    assert np.isfinite(fit.estimate)
    assert fit.status is Status.NEGATIVE_RISK
    assert "negative risk" in str(fit)


def test_an_integral_beyond_double_precision_is_right_or_reported():
    def without_second(scale):
        value, lower, upper = scale * np.array([[nan, 10.6, nan, 9.2], [5, nan, 20, nan], [7, nan, nan, nan]])
        influence = cb.consensus(value, [1, 1.6, 1.3, 0.6], lower=lower, upper=upper).influence()
        return influence.estimate[1] / scale, influence.status[1]

    estimate, status = without_second(1e20)
    assert_allclose(estimate, nan if status == Status.NOT_CONVERGED else without_second(1e10)[0])


def test_a_pairwise_prior_alone_gives_no_error():
    fit = cb.consensus([nan], [1], upper=[1], method="pairwise", prior=cb.Prior(1, 10, sigma=1, dof=2))
    assert np.isnan(fit.std_error)
    assert fit.status is not Status.OK


def test_a_prior_that_is_left_alone_predicts_nothing():
    influence = cb.consensus([5.0], [1.0], prior=cb.Prior(3, 4)).influence()
    assert (influence.estimate[0], influence.risk[0]) == (3, 0)
    assert np.isnan(cb.consensus([5.0], [1.0], prior=cb.Prior(3, 4), method="pairwise").influence().risk[0])


@pytest.mark.parametrize("errors", [{"error": np.ones(3)}, {"covariance": np.eye(3)}])
def test_an_additive_scatter_that_only_tends_to_one_has_no_tau(errors):
    given = {"value": [0, np.nan, np.nan], "lower": [np.nan, 5, 9], "dispersion": "additive", **errors}
    assert 900 < cb.consensus(**given, prior=cb.Prior(sigma=0.999, dof=3)).tau < 1100
    with pytest.raises(ValueError, match="could not be solved"):
        cb.consensus(**given, prior=cb.Prior(sigma=1, dof=3))
