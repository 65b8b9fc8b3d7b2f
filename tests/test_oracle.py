"""The oracle against a worked example, against mpmath's quadrature, and against its own other routes."""

import math

import numpy as np
import pytest
from oracle import biases, fits
from oracle.integration import Box, Truncated
from oracle.linear import Prior, mp, precise

NAN = math.nan
# Invented numbers.
VALUE = [38200, 39900, 36100, 40400, 37650, NAN, NAN, NAN, 23500, 34800, 31200, 36900, NAN, NAN]
ERROR = [450, 600, 300, 900, 500, NAN, NAN, 700, 400, 800, 650, 1500, NAN, NAN]
MEDIANS = np.array([450, 600, 300, 900, 500, 550, 550, 700, 400, 800, 650, 1500, 725, 725])
LOWER = [NAN] * 5 + [41000, 37000, 39000] + [NAN] * 4 + [35000, 26000]
GROUP = ["AMS"] * 8 + ["LSC"] * 6
INDICATORS = np.repeat(np.eye(2), [8, 6], axis=0)


def figures(fit):
    return fit.estimate, math.sqrt(fit.risk), fit.std_error, fit.sigma


@pytest.mark.parametrize(
    ("method", "error", "lower", "deleted", "expected"),
    [
        ("pairwise", ERROR, LOWER, [], (35720.298722, 296.424211, 1939.645019, 6.60631078)),
        ("pairwise", ERROR, LOWER, [8], (37360.329909, 211.205557, 842.147206, 3.41754354)),
        ("pairwise", ERROR, None, [], (34384.272580, 576.620561, 1939.645019, 6.60631078)),
        ("joint", ERROR, LOWER, [], (36078.783170, 494.649953, 1961.420688, 8.17743482)),
        ("joint", ERROR, LOWER, [8], (37728.376896, 346.258632, 914.687308, 4.60509269)),
        ("joint", MEDIANS, LOWER, [], (36052.136621, 404.771059, 1947.374601, 8.42110524)),
    ],
)
def test_worked_consensus(method, error, lower, deleted, expected):
    fit = fits.consensus(VALUE, error, lower=lower, group=GROUP, method=method).without(deleted)
    assert figures(fit)[:3] == pytest.approx(expected[:3], abs=1e-6)
    assert fit.sigma == pytest.approx(expected[3], abs=1e-8)


def test_worked_prediction():
    target = MEDIANS**-2.0 / (MEDIANS**-2.0).sum()
    options = {"target": target, "variance": MEDIANS**2, "lower": LOWER}
    assert fits.predict(VALUE, INDICATORS, **options).estimate == pytest.approx(36056.757895, abs=1e-6)
    known = fits.predict(VALUE, INDICATORS, sigma=9, **options)
    assert (known.estimate, known.std_error) == pytest.approx((36140.3312, 434.0886), abs=1e-4)


@pytest.mark.parametrize("deviation", [1e-9, 1e-6, 0.03, 1.0, 1e6])
@pytest.mark.parametrize(
    ("start", "width"), [(-50, 1e9), (-1, 1e9), (4, 1e9), (1e3, 1e9), (1e6, 1e9), (0.3, 1e-6), (1e3, 1e-3)]
)
def test_integration_over_a_factor_gives_the_univariate_moments(deviation, start, width):
    scale, a, b = mp.hypot(1, deviation), mp.mpf(start), mp.mpf(start) + width
    mass = mp.ncdf(-a) - mp.ncdf(-b)
    mean = (mp.npdf(a) - mp.npdf(b)) / mass
    variance = 1 + (a * mp.npdf(a) - b * mp.npdf(b)) / mass - mean**2
    limits = np.array([a * scale]), np.array([b * scale])
    found = Truncated(Box(precise([[1]]), np.array([[deviation]]), np.ones(1), *limits))
    form = precise([0]), np.array([1 / scale])
    assert abs(found.mean(form) - mean) < 1e-10 * mp.sqrt(variance)
    assert found.covariance(form, form) == pytest.approx(float(variance), rel=1e-10, abs=0)
    assert found.log_probability == pytest.approx(float(mp.log(mass)), rel=1e-12, abs=1e-10)


@pytest.mark.parametrize(("exact", "winner"), [([0, 0.5], 1), ([0, 0.5, 0.1, 0.2], 0)])
def test_sigma_is_the_higher_of_two_peaks(exact, winner):
    gap, error = [NAN] * len(exact), [0.1, 10] * (len(exact) // 2) + [NAN] * 3
    fit = fits.consensus(exact + [NAN] * 3, error, lower=[*gap, 85, 85, -86], upper=[*gap, 86, 86, -85])
    grid = np.linspace(-2, 6, 41)
    heights = np.array([fit.method.log_likelihood(x) for x in grid])
    peaks = grid[1:-1][np.diff(np.sign(np.diff(heights))) < 0]
    assert len(peaks) == 2
    assert math.log(fit.sigma) == pytest.approx(peaks[winner], abs=0.2)
    assert fit.method.log_likelihood(math.log(fit.sigma)) >= heights.max()


@pytest.mark.parametrize("bounds", [2, 3, 4])
def test_mixing_the_columns_of_a_stratified_design_changes_nothing(bounds):
    lower = np.array(LOWER)
    lower[[5, 13, 6][: 5 - bounds]] = NAN
    plain = fits.predict(VALUE, INDICATORS, variance=MEDIANS**2, lower=lower)
    # A vanishing covariance joins the strata, so that the general routes must run.
    covariance = np.diag(MEDIANS**2) + 1e-6
    mixed = fits.predict(VALUE, INDICATORS @ [[1, 2], [-1, 3]], covariance=covariance, lower=lower)
    assert figures(mixed) == pytest.approx(figures(plain), rel=1e-7)


def test_the_grid_over_coefficients_agrees_with_the_grid_over_units():
    X = np.vander([0, 1, 2, 3, 4, 5, 6, 1.5, 3.5, 5.5, 7], 3)
    y = [1, 2.5, 2.7, 4.4, 4.9, 6.5, 6.8, NAN, NAN, NAN, NAN]
    bounds = {"lower": [NAN] * 7 + [3, NAN, 6, NAN], "upper": [NAN] * 8 + [4, 6.5, NAN]}
    dense = fits.predict(y, X, covariance=np.eye(11) + 1e-13, **bounds)
    assert figures(fits.predict(y, X, **bounds)) == pytest.approx(figures(dense), rel=1e-7)


def test_two_results_that_agree_keep_their_quoted_errors():
    assert fits.consensus([100, 101], [5, 5]).conf_int() == pytest.approx((93.57, 107.43), abs=0.005)


def test_a_joint_prior_is_one_more_result():
    with_prior = fits.consensus(VALUE, MEDIANS, lower=LOWER, prior=Prior(30000, 250**2))
    with_result = fits.consensus([*VALUE, 30000], [*MEDIANS, 250], lower=[*LOWER, NAN])
    assert with_prior.conf_int() == pytest.approx(with_result.conf_int(), rel=1e-12)


def test_additive_dispersion_brings_the_scatter_to_one():
    assert fits.consensus([0, 3, 6], [1, 1, 1], dispersion="additive").tau == pytest.approx(math.sqrt(8))
    assert fits.consensus(VALUE, ERROR, lower=LOWER, dispersion="additive").scatter == pytest.approx(1)


def test_biases_of_an_expansion_estimator():
    fit = fits.predict([1, 2, 9, NAN, NAN, NAN], np.ones(6))
    assert biases.conditional_bias(fit, [2], 5) == pytest.approx(6 * (9 - 5))
    assert biases.frequentist_bias(fit, [2]) == pytest.approx(2 * (9 - 4))
    assert biases.robust_estimate(fit) == pytest.approx(24 - (5 - 3) / 2)
