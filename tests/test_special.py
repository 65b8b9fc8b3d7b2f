"""`condbias.special` against the mpmath oracle and the shared reference tables."""

import math

import mpmath as mp
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy import inf
from oracle import normal

from condbias.special import bivariate_moments, log_orthant, orthant, truncated_moments


def powers_of_ten(low, high):
    return st.floats(low, high).map(lambda power: 10.0**power)


def either_sign(values):
    return st.builds(math.copysign, values, st.sampled_from([-1, 1]))


limits = st.one_of(st.floats(-4, 4), st.floats(-40, 40), either_sign(powers_of_ten(-3, 6)))
correlations = st.one_of(st.floats(-0.95, 0.95), either_sign(powers_of_ten(-15, -1).map(lambda gap: 1 - gap)))
widths = st.one_of(st.just(inf), st.floats(0.01, 6), powers_of_ten(-9, 0))


@st.composite
def corners(draw):
    """Half lie along the distribution's ridge, where both limits matter however strong the correlation."""
    h, rho = draw(limits), draw(correlations)
    return h, draw(limits | st.floats(-6, 6).map(lambda z: rho * h + z * math.sqrt(1 - rho**2))), rho


def assert_probability(h, k, rho, log_p):
    with mp.workdps(30):
        p = mp.exp(log_p)
        assert abs(float(log_orthant(h, k, rho)) - log_p) <= 1e-11 + 1e-14 * abs(log_p)
        assert abs(float(orthant(h, k, rho)) - p) <= min(1e-15, 1e-11 * max(p, 1e-300))


def assert_marginal(mean, variance, true_mean, true_variance, tolerance=1e-9):
    assert abs(mean - true_mean) <= tolerance * mp.sqrt(true_variance) + 2 * np.spacing(abs(mean))
    assert abs(variance / true_variance - 1) <= tolerance


def assert_moments(region, truth):
    mean1, mean2, var1, var2, cov = bivariate_moments(*region)
    assert_marginal(mean1, var1, truth[0], truth[2])
    assert_marginal(mean2, var2, truth[1], truth[3])
    assert abs(cov - truth[4]) <= 1e-9 * mp.sqrt(truth[2] * truth[3])


@given(corners())
@example((0.5, -0.3, 0.44))
@example((0.5, -0.3, 0.74))
@example((-1.0, -1.2, -0.92))
@example((-0.042, -0.042, 0.9336))
@example((0.0007, -0.0385, -0.942))
@example((3.0, 3.0, -0.92))
@example((20.0, 5.0, 0.6))
@example((5.0, -8.0, -0.9))
@example((-2.0, -2.0, 0.97))
@example((1.0, -1.000001, -1 + 1e-13))
@example((1e10, 3e9, 0.3))
def test_orthants_match_the_oracle(corner):
    h, k, rho = corner
    log_p, *moments = normal.rectangle(h, inf, k, inf, rho)
    assert_probability(h, k, rho, log_p)
    assert_moments((h, inf, k, inf, rho), moments)


@given(corners(), widths, widths, st.booleans())
@example((-1.0, 0.2, 0.5), 1.5, 2.0, False)
@example((2.0, 2.5, -0.8), 0.05, 0.05, False)
@example((1000.0, 0.0, 0.1), inf, 100.0, True)
def test_rectangles_match_the_oracle(corner, width1, width2, mirrored):
    h, k, rho = corner
    region = (h, h + width1, -k - width2, -k, -rho) if mirrored else (h, h + width1, k, k + width2, rho)
    assert_moments(region, normal.rectangle(*region)[1:])


@given(limits, widths, st.booleans())
@example(0.2, 0.9, False)
@example(0.2, 0.91, False)
@example(3e9, inf, True)
def test_intervals_match_the_oracle(lower, width, mirrored):
    region = (-lower - width, -lower) if mirrored else (lower, lower + width)
    assert_marginal(*truncated_moments(*region), *normal.interval(*region)[1:], tolerance=1e-12)


def test_orthant_at_the_origin_is_an_arcsine():
    rho = np.linspace(-1, 1, 2001)
    np.testing.assert_allclose(orthant(0, 0, rho), np.arccos(-rho) / (2 * np.pi), rtol=0, atol=1e-15)


def read_reference(shared, name, columns):
    return np.loadtxt(shared / "reference" / name, delimiter=",", skiprows=1, usecols=columns).tolist()


def test_reference_orthants(shared):
    for row in read_reference(shared, "bvn_orthant.csv", range(4)):
        assert_probability(*row)


def test_reference_intervals(shared):
    for lower, upper, *truth in read_reference(shared, "truncnorm_moments.csv", range(4)):
        assert_marginal(*truncated_moments(lower, upper), *truth, tolerance=1e-12)


def test_reference_rectangles(shared):
    for row in read_reference(shared, "bvn_moments.csv", range(1, 11)):
        assert_moments(row[:5], row[5:])


def test_the_oracle_matches_the_reference(shared):
    for row in read_reference(shared, "bvn_moments.csv", range(1, 11))[::12]:
        assert [float(value) for value in normal.rectangle(*row[:5])[1:]] == pytest.approx(row[5:], rel=1e-12)


@pytest.mark.parametrize("reach", [3, 30])
def test_four_quarters_add_up_to_the_whole(reach):
    """Thousands of points at no oracle's cost. The quarters go to different rules, which must agree."""
    rng = np.random.default_rng(reach)
    h, k = rng.uniform(-reach, reach, (2, 20_000))
    rho = np.sin(rng.uniform(-np.pi / 2, np.pi / 2, h.size))
    np.testing.assert_allclose(orthant(h, k, rho) + orthant(h, -k, -rho), orthant(h, -inf, 0), rtol=1e-11)
    totals = 0
    for sign1, sign2 in (1, 1), (1, -1), (-1, 1), (-1, -1):
        quarter = sign1 * h, sign2 * k, sign1 * sign2 * rho
        x, y, xx, yy, xy = bivariate_moments(quarter[0], inf, quarter[1], inf, quarter[2])
        raw = [x**0, sign1 * x, sign2 * y, xx + x * x, yy + y * y, sign1 * sign2 * (xy + x * y)]
        totals += orthant(*quarter) * np.array(raw)
    np.testing.assert_allclose(totals, np.broadcast_arrays(1, 0, 0, 1, 1, rho), atol=1e-12, rtol=0)


def test_two_halves_of_a_rectangle_mix_to_the_whole():
    """The mixing weight follows from one mean, and must then explain the other four moments."""
    rng = np.random.default_rng(0)
    lower1, lower2 = rng.uniform(-6, 6, (2, 20_000))
    left, right, height = 10 ** rng.uniform(-2, 0.7, (3, lower1.size))
    rho = rng.uniform(-0.999, 0.999, lower1.size)
    cut, upper1 = lower1 + left, lower1 + left + right
    whole, first, second = (
        np.array(bivariate_moments(low, high, lower2, lower2 + height, rho))
        for low, high in [(lower1, upper1), (lower1, cut), (cut, upper1)]
    )
    gap1, gap2 = (second - first)[:2]
    share = (whole[0] - first[0]) / gap1
    mixed = first + share * (second - first)
    mixed[2:] += share * (1 - share) * np.array([gap1 * gap1, gap2 * gap2, gap1 * gap2])
    spread1, spread2 = np.sqrt(whole[2:4]) + np.abs([gap1, gap2])
    scale = np.array([spread1, spread2, spread1**2, spread2**2, spread1 * spread2])
    assert np.max(np.abs(mixed - whole) / scale) < 1e-9
