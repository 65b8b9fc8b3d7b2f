"""A missing error is a mixture, which can give the likelihood of σ two peaks."""

import pytest
from comparison import assert_row, figures
from numpy import nan
from oracle import fits

import condbias as cb


@pytest.mark.parametrize("exact", [[0, 0.5], [0, 0.5, 0.1, 0.2]], ids=["the wider peak", "the narrower peak"])
def test_the_higher_peak_is_taken(exact):
    gap = [nan] * len(exact)
    data = {"value": [*exact, nan, nan, nan], "error": [0.1, 10] * (len(exact) // 2) + [nan] * 3}
    data |= {"lower": [*gap, 85, 85, -86], "upper": [*gap, 86, 86, -85]}
    fit, expected = cb.consensus(**data), fits.consensus(**data)
    assert_row(figures(fit), expected)
    last = {name: column[-1] for name, column in figures(fit.influence()).items()}
    assert_row(last, expected.without([len(exact) + 2]))


def test_a_deletion_can_move_sigma_to_the_other_peak():
    value = [0.342, 0.432, -6.055, 0.234, -1.935, 5.737, -0.059, 0.046, 2.115, *[nan] * 6]
    error = [5.639, 0.857, 6.445, 0.12835, 2.747, 3.015, 1.041, 0.779, 1.439, *[nan] * 6]
    lower, upper = [*[nan] * 14, -5.384], [*[nan] * 11, 62.5, -0.996, -3.260, -4.913]
    fit = cb.consensus(value, error, lower=lower, upper=upper)
    expected = fits.consensus(value, error, lower=lower, upper=upper).without([8])
    assert expected.sigma < 1 < 1.3 < fit.sigma
    assert_row({name: column[8] for name, column in figures(fit.influence()).items()}, expected)


def test_deleting_an_outlier_can_uncover_a_distant_peak():
    data = {"value": [-78.87, 7.92, 1.436, nan, nan], "error": [7.93, 3.2, 0.2169, nan, nan]}
    data |= {"lower": [nan, nan, nan, 30.98, -0.858], "upper": [nan, nan, nan, 43.26, -0.665]}
    row = {name: column[0] for name, column in figures(cb.consensus(**data).influence()).items()}
    assert_row(row, fits.consensus(**data).without([0]))


def test_a_far_interval_whose_error_may_be_tiny_does_not_trap_the_search():
    fit = cb.consensus(
        [115, 0.0133, nan, -3e-7, 594],
        [85, 0.01, nan, 2e-6, 1081],
        lower=[nan, nan, 4e9, nan, nan],
        upper=[nan, nan, 4e9 + 4, nan, nan],
    ).without(3)
    assert fit.status == cb.Status.OK
    assert fit.estimate == pytest.approx(0.0133, rel=0.01)


def test_deleting_the_one_precise_result_beside_intervals_that_make_a_spike():
    others = [nan] * 20
    fit = cb.consensus(
        [-5.4e7, 305.9, *[nan] * 5, *[1e8, -1e8] * 10],
        [9.1e6, 1.0, *[nan] * 5, *[1] * 20],
        lower=[nan, nan, 299.81, 298.51, nan, 295.69, 4446, *others],
        upper=[nan, nan, 300.1, nan, 303.37, nan, 4502, *others],
        group=[0] * 7 + [1] * 20,
    )
    assert fit.influence().std_error[1] == pytest.approx(fit.without(1).std_error, rel=1e-7)
