import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import fits
from scipy import stats

import condbias as cb

NAN = math.nan
VALUE = np.array([101, 96, 109, 100, 88, 103, NAN, NAN, NAN, NAN])
ERROR = np.array([2, 3, 2, 1, 4, 2.5, 3, 2, 5, 2])
LOWER = np.array([NAN] * 6 + [104, NAN, 95, NAN])
UPPER = np.array([NAN] * 7 + [99, 102, NAN])
GROUP = list("aaabbbabab")
LAB = list("PQPRQRRSST")
FIGURES = ("value", "consensus", "difference", "uncertainty", "zeta", "probability")
OPTIONS = [
    {"error": ERROR},
    {"error": ERROR, "method": "pairwise", "group": GROUP},
    {"error": ERROR, "dispersion": "additive"},
    {"error": ERROR, "sigma": 1.7},
    {"error": None},
    {"error": None, "sigma": 5.0},
]


def by_definition(options, members):
    rest = cb.consensus(VALUE, lower=LOWER, upper=UPPER, **options).without(members)
    if options["error"] is None:
        own = np.full(len(VALUE), rest.sigma)
    else:
        own = np.hypot(options.get("sigma", 1) * ERROR, rest.tau)
    exact = [i for i in members if not np.isnan(VALUE[i])]
    value = np.average(VALUE[exact], weights=own[exact] ** -2) if exact else NAN
    uncertainty = math.hypot(np.sum(own[exact] ** -2) ** -0.5, rest.std_error) if exact else NAN
    law = stats.norm(rest.estimate, np.hypot(own, rest.std_error))
    inside = law.cdf(np.nan_to_num(UPPER, nan=np.inf)) - law.cdf(np.nan_to_num(LOWER, nan=-np.inf))
    probability = min((inside[i] for i in members if i in (6, 7, 8)), default=NAN)
    difference = value - rest.estimate
    return value, rest.estimate, difference, uncertainty, difference / uncertainty, probability


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("by", [None, LAB])
def test_scores_match_refits(options, by):
    scores = cb.consensus(VALUE, lower=LOWER, upper=UPPER, **options).scores(by)
    names = list(range(len(VALUE))) if by is None else by
    assert scores.labels.tolist() == list(dict.fromkeys(names))
    expected = [by_definition(options, np.flatnonzero(np.array(names) == name)) for name in scores.labels]
    assert_allclose(np.transpose([getattr(scores, name) for name in FIGURES]), expected, rtol=1e-6)


def test_two_results_score_their_difference():
    scores = cb.consensus([100, 110], [3, 4]).scores()
    assert_allclose(scores.uncertainty, [5, 5])
    assert_allclose(scores.zeta, [-2, 2])


def test_without_errors_zeta_is_the_studentized_residual():
    fit = cb.consensus(VALUE[:6])
    assert_allclose(fit.scores().zeta, fit.influence().studentized_residual)


@pytest.mark.parametrize("method", ["joint", "pairwise"])
@pytest.mark.parametrize("group", [None, GROUP])
def test_a_missing_error_is_filled_as_in_the_fit(method, group):
    error = np.where(np.isin(np.arange(10), [6, 7]), NAN, ERROR)
    fit = cb.consensus(VALUE, error, lower=LOWER, upper=UPPER, method=method, group=group)
    table = fits.impute(error, np.array(group or [0] * 10))
    for row in 6, 7:
        rest = fit.without(row)
        law = stats.norm(rest.estimate, np.hypot(table[row], rest.std_error))
        inside = law.sf(LOWER[row]) if row == 6 else law.cdf(UPPER[row])
        expected = inside[1:] @ fits.CHANCE if method == "joint" else inside[0]
        assert fit.scores().probability[row] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("side", [1, -1])
def test_a_far_bound_keeps_its_small_probability(side):
    bound = {"lower" if side > 0 else "upper": [NAN, 100.0 * side]}
    probability = cb.consensus([0, NAN], [3, 4], **bound).scores().probability
    assert_allclose(probability, [NAN, stats.norm.sf(20)], rtol=1e-12)


def test_a_deleted_result_is_scored_but_leaves_its_laboratory():
    fit = cb.consensus(VALUE[:6], ERROR[:6])
    assert fit.without(2).scores().zeta[2] == pytest.approx(fit.scores().zeta[2])
    assert fit.without(2).scores(LAB[:6]).value[0] == pytest.approx(VALUE[0])
    assert fit.without([0, 2]).scores(LAB[:6]).zeta[0] == pytest.approx(fit.scores(LAB[:6]).zeta[0])


@pytest.mark.parametrize("by", [None, LAB])
def test_a_batch_equals_its_members(by):
    values = VALUE + np.random.default_rng(1).normal(size=(3, 10))
    errors = ERROR * [[1], [2], [-1]]
    errors[0, 6] = NAN
    options = {"lower": LOWER, "upper": UPPER, "group": GROUP}
    with pytest.warns(cb.FitWarning):
        batch = cb.consensus(values, errors, **options).scores(by)
    for row in range(2):
        single = cb.consensus(values[row], errors[row], **options).scores(by)
        for name in FIGURES:
            assert_allclose(getattr(batch, name)[row], getattr(single, name), rtol=1e-9)
    assert np.isnan([batch.zeta[2], batch.probability[2]]).all()
    assert len(batch.to_pandas()) == 3 * len(batch.labels)


def test_a_lone_result_has_no_score():
    assert np.isnan(cb.consensus([1.0], [1.0]).scores().zeta).all()


def test_scores_print_and_pickle():
    scores = cb.consensus(VALUE, ERROR, lower=LOWER, upper=UPPER).scores(LAB)
    assert repr(scores).split("\n")[0].split() == ["label", *FIGURES]
    assert_array_equal(pickle.loads(pickle.dumps(scores)).zeta, scores.zeta)


def test_a_prediction_is_refused():
    with pytest.raises(ValueError, match="not for `predict`"):
        cb.predict([1, 2, 4, NAN], np.ones((4, 1))).scores()


def correlated(size):
    """Results of one laboratory share an effect, and all share a smaller one."""
    same = np.equal.outer(LAB[:size], LAB[:size])
    return np.outer(ERROR[:size], ERROR[:size]) * (0.5 * np.eye(size) + 0.3 * same + 0.2)


@pytest.mark.parametrize("by", [None, LAB[:7]])
@pytest.mark.parametrize("sigma", [None, 1.7])
@pytest.mark.parametrize("deleted", [[], [2], [0, 2]])
def test_correlated_scores_are_those_of_the_linear_contrast(by, sigma, deleted):
    matrix, value = correlated(7), VALUE[:7]
    fit = cb.consensus(value, covariance=matrix, sigma=sigma).without(deleted)
    scores, kept = fit.scores(by), ~np.isin(np.arange(7), deleted)

    def weights(members):
        own = np.zeros(7)
        own[members] = np.linalg.inv(matrix[np.ix_(members, members)]).sum(axis=0)
        return own / own.sum()

    for row, label in enumerate(scores.labels):
        inside = np.array(by or range(7)) == label
        own = (inside & kept if (inside & kept).any() else inside) & ~np.isnan(value)
        if not own.any():
            assert np.isnan(scores.zeta[row])
            continue
        others = weights(kept & ~inside & ~np.isnan(value))
        contrast = weights(own) - others
        # Only the consensus's own variance is widened by the Birge ratio.
        variance = (sigma or 1) ** 2 * (contrast @ matrix @ contrast - others @ matrix @ others)
        assert scores.difference[row] == pytest.approx(contrast @ np.nan_to_num(value))
        assert scores.uncertainty[row] ** 2 == pytest.approx(variance + fit.without(inside).std_error ** 2)


def test_a_correlated_batch_equals_its_members():
    values = np.tile(VALUE[:6], (3, 1))
    values[1, 2] = NAN
    matrices = correlated(6) * np.array([1, 2, 0])[:, None, None]
    with pytest.warns(cb.FitWarning):
        batch = cb.consensus(values, covariance=matrices).scores(LAB[:6])
    for row in range(2):
        assert_allclose(
            batch.zeta[row], cb.consensus(values[row], covariance=matrices[row]).scores(LAB[:6]).zeta
        )
    assert np.isnan(batch.zeta[2]).all()


@pytest.mark.parametrize(
    ("options", "name"), [({"lower": LOWER}, "bounds"), ({"dispersion": "additive"}, "additive")]
)
def test_what_is_not_defined_with_a_covariance_is_refused(options, name):
    with pytest.raises(ValueError, match=f"`covariance` with {name}"):
        cb.consensus(VALUE, covariance=correlated(10), **options).scores()
