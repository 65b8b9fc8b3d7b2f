"""Fits on the F14C and logarithmic scales."""

import math
import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import condbias as cb
from condbias import logarithmic, radiocarbon

NAN = math.nan
AGE = np.array([38200, 39900, 36100, 40400, 37650, 36900, NAN, NAN, NAN, NAN])
ERROR = np.array([450, 600, 300, 900, 500, 1500, NAN, 700, 800, 400])
LOWER = np.array([NAN] * 6 + [41000, 39000, 37000, NAN])
UPPER = np.array([NAN] * 8 + [39000, 38000])
LAB = list("PQPRQRRSST")
BOUNDS = {"lower": LOWER, "upper": UPPER}
MODULES = [radiocarbon, logarithmic]


def fraction(age):
    return np.exp(-np.asarray(age) / 8033)


def years(fraction):
    return -8033 * np.log(fraction)


def from_fractions(value, error):
    """A fit of ages whose fractions and their errors are these."""
    value = np.array(value)
    return radiocarbon.consensus(years(value), 8033 * np.array(error) / value)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "pairwise", "group": list("aaabbbabab")},
        {"dispersion": "additive"},
        {"sigma": 2.0},
        {"prior": cb.Prior(sigma=1.5, dof=4)},
    ],
)
def test_ages_are_fitted_as_fractions(options):
    place = np.r_[fraction(AGE[:6]), fraction(LOWER[6:8]), fraction([37000, 39000]).mean(), fraction(38000)]
    expected = cb.consensus(
        fraction(AGE), place * ERROR / 8033, lower=fraction(UPPER), upper=fraction(LOWER), **options
    )
    fit, stretch = radiocarbon.consensus(AGE, ERROR, **BOUNDS, **options), 8033 / expected.estimate
    assert fit.f14c.estimate == pytest.approx(expected.estimate, rel=1e-9)
    assert_allclose(
        [fit.estimate, fit.std_error, fit.risk],
        [years(expected.estimate), stretch * expected.std_error, stretch**2 * expected.risk],
    )
    assert_allclose([fit.tau, fit.sigma], [stretch * expected.tau, expected.sigma])
    assert_allclose(fit.conf_int(0.9), years(expected.conf_int(0.9))[::-1])
    assert_allclose(fit.completed, years(expected.completed))
    assert_array_equal(fit.completed[:6], AGE[:6])
    assert type(fit.estimate) is float
    assert fit.at_background is False
    assert math.isnan(fit.minimum_age)
    assert max(map(len, repr(fit).split("\n"))) <= 80


def test_viri_sample_h(shared):
    sample = pd.read_csv(shared / "data" / "viri.csv").query("sample == 'H'")
    assert round(radiocarbon.consensus(sample.s_mean, sample.s_sd).estimate) == 9502
    assert round(cb.consensus(sample.s_mean, sample.s_sd).estimate) == 9482


def test_silver_is_near_maximum_likelihood(shared):
    silver = pd.read_csv(shared / "data" / "silver_interlab.csv")
    fit = logarithmic.consensus(silver.Ag.mask(silver.Censored), upper=silver.Ag.where(silver.Censored))
    assert fit.log.estimate == pytest.approx(-1.040572, abs=0.05)
    assert fit.sigma == pytest.approx(2.354847, rel=0.03)
    assert fit.estimate == pytest.approx(math.exp(fit.log.estimate))
    assert "Missing errors" not in repr(fit)


def test_logarithms_take_relative_errors_and_ignore_a_lower_bound_of_zero():
    fit = logarithmic.consensus([2, 8, NAN], [0.2, 0.4, 0.9], lower=[NAN, NAN, 0], upper=[NAN, NAN, 3])
    expected = cb.consensus(np.log([2, 8, NAN]), [0.1, 0.05, 0.3], upper=np.log([NAN, NAN, 3]))
    assert_allclose(fit.conf_int(), np.exp(expected.conf_int()))
    assert fit.std_error == pytest.approx(fit.estimate * expected.std_error)


def test_the_bias_of_ages_near_background_is_gone():
    measured = fraction(45000) + 0.0007 * np.random.default_rng(0).standard_normal((400, 30))
    age, error = years(measured), 8033 * 0.0007 / measured
    assert cb.consensus(age, error).estimate.mean() < 45000 - 350
    assert radiocarbon.consensus(age, error).estimate.mean() == pytest.approx(45000, abs=45)


@pytest.mark.parametrize("module", MODULES)
@pytest.mark.parametrize("by", [None, LAB])
def test_influence_and_scores_match_refits(module, by):
    fit = module.consensus(AGE, ERROR, **BOUNDS)
    influence, scores = fit.influence(by), fit.scores(by)
    refits = [fit.without(np.array(by or range(10)) == label) for label in influence.labels]
    for name in "estimate", "std_error", "risk", "sigma":
        assert_allclose(getattr(influence, name), [getattr(refit, name) for refit in refits], rtol=1e-6)
    assert_allclose(influence.bias, fit.estimate - influence.estimate)
    assert_array_equal(influence.ranking, np.argsort(-influence.measure, kind="stable"))
    assert influence.to_pandas().shape == fit.fitted.influence(by).to_pandas().shape
    assert_allclose(scores.difference, scores.value - influence.estimate)
    assert_allclose(scores.zeta, scores.difference / scores.uncertainty)
    assert_allclose(np.abs(scores.zeta), np.abs(fit.fitted.scores(by).zeta))


def test_a_result_equal_to_the_consensus_keeps_its_uncertainty():
    assert_allclose(radiocarbon.consensus([5000, 5000], [30, 40]).scores().uncertainty, 50)


def test_an_old_result_has_a_positive_residual():
    assert radiocarbon.consensus(AGE[:6], ERROR[:6]).influence().studentized_residual[3] > 0


@pytest.mark.parametrize("module", MODULES)
def test_the_path_and_the_data_are_in_the_users_units(module):
    fit = module.consensus(AGE, ERROR, **BOUNDS)
    path = fit.deletion_path(3)
    refits = [fit.without(path.removed[:step]) for step in range(4)]
    for name in "estimate", "std_error", "risk":
        assert_allclose(getattr(path, name), [getattr(refit, name) for refit in refits], rtol=1e-6)
    assert path.largest_shift == np.abs(path.bias).argmax()
    assert_array_equal([fit.data.value, fit.data.error], [AGE, ERROR])
    assert_array_equal(fit.data.lower, np.where(np.isnan(LOWER), -np.inf, LOWER))
    assert fit.group_summary().mean[0] == pytest.approx(fit.completed.mean())


@pytest.mark.parametrize("module", MODULES)
@pytest.mark.parametrize(("direction", "key"), [("either", abs), ("up", float), ("down", np.negative)])
def test_the_most_influential_pair_is_that_of_brute_force(module, direction, key):
    fit = module.consensus(AGE[:6], ERROR[:6])
    best = max(combinations(range(6), 2), key=lambda pair: key(fit.without(pair).estimate - fit.estimate))
    subset = fit.most_influential(2, direction)
    assert tuple(subset.positions) == best
    assert subset.optimal is True
    assert subset.bias == pytest.approx(fit.estimate - fit.without(best).estimate)
    assert_array_equal([subset.value, subset.own_bias], [AGE[:6][[*best]], fit.influence().bias[[*best]]])
    batch = module.consensus([AGE[:6]] * 2, ERROR[:6]).most_influential(2, direction)
    assert_allclose(batch.bias, subset.bias)


def test_either_direction_is_judged_in_years():
    # Deleting the first moves F14C further; deleting the last moves the age further.
    fit = from_fractions([0.0045, 0.0100, 0.0100, 0.0150], [1e-4] * 4)
    assert fit.f14c.most_influential(1).positions.tolist() == [0]
    assert fit.most_influential(1).positions.tolist() == [3]


def test_the_smallest_set_passes_an_age():
    fit = radiocarbon.consensus(AGE[:6], ERROR[:6])
    subset = fit.smallest_set(38000)
    assert subset.positions.tolist() == [2]
    assert fit.estimate < 38000 < subset.estimate
    with pytest.raises(ValueError, match="On the F14C scale: No deletion"):
        fit.smallest_set(50000)
    with pytest.raises(ValueError, match="off the F14C scale"):
        fit.smallest_set(-4e9)


@pytest.mark.parametrize("module", MODULES)
def test_calibration_and_the_forward_search_are_in_the_users_units(module):
    fit = module.consensus(AGE[:6], ERROR[:6])
    ours, fitted = fit.calibrate(99, rng=1), fit.fitted.calibrate(99, rng=1)
    assert_array_equal(ours.p_value, fitted.p_value)
    assert ours.threshold() / fit.std_error == pytest.approx(fitted.threshold() / fit.fitted.std_error)
    assert_array_equal(ours.flagged(0.5), ours.p_value <= 0.5)
    search = fit.forward_search()
    assert_allclose(search.estimate[[0, -1]], [AGE[search.order[0]], fit.estimate])


def test_background_is_a_minimum_age():
    fit = from_fractions([0.0006, 0.0008], [0.0006, 0.0006])
    assert fit.at_background is True
    assert fit.status == cb.Status.OK
    assert fit.minimum_age == pytest.approx(years(0.0007 + 2 * 0.0006 / math.sqrt(2)))
    assert np.isnan([fit.estimate, fit.std_error, *fit.influence().bias]).all()
    assert fit.conf_int()[1] == math.inf
    assert f"older than {math.floor(fit.minimum_age)}" in repr(fit)


def test_a_negative_fraction_counts_as_zero():
    fit = radiocarbon.consensus([55000] + [NAN] * 9, [8000] + [NAN] * 9, lower=[NAN] + [70000] * 9)
    assert fit.f14c.estimate < 0
    assert fit.minimum_age == pytest.approx(years(2 * fit.f14c.std_error))
    assert_array_equal(fit.completed, [55000] + [math.inf] * 9)
    assert "cannot be told from background" in repr(fit)


def test_a_deletion_that_reaches_background_keeps_its_rank():
    fit = from_fractions([0.0009, 0.0008, 0.0016], [0.0007, 0.0007, 0.0005])
    assert_array_equal(np.isnan(fit.influence().bias), [False, False, True])
    assert fit.influence().ranking[0] == 2
    assert fit.without(2).at_background
    assert "older than" in repr(fit.most_influential(1))
    assert "only a limit without any one of: 2" in " ".join(repr(fit).split())


@pytest.mark.parametrize("module", MODULES)
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"error": [30, -40, NAN]}, r"Row 1 \('b'\): the error is negative \(-40\)"),
        ({"error": [30, 0, NAN]}, "Row 1.*the error is zero"),
        ({"error": [30, NAN, NAN]}, "Row 1.*the error is missing"),
        ({"value": [5000, math.inf, NAN]}, "Row 1.*infinite"),
        ({"value": [5000, -4e9, NAN]}, r"Row 1 \('b'\): the \w+ -4e\+09 is"),
        ({"upper": [NAN, NAN, -4e9], "lower": None}, r"Row 2.*the upper bound -4e\+09 is"),
        ({"value": [5000, 5100, 5200]}, r"Row 2.*both a value \(5200\) and a bound"),
        ({"upper": [NAN, NAN, 4800]}, "Row 2.*lower bound 4900 is not below the upper bound 4800"),
        ({"error": [30, 40]}, r"error has shape \(2,\)"),
        ({"error": None, "covariance": np.eye(3)}, "`covariance` is not defined"),
        ({"prior": cb.Prior(5000, 100)}, "prior on the mean is not defined"),
    ],
)
def test_bad_input_is_named_in_the_users_units(module, change, message):
    inputs = {"value": [5000, 5100, NAN], "error": [30, 40, NAN], "lower": [NAN, NAN, 4900]} | change
    with pytest.raises(ValueError, match=message):
        module.consensus(inputs.pop("value"), **inputs, labels=list("abc"))


def test_an_age_that_would_underflow_and_a_sigma_without_units_are_refused():
    with pytest.raises(ValueError, match=r"Row 1: the age 4e\+09 is beyond ±500,000 years"):
        radiocarbon.consensus([5000, 4e9], 30)
    with pytest.raises(ValueError, match="units of F14C"):
        radiocarbon.consensus([5000, 5100], sigma=30)


@pytest.mark.parametrize("module", MODULES)
@pytest.mark.parametrize(("bad", "message"), [(-4e9, r"-4e\+09"), (math.inf, "infinite")])
def test_a_batch_equals_its_members_and_warns_once(module, bad, message):
    ages = AGE + 300 * np.random.default_rng(3).standard_normal((3, 10))
    ages[1, 0] = bad
    with pytest.warns(cb.FitWarning, match=f"1 of 3.*replicate 1.*{message}") as caught:
        batch = module.consensus(ages, ERROR, **BOUNDS)
    assert len(caught) == 1
    assert_array_equal(batch.status, [0, cb.Status.BAD_VALUE, 0])
    assert np.isnan(batch.completed[1]).all()
    assert "1 failed" in repr(batch)
    for row in 0, 2:
        single = module.consensus(ages[row], ERROR, **BOUNDS)
        assert_allclose(np.array(batch.conf_int())[:, row], single.conf_int())
        assert_allclose(batch.influence(LAB).bias[row], single.influence(LAB).bias, atol=1e-6)
        assert_allclose(batch.scores().uncertainty[row], single.scores().uncertainty)
        assert batch.deletion_path(2).largest_shift[row] == single.deletion_path(2).largest_shift


def test_a_large_batch_is_copied():
    ages = np.tile(AGE[:6], (20_000, 1))
    fit = radiocarbon.consensus(ages, ERROR[:6])
    ages[:] = 0
    assert_array_equal(fit.data.value[-1], AGE[:6])
    assert_allclose(fit.estimate, radiocarbon.consensus(AGE[:6], ERROR[:6]).estimate)


def test_pandas_labels_pickling_and_immutability():
    age = pd.Series(AGE[:3], index=list("xyz"))
    fit = pickle.loads(pickle.dumps(radiocarbon.consensus(age, ERROR[:3])))
    assert fit.influence().labels.tolist() == list("xyz")
    with pytest.raises(ValueError, match="different pandas indexes"):
        fit.scores(pd.Series(list("aab")))
    with pytest.raises(ValueError, match="different pandas indexes"):
        radiocarbon.consensus(age, ERROR[:3], group=pd.Series(list("aab")))
    for name in "estimate", "fitted":
        with pytest.raises(AttributeError):
            setattr(fit, name, 1)
