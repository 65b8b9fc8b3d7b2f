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
