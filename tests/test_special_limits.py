"""`condbias.special` at infinite and huge limits, at rho = 0 and ±1, and on invalid input."""

import itertools

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_ndtr, ndtr

from condbias.special import bivariate_moments, log_orthant, orthant, truncated_moments

SIZES = [5e-324, 1e-300, 1e-20, 1, 1 + 2e-16, 39, 41, 1e3, 1e10, 1e17, 1e100, 1e154, 1e200, 1.7e308, inf]
EXTREMES = sorted([0, *SIZES, *np.negative(SIZES)])
INTERVALS = np.array(list(itertools.combinations(EXTREMES, 2)))
CORRELATIONS = [sign * size for size in (0, 1e-300, 0.3, 0.8, 0.999, 1 - 1e-16, 1) for sign in (-1, 1)]
LIMITS = np.array([-30, -2, -0.1, 0, 0.7, 2.9, 8, 35])


@pytest.mark.parametrize("rho", CORRELATIONS)
def test_infinite_limits(rho):
    assert_allclose(orthant(LIMITS, -inf, rho), ndtr(-LIMITS), rtol=1e-12)
    assert_allclose(log_orthant(-inf, 30 * LIMITS, rho), log_ndtr(-30 * LIMITS), rtol=1e-14, atol=1e-14)
    assert orthant(-inf, -inf, rho) == 1
    assert_array_equal(orthant(inf, EXTREMES, rho), 0)
    assert_array_equal(log_orthant(EXTREMES, inf, rho), -inf)
    assert_allclose(bivariate_moments(-inf, inf, -inf, inf, rho), [0, 0, 1, 1, rho], atol=1e-15)


@pytest.mark.parametrize("rho", CORRELATIONS)
@pytest.mark.parametrize("width", [1e-6, 1, inf])
def test_a_free_variable_follows_its_regression(rho, width):
    mean, variance = truncated_moments(LIMITS, LIMITS + width)
    mean1, mean2, var1, var2, cov = bivariate_moments(LIMITS, LIMITS + width, -inf, inf, rho)
    assert_allclose([mean1, mean2], [mean, rho * mean], atol=1e-10)
    assert_allclose([var1, var2], [variance, (1 - rho) * (1 + rho) + rho**2 * variance], rtol=1e-9)
    assert np.all(abs(cov - rho * variance) <= 1e-9 * np.sqrt(var1 * var2))


def test_independent_variables():
    h, k = np.meshgrid(LIMITS, LIMITS)
    assert_allclose(log_orthant(h, k, 0), log_ndtr(-h) + log_ndtr(-k), rtol=1e-14, atol=1e-14)
    mean1, mean2, var1, var2, cov = bivariate_moments(h, h + 1, -inf, k, 0)
    assert_allclose([mean1, var1], truncated_moments(h, h + 1), rtol=1e-13)
    assert_allclose([mean2, var2], truncated_moments(-inf, k), rtol=1e-13)
    assert_array_equal(cov, 0)


def test_perfect_correlation():
    h, k = np.meshgrid(LIMITS, LIMITS)
    assert_allclose(orthant(h, k, 1), ndtr(-np.maximum(h, k)), rtol=1e-12)
    assert_allclose(orthant(h, k, -1), np.maximum(ndtr(-h) - ndtr(k), 0), atol=1e-15)
    assert log_orthant(1, -1, -1) == -inf
    mean, variance = truncated_moments(1, 2)
    assert_allclose(bivariate_moments(0, 2, 1, 3, 1), [mean, mean, variance, variance, variance])
    assert_allclose(bivariate_moments(0, 2, -3, -1, -1), [mean, -mean, variance, variance, -variance])


@pytest.mark.parametrize(("region", "rho"), [((0, 1, 2, 3), 1), ((2, 3, 0, 1), 1), ((1, inf, 2, inf), -1)])
def test_a_rectangle_off_the_line_gives_the_limit(region, rho):
    assert_allclose(
        bivariate_moments(*region, rho), bivariate_moments(*region, rho * (1 - 1e-14)), atol=1e-12
    )


@pytest.mark.parametrize("far", [1e10, 1e50, 1e150])
def test_huge_limits_follow_their_asymptotes(far):
    assert_allclose(truncated_moments(-inf, -far), [-far, far**-2], rtol=1e-14)
    assert_allclose(log_orthant(far, far, 0.5), -(far**2) / 1.5, rtol=1e-14)
    assert_allclose(
        bivariate_moments(far, inf, far, inf, 0.5)[:4], [far, far, *[(1.5 / far) ** 2] * 2], rtol=1e-9
    )
    assert_allclose(bivariate_moments(far, inf, 0, inf, 0.5)[:4], [far, far / 2, far**-2, 0.75], rtol=1e-9)


def test_extreme_orthants_are_probabilities():
    grid = np.meshgrid(EXTREMES, EXTREMES, CORRELATIONS)
    probability = orthant(*grid)
    assert np.all((probability >= 0) & (probability <= 1))
    assert_allclose(np.exp(log_orthant(*grid)), probability, rtol=1e-12, atol=1e-300)


def test_extreme_moments_are_possible_ones():
    rng = np.random.default_rng(0)
    first, second = rng.choice(INTERVALS, (2, 50_000))
    mean1, mean2, var1, var2, cov = bivariate_moments(
        *first.T, *second.T, rng.choice(CORRELATIONS, len(first))
    )
    marginals = [(first, mean1, var1), (second, mean2, var2), (INTERVALS, *truncated_moments(*INTERVALS.T))]
    for limits, mean, variance in marginals:
        assert np.all(np.isfinite(mean) & (limits[:, 0] <= mean) & (mean <= limits[:, 1]))
        assert np.all((variance >= 0) & (variance <= 1 + 1e-9))
    assert np.all(abs(cov) <= np.sqrt(var1) * np.sqrt(var2) * (1 + 1e-9) + 1e-160)


@pytest.mark.parametrize(
    ("function", "valid"),
    [
        (orthant, [0, 0, 0.5]),
        (orthant, [inf, -inf, 1]),
        (log_orthant, [9, 9, 0]),
        (truncated_moments, [0, 1]),
        (truncated_moments, [-inf, inf]),
        (bivariate_moments, [0, 1, 0, 1, 0.5]),
        (bivariate_moments, [0, inf, -inf, 9, 0.5]),
        (bivariate_moments, [-inf, inf, -inf, inf, 0]),
    ],
)
def test_nan_in_any_input_gives_nan(function, valid):
    assert np.isnan(function(*np.where(np.eye(len(valid)), nan, valid))).all()


@pytest.mark.parametrize("rho", [1 + 3e-16, -1.5, inf])
def test_impossible_correlation_gives_nan(rho):
    assert np.isnan(
        [orthant(0, 0, rho), log_orthant(0, 0, rho), *bivariate_moments(0, inf, 0, inf, rho)]
    ).all()


@pytest.mark.parametrize("empty", [(1, 1), (2, 1), (inf, inf), (-inf, -inf), (inf, -inf)])
def test_empty_interval_gives_nan(empty):
    assert np.isnan(truncated_moments(*empty)).all()
    assert np.isnan([bivariate_moments(*empty, 0, inf, 0.5), bivariate_moments(0, 1, *empty, 0.5)]).all()
