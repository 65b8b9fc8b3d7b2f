"""Small pairwise fits come from a pattern that replicates may share. `without` takes the general route."""

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import condbias as cb
from condbias import Status

FIGURES = ("estimate", "std_error", "sigma", "dof", "chi2", "internal_error")


def batch(seed, n=23, groups=3, replicates=40, shared=True, reach=1.0):
    """Lower bounds, upper bounds and missing results, which stay in place if `shared`."""
    rng = np.random.default_rng(seed)
    error = rng.lognormal(0, 0.6, n)
    value = 50 + 1.4 * error * rng.normal(size=(replicates, n))
    kind = rng.choice(4, n if shared else value.shape, p=[0.7, 0.12, 0.12, 0.06])
    kind[..., : 2 * groups + 1] = 0
    edge = value + reach * error * rng.normal(size=value.shape)
    return {
        "value": np.where(kind == 0, value, nan),
        "error": error,
        "lower": np.where(kind == 1, edge, nan),
        "upper": np.where(kind == 2, edge, nan),
        "group": np.arange(n) % groups,
        "method": "pairwise",
    }


def member(data, rows):
    return data | {name: data[name][rows] for name in ("value", "lower", "upper")}


@pytest.mark.parametrize("options", [{}, {"sigma": 0.8}, {"prior": cb.Prior(sigma=2, dof=3)}], ids=str)
@pytest.mark.parametrize("reach", [1, 5, 100])
@pytest.mark.parametrize(("n", "groups"), [(5, 1), (23, 3), (64, 1), (512, 7)])
def test_fits_and_deletions_match_the_general_route(n, groups, reach, options):
    fit = cb.consensus(**batch(n, n, groups, 12, reach=reach), **options)
    general, influence = fit.without([]), fit.influence()
    for name in FIGURES:
        assert_allclose(getattr(fit, name), getattr(general, name), rtol=1e-13, err_msg=name)
    for position in range(0, n, 1 + n // 64):
        refit = fit.without(position).estimate
        assert_allclose(influence.estimate[:, position], refit, rtol=1e-13)
        assert_allclose(influence.bias[:, position], fit.estimate - refit, rtol=0, atol=5e-12)


@pytest.mark.parametrize("side", [1, -1])
def test_the_series_give_the_truncated_mean_at_every_limit(side):
    limits = np.linspace(-12, 12, 4001)
    value, bound = np.tile([-1.0, 1.0, nan], (len(limits), 1)), np.full((len(limits), 3), nan)
    bound[:, 2] = side * limits * np.sqrt(1.5)
    options = {"lower" if side > 0 else "upper": bound}
    fit = cb.consensus(value, 1.0, sigma=1, method="pairwise", **options)
    expected = cb.special.truncated_moments(limits, inf)[0]
    assert_allclose(side * 3 * fit.estimate / np.sqrt(1.5), expected, rtol=2e-15, atol=5e-15)


@pytest.mark.parametrize("shared", [True, False])
def test_a_replicate_has_the_same_bits_whatever_comes_before_it(shared):
    data = batch(1, shared=shared)
    fit = cb.consensus(**data)
    for row in (1, 17, 39):
        one = cb.consensus(**member(data, row))
        assert one.estimate == fit.estimate[row]
        assert_array_equal(one.influence().bias, fit.influence().bias[row])


def test_replicates_with_one_pattern_may_have_their_own_errors():
    data = batch(4)
    fit = cb.consensus(**data | {"error": data["error"] * np.random.default_rng(4).uniform(1, 2, (40, 23))})
    assert_allclose(fit.influence().bias, fit.without([]).influence().bias, rtol=0, atol=1e-12)


def test_a_column_has_the_same_bits_alone_and_with_others():
    fit = cb.consensus(**batch(2))
    assert_array_equal(fit.influence().columns()["bias"], fit.influence().bias)


@pytest.mark.parametrize(
    ("name", "kind", "number", "status"),
    [
        ("value", "exact", inf, Status.BAD_VALUE),
        ("value", "exact", 1e70, Status.BAD_VALUE),
        ("value", "exact", nan, Status.OK),
        ("value", "exact", 4e9, Status.OK),
        ("lower", "exact", 3, Status.VALUE_AND_BOUND),
        ("value", "bounded", 3, Status.VALUE_AND_BOUND),
        ("lower", "bounded", nan, Status.OK),
        ("lower", "bounded", -1e70, Status.OK),
        ("lower", "bounded", 1e70, Status.BAD_BOUNDS),
        ("upper", "bounded", 90, Status.OK),
        ("upper", "bounded", 0, Status.BAD_BOUNDS),
    ],
)
@pytest.mark.filterwarnings("ignore::condbias.FitWarning")
def test_a_replicate_that_leaves_the_pattern_is_noticed(name, kind, number, status):
    data = batch(3)
    data[name][5, 0 if kind == "exact" else np.nanargmax(data["lower"][5])] = number
    fit, alone = cb.consensus(**data), cb.consensus(**member(data, [5])).without([])
    assert fit.status.tolist() == [Status.OK] * 5 + [status] + [Status.OK] * 34
    assert_allclose(fit.estimate[5], alone.estimate[0], rtol=1e-13)
    assert_allclose(fit.influence().estimate[5], alone.influence().estimate[0], rtol=1e-12)
