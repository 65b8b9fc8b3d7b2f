import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from condbias.study import intercomparison, population


def assert_mean(samples, expected):
    """Each column's mean is within 4.5 standard errors of what is expected."""
    error = samples.std(axis=0) / np.sqrt(len(samples))
    assert np.all(np.abs(samples.mean(axis=0) - expected) <= 4.5 * error)


def assert_standard_normal(z):
    for power, moment in enumerate([0, 1, 0, 3], start=1):
        assert_mean(z.ravel() ** power, moment)


def assert_censored(exact, lower, upper, latent, side, expected_count):
    bound, other = (lower, upper) if side == "lower" else (upper, lower)
    bounded = ~np.isnan(bound)
    assert other is None
    np.testing.assert_array_equal(exact, np.where(bounded, np.nan, latent))
    assert np.all((latent > bound if side == "lower" else latent < bound)[bounded])
    assert_mean(bounded.sum(axis=1), expected_count)


def test_results_follow_the_model():
    offsets = np.array([1.0, -2.0])
    data = intercomparison(
        1, 5000, 7, groups=2, truth=50, error=3, error_spread=0.4, technique_bias=offsets,
        scatter=2, extra_scatter=4, outliers=2, outlier_shift=-6,
    )  # fmt: skip
    assert data.group.tolist() == [0, 0, 0, 0, 1, 1, 1]
    assert (data.lower, data.upper, data.truth) == (None, None, 50)
    assert np.all(data.outlier.sum(axis=1) == 2)
    assert_mean(data.outlier, 2 / 7)
    assert_standard_normal(np.log(data.error / 3) / 0.4)
    centre = 50 + offsets[data.group] - 6 * data.error * data.outlier
    assert_standard_normal((data.value - centre) / np.hypot(2 * data.error, 4))


def test_a_random_technique_bias_is_shared_within_a_group_alone():
    value = intercomparison(1, 5000, 3, groups=[2, 1], error=1e-9, technique_bias=2).value
    np.testing.assert_allclose(value[:, 0], value[:, 1], atol=1e-6)
    assert_standard_normal(value[:, 1:] / 2)
    assert_mean(value[:, 1] * value[:, 2], 0)


@given(
    censored=st.floats(0.02, 0.9),
    side=st.sampled_from(["lower", "upper"]),
    error_spread=st.floats(0, 3),
    technique_bias=st.sampled_from([0, 2, [3, -1]]),
    extra_scatter=st.sampled_from([0, 2]),
    outliers=st.integers(0, 3),
    limit_spread=st.sampled_from([0, 1.5]),
    truth=st.sampled_from([0, 1e9]),
)
def test_the_censored_fraction_is_the_one_asked_for(**options):
    data = intercomparison(1, 4000, 10, groups=[7, 3], missing_errors=True, **options)
    assert_censored(
        data.value, data.lower, data.upper, data.uncensored, options["side"], 10 * options["censored"]
    )
    np.testing.assert_array_equal(np.isnan(data.error), np.isnan(data.value))


def test_limits_do_not_depend_on_the_values():
    first, second = (intercomparison(seed, 100, censored=0.3) for seed in (1, 2))
    assert np.nanmin(first.lower) == np.nanmax(first.lower) == np.nanmax(second.lower)
    assert np.isfinite(first.error).all()


@pytest.mark.parametrize("side", ["lower", "upper"])
@pytest.mark.parametrize(("model", "coef"), [("ratio", [10]), ("regression", [3, 10])])
def test_populations_follow_the_model(model, coef, side):
    data = population(
        1, 5000, 20, 6, model=model, intercept=sum(coef[:-1]), sigma=2, censored=0.25, side=side
    )
    np.testing.assert_array_equal(data.variance, data.X[:, 0])
    assert_standard_normal((data.complete - data.X @ coef) / (2 * np.sqrt(data.variance)))
    np.testing.assert_array_equal(data.truth, data.complete.sum(axis=1))
    assert np.all(data.sampled.sum(axis=1) == 6)
    assert_mean(data.sampled, 6 / 20)
    assert_mean(data.sampled[:, :-1] & data.sampled[:, 1:], 6 / 20 * 5 / 19)
    assert_censored(data.y, data.lower, data.upper, np.where(data.sampled, data.complete, np.nan), side, 1.5)


def test_a_population_takes_the_users_x():
    assert population(1, 2, [4, 5, 9], 2).X.tolist() == [[4], [5], [9]]


@pytest.mark.parametrize(
    ("generator", "options", "message"),
    [
        (intercomparison, {"groups": [3, 4]}, "Pass n=7"),
        (intercomparison, {"groups": 58}, "cannot be filled"),
        (intercomparison, {"technique_bias": [1, 2]}, "2 offsets for 1 groups"),
        (intercomparison, {"outliers": 0.1}, "whole number"),
        (intercomparison, {"censored": 30}, "fraction below 1"),
        (intercomparison, {"side": "left"}, "'lower' or 'upper'"),
        (intercomparison, {"error": 0}, "positive"),
        (intercomparison, {"error_spread": 50}, "logarithms"),
        (population, {"n": 201}, "only 200"),
        (population, {"units": [1, 0], "n": 1}, r"units\[1\]"),
        (population, {"units": [1, np.nan]}, "finite x"),
        (population, {"model": "linear"}, "'ratio' or 'regression'"),
    ],
)
def test_bad_options(generator, options, message):
    with pytest.raises(ValueError, match=message):
        generator(1, 10, **options)


@pytest.mark.parametrize("bad", [{"units": ["a"] * 40}, {"rng": "x"}, {"side": np.array(["lower", "upper"])}])
def test_an_argument_of_the_wrong_kind_is_named(bad):
    with pytest.raises(ValueError, match=f"^{next(iter(bad))} must be"):
        population(**{"rng": 1, "size": 3} | bad)
