"""A consensus of exact results is summed in blocks and tiles, whose edges must not show."""

import math
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import assert_same_bits, every_figure

import condbias as cb
from condbias import Status
from condbias._kernels.ranks import ranking


def results(shape, seed=0):
    rng = np.random.default_rng(seed)
    error = rng.lognormal(0, 0.7, shape)
    return 1e9 + 2 * error * rng.normal(size=shape), error


@pytest.mark.parametrize("n", [511, 512, 513, 1500])
@pytest.mark.parametrize("quoted", [True, False])
def test_long_tables_match_exact_arithmetic(n, quoted):
    value, error = results(n)
    error = error if quoted else np.ones(n)
    weights, values = [Fraction(1 / own**2) for own in error], list(map(Fraction, value))
    mean = sum(map(Fraction.__mul__, weights, values)) / sum(weights)
    chi2 = sum(weight * (own - mean) ** 2 for weight, own in zip(weights, values, strict=True))
    fit = cb.consensus(value, error if quoted else None)
    assert abs(fit.estimate - mean) <= math.ulp(1e9)
    assert_allclose(fit.chi2, float(chi2), rtol=1e-14)
    for row in (0, 510, n - 1):
        bias = weights[row] * (values[row] - mean) / (sum(weights) - weights[row])
        assert_allclose(fit.influence().bias[row], float(bias), rtol=1e-11)


@pytest.mark.parametrize("row", [0, 511, 512, 1499])
@pytest.mark.parametrize("name", ["value", "error"])
def test_a_dominant_result_is_refitted_in_any_block(name, row):
    data = dict(zip(("value", "error"), results(1500), strict=True))
    data[name][row] = 4e19 if name == "value" else 1e-9
    rest = cb.consensus(**{key: np.delete(array, row) for key, array in data.items()})
    influence = cb.consensus(**data).influence()
    assert_allclose(influence.estimate[row], rest.estimate, rtol=2e-16)
    assert_allclose(influence.std_error[row], rest.std_error, rtol=1e-13)


@pytest.mark.parametrize("n", [57, 700])
@pytest.mark.filterwarnings("ignore::condbias.FitWarning")
def test_odd_replicates_anywhere_in_a_tile_leave_the_others_alone(n):
    value, error = results((1300, n))
    clean = cb.consensus(value, error)
    odd = [0, 31, 32, 33, 70, 1299]
    value[odd, -1] = [np.nan, 1e61, np.inf, np.nan, -1e61, np.nan]
    error[70] = 1e59
    fit, others = cb.consensus(value, error), np.delete(np.arange(1300), odd)
    assert fit.status[odd].tolist() == [0, Status.BAD_VALUE, Status.BAD_VALUE, 0, Status.BAD_VALUE, 0]
    assert_array_equal(fit.data.value, value)
    assert_array_equal(fit.estimate[others], clean.estimate[others])
    assert_array_equal(fit.influence().std_error[others], clean.influence().std_error[others])


@pytest.mark.parametrize("prior", [None, cb.Prior(1e9, 4, sigma=1, dof=2)])
@pytest.mark.parametrize("rerank", [False, True])
def test_each_step_of_a_path_is_the_fit_without_its_results(rerank, prior):
    value, error = results(12)
    value[3] = 4e19
    fit = cb.consensus(value, error, prior=prior).without(7)
    path = fit.deletion_path(9, rerank)
    for step in range(10):
        refit = fit.without(path.removed[:step])
        assert_allclose(path.estimate[step], refit.estimate, rtol=4e-16)
        assert_allclose(path.std_error[step], refit.std_error, rtol=1e-13)


@pytest.mark.parametrize("steps", [1, 2, 37, 300])
def test_a_path_follows_the_ranking_with_ties_by_position(steps):
    fit = cb.consensus(np.random.default_rng(steps).integers(9, size=300), 1.0)
    assert_array_equal(fit.deletion_path(steps).removed, fit.influence().ranking[:steps])


@pytest.mark.parametrize("method", ["joint", "pairwise"])
@pytest.mark.parametrize("outlier", [0, 4e19])
@pytest.mark.parametrize("n", [9, 57, 1100])
def test_missing_and_removed_results_change_nothing(n, outlier, method):
    value, error = results(n)
    value[2] += outlier
    missing, removed = np.isin(np.arange(n), [0, n - 2]), np.isin(np.arange(n), [4, n - 2])
    kept, labs = ~(missing | removed), np.arange(n) // 2
    error[0], error[4], value[4] = np.nan, 1e-9, -1e30
    fit = cb.consensus(np.where(missing, np.nan, value), error, method=method).without(removed)
    rest = cb.consensus(value[kept], error[kept])
    for name in ("estimate", "std_error", "sigma"):
        whole = getattr(rest, name)
        expected = np.full(n, whole)
        expected[kept] = getattr(rest.influence(), name)
        assert_allclose(getattr(fit, name), whole, rtol=1e-14)
        assert_allclose(getattr(fit.influence(), name), expected, rtol=1e-12)
        of_labs = getattr(fit.influence(labs), name)
        for lab in (0, 1, 2, labs[-1]):
            others = kept & (labs != lab)
            assert_allclose(
                of_labs[lab], getattr(cb.consensus(value[others], error[others]), name), rtol=1e-12
            )
    assert not fit.influence().bias[~kept].any()
    assert not fit.influence().status.any()


def test_a_laboratory_with_nearly_all_the_weight_is_refitted():
    value, error = results(30)
    value[:2], error[:2] = 1e9, 1e-7
    influence = cb.consensus(value, error).influence(np.arange(30) // 2)
    assert_allclose(influence.std_error[0], cb.consensus(value[2:], error[2:]).std_error, rtol=1e-13)


def columns(influence, names=("bias", "estimate", "std_error", "sigma", "status")):
    return {name: getattr(influence, name) for name in names}


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("n", [6, 16, 57, 511])
@pytest.mark.filterwarnings("ignore::condbias.FitWarning")
def test_a_batch_too_large_for_the_cache_has_the_bits_of_its_parts(n, shared):
    replicates = 1_600_003 // n
    value, error = results((replicates, n))
    # Neighbours on other scales must not raise or hide a doubt.
    value[1::3], error[1::3] = (value[1::3] - 1e9) * 1e-20, error[1::3] * (1 if shared else 1e-20)
    value[[0, 97, 130], [0, n - 1, 3]] = 4e19
    value[[200, 201, 263, -1], [n - 1, 0, 2, 1]] = np.nan, np.inf, np.nan, np.nan
    lower = np.full(value.shape, np.nan)
    lower[263, 2] = 1e9

    def fit(rows, workers=1):
        return cb.consensus(
            value[rows], error[0] if shared else error[rows], lower=lower[rows], workers=workers
        )

    whole = fit(slice(None), 3)
    assert_array_equal(whole.data.value, value)
    found = columns(whole.influence())
    for rows in np.array_split(np.arange(replicates), 4):
        part = fit(rows)
        assert_array_equal(whole.std_error[rows], part.std_error)
        assert_same_bits({name: column[rows] for name, column in found.items()}, columns(part.influence()))


@pytest.mark.parametrize("prior", [None, cb.Prior(1e9, 4, sigma=1, dof=2)])
@pytest.mark.parametrize("labs", [[0, 0, 1, 2, 1, 3, 3], [0] * 6 + [1], np.arange(57) // 3])
@pytest.mark.parametrize("heavy", [False, True])
def test_replicates_taken_side_by_side_have_the_bits_of_each_alone(labs, prior, heavy):
    value, error = results((130, len(labs)))
    value[[3, 40], [0, 5]], value[70, 1], error[0, :2] = 4e19, np.nan, 1e-7 if heavy else 1
    found = columns(cb.consensus(value, error[0], prior=prior).influence(labs))
    for row in (0, 3, 31, 40, 69, 70, 127, 129):
        alone = cb.consensus(value[row], error[0], prior=prior).influence(labs)
        assert_same_bits({name: column[row] for name, column in found.items()}, columns(alone))


@pytest.mark.parametrize("removed", [[], [0, 1], [2, 6], [0, 1, 2, 3, 4]])
@pytest.mark.filterwarnings("ignore::condbias.FitWarning")
def test_a_batch_without_the_same_results_has_the_bits_of_its_members(removed):
    value, error = results((100, 7))
    value[5, 0], value[6, 3], value[40, 2], value[70, 2] = 4e19, 4e19, np.nan, 1e61
    batch = cb.consensus(value, error[0]).without(removed)
    assert batch.status[70] == Status.BAD_VALUE
    for row in (0, 5, 6, 39, 40, 69, 99):
        alone = every_figure(cb.consensus(value[row], error[0]).without(removed))
        assert_same_bits({name: figure[row] for name, figure in every_figure(batch).items()}, alone)


@pytest.mark.parametrize("odd", [[3], [0, 7]])
def test_only_the_replicates_with_bounds_are_refitted_along_a_path(odd):
    value, error = results((8, 12))
    lower = np.full(value.shape, np.nan)
    value[odd, 4], lower[odd, 4] = np.nan, 1e9
    batch = cb.consensus(value, error, lower=lower).deletion_path(3)
    for row in range(8):
        alone = cb.consensus(value[row], error[row], lower=lower[row]).deletion_path(3)
        assert_array_equal(batch.estimate[row], alone.estimate)
        assert_array_equal(batch.std_error[row], alone.std_error)


def test_a_plain_path_is_not_priced_as_a_refit_for_each_step():
    value = np.arange(900_000.0) ** 2
    assert len(cb.consensus(value).deletion_path(899_990).estimate) == 899_991
    with pytest.raises(ValueError, match="over an hour"):
        cb.predict(value, np.ones(len(value))).deletion_path(899_990)


@pytest.mark.parametrize("n", [1, 5, 57, 256, 257, 3000])
def test_the_ranking_is_a_stable_sort_with_undetermined_deletions_last(n):
    rng = np.random.default_rng(n)
    for figures in (rng.normal(size=(3, n)), rng.choice([0, -0.0, 1, -1, 2, np.inf, np.nan], (3, n))):
        expected = np.argsort(-np.abs(figures), kind="stable")
        assert_array_equal(ranking(figures), expected)
        assert_array_equal(ranking(figures[1]), expected[1])
    assert ranking(np.empty((0, n))).shape == (0, n)
