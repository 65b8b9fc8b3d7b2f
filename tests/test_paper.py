"""What can be checked of Fernández-Ponce and others (2012), who do not print their data."""

import numpy as np
import pytest
from numpy import nan

import condbias as cb


def test_table_2_follows_from_a_normal_predictive():
    """Its two LSC predictions fit equation 3.6 at one deviation and one mean, Table 7's median."""
    mean, deviation = 28417.5, 4686.4
    fit = cb.consensus(
        [mean, nan, nan, nan],
        [1e-9, 1, 1, 1],
        lower=[nan, 35300, 25400, nan],
        sigma=deviation,
        method="pairwise",
    )
    assert fit.completed[1:3] == pytest.approx([37378, 30470.5], abs=0.1)
    assert round(fit.completed[3], -1) == 28420


@pytest.mark.parametrize(
    ("estimates", "measures"),
    [
        (
            [35906.72, 36484.08, 36757.66, 36974.85, 36864.89, 36730.54, 36605.68],
            [577.36, 850.94, 1068.13, 958.17, 823.82, 698.96],
        ),
        # The paper prints 864.4 for the second step of Table 9, which its own estimates contradict.
        (
            [35699.59, 36308.18, 36564.09, 36794.31, 36674.42, 36533.33, 36401.8],
            [608.59, 864.5, 1094.72, 974.83, 833.74, 702.21],
        ),
    ],
    ids=["Table 4", "Table 9"],
)
def test_a_path_through_the_papers_estimates_has_its_measures(estimates, measures):
    """The results are made up so that deleting them in turn gives the printed estimates."""
    estimates = np.array(estimates)
    error = np.append(1 / np.sqrt(10.0 ** -np.arange(6)), np.full(50, 0.001))
    left = np.cumsum(error[::-1] ** -2.0)[::-1][:7]
    value = np.append(-np.diff(estimates * left) * error[:6] ** 2, np.full(50, estimates[-1]))
    fit = cb.consensus(value, error, method="pairwise")
    shifts = [fit.estimate - fit.without(range(step)).estimate for step in range(1, 7)]
    assert np.abs(shifts) == pytest.approx(measures, abs=0.005)
    assert fit.influence(by=np.arange(56) < 3).measure[0] == pytest.approx(max(measures), abs=0.005)


def test_the_largest_shift_is_a_step_number():
    fit = cb.consensus([0, 0, 0, 0, 0, 0, -9, -8, -7, 4, 3, 2.5], 1, method="pairwise")
    path = fit.deletion_path(6)
    assert path.removed.tolist() == [6, 7, 8, 9, 10, 11]
    assert path.largest_shift == 3
    assert path.bias == pytest.approx(fit.estimate - path.estimate)
