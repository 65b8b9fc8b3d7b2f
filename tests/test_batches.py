"""Batches: shapes, inputs that differ by replicate, failed replicates, and memory."""

import gc
import os
import sys
import tracemalloc
import weakref
from contextlib import contextmanager, suppress

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal
from samples import KINDS, assert_same_bits, every_figure, response, sample

import condbias as cb
from condbias import Status

each_kind = pytest.mark.parametrize("kind", KINDS)
VARYING = ("value", "y", "error", "variance", "lower", "X")


def member(keywords, replicate):
    return {name: item[replicate] if name in VARYING else item for name, item in keywords.items()}


@each_kind
def test_replicates_with_their_own_patterns_equal_single_fits(kind):
    function, keywords = sample(kind, 9)
    batch = every_figure(function(**keywords))
    for replicate in range(9):
        for name, figure in every_figure(function(**member(keywords, replicate))).items():
            assert_allclose(batch[name][replicate], figure, rtol=1e-9, atol=1e-10, err_msg=name)


@pytest.mark.parametrize("error", [2.0, [1, 2, 3, 4], [[1, 2, 3, 4]], [[1], [2], [3]]])
def test_a_shared_input_equals_a_repeated_one(error):
    value = np.arange(12.0).reshape(3, 4) ** 2
    repeated = cb.consensus(value, np.broadcast_to(error, (3, 4)))
    assert_same_bits(every_figure(cb.consensus(value, error)), every_figure(repeated))


@pytest.mark.parametrize("kind", ["ratio", "regression", "censored regression"])
def test_a_shared_design_equals_a_repeated_one(kind):
    _, keywords = sample(kind, 4)
    shared = every_figure(cb.predict(**keywords | {"X": keywords["X"][0]}))
    for name, figure in every_figure(cb.predict(**keywords | {"X": keywords["X"][[0] * 4]})).items():
        assert_allclose(shared[name], figure, rtol=1e-9, atol=1e-10, err_msg=name)


def test_strata_that_differ_by_replicate():
    design = np.eye(2)[[[0, 0, 1, 1, 1], [0, 1, 1, 0, 0]]]
    assert_allclose(cb.predict([[1, 2, 4, 8, nan]] * 2, design).estimate, [21, 19.5])


@pytest.mark.parametrize("replicates", [0, 1, 3])
@pytest.mark.parametrize("kind", ["mean", "regression"])
def test_every_output_gains_the_leading_axis(kind, replicates):
    def outputs(fit):
        path = fit.deletion_path(2, rerank=True)
        return [
            *every_figure(fit).values(),
            *(fit.tau, fit.robust_estimate(), fit.conditional_bias([0, 1], 0), fit.frequentist_bias(0)),
            *(fit.without(0).estimate, fit.group_summary().median, path.bias, path.largest_shift),
            *(fit.influence([0, 1] * 6).bias, fit.influence().leverage, fit.influence().sigma_bias),
        ]

    function, keywords = sample(kind, replicates)
    batch = function(**keywords)
    for many, one in zip(outputs(batch), outputs(function(**sample(kind)[1])), strict=True):
        assert many.shape == (replicates, *np.shape(one))
    assert "0 failed" in repr(batch)


def test_each_replicate_may_delete_its_own_units():
    function, keywords = sample("joint", 5)
    fit = function(**keywords)
    top = fit.influence().ranking[:, :1]
    assert_allclose(fit.without(top).estimate, np.take_along_axis(fit.influence().estimate, top, 1)[:, 0])


@each_kind
@pytest.mark.parametrize("workers", [1, 2])
def test_failed_replicates_leave_the_others_untouched(kind, workers):
    function, keywords = sample(kind, 20)
    clean = every_figure(function(**keywords))
    response(keywords)[3, 2] = inf
    response(keywords)[8] = nan
    keywords["error" if "error" in keywords else "variance"][19, 0] = -1
    with pytest.warns(cb.FitWarning, match="3 of 20 .* replicate 3. Row 2: the value is infinite") as caught:
        found = every_figure(function(**keywords, workers=workers))
    assert [warning.filename for warning in caught] == [__file__]
    failed = np.isin(np.arange(20), [3, 8, 19])
    assert found["status"][failed].tolist() == [Status.BAD_VALUE, Status.NO_EXACT, Status.BAD_ERROR]
    for name, figure in found.items():
        assert_array_equal(figure[~failed], clean[name][~failed], err_msg=name)
        assert figure.dtype.kind != "f" or np.isnan(figure[failed]).all(), name
    assert found["influence.status"][failed].all()


@pytest.mark.parametrize("method", ["joint", "pairwise"])
@pytest.mark.parametrize(
    ("status", "change"),
    [
        (Status.NO_SIGMA, {"y": [1, 2, nan, nan], "lower": [nan, nan, 1, nan]}),
        (Status.NO_EXACT, {"y": [nan] * 4}),
        (Status.RANK_DEFICIENT, {"X": np.ones((4, 2))}),
        (Status.BAD_VALUE, {"y": [1, inf, 3, nan]}),
        (Status.BAD_ERROR, {"variance": [1, 0, 1, 1]}),
        (Status.BAD_BOUNDS, {"lower": [nan, nan, nan, 2], "upper": [nan, nan, nan, 1]}),
        (Status.VALUE_AND_BOUND, {"upper": [9, nan, nan, nan]}),
        (Status.BAD_DESIGN, {"X": np.full((4, 2), nan)}),
        (Status.BAD_TARGET, {"target": [1, 1, inf, 1]}),
    ],
)
def test_status_says_why(method, status, change):
    good = {"y": [1, 2, 4, nan], "X": np.vander(range(4), 2), "variance": [1] * 4, "target": [1] * 4}
    good |= {"lower": [nan] * 4, "upper": [nan] * 4}
    with pytest.warns(cb.FitWarning, match="1 of 2"):
        fit = cb.predict(**{name: [good[name], (good | change)[name]] for name in good}, method=method)
    assert fit.status.tolist() == [Status.OK, status]
    assert_array_equal(np.isnan(fit.estimate), [False, True])


def test_a_bad_covariance_fails_only_its_own_replicate():
    matrices = [np.eye(2), [[1, 2], [2, 1]]]
    with pytest.warns(cb.FitWarning, match="replicate 1. Row.* 1.*`covariance`"):
        fit = cb.consensus([[1, 3]] * 2, covariance=matrices)
    assert_allclose(fit.estimate, [2, nan])


@contextmanager
def traced():
    gc.collect()
    tracemalloc.start()
    try:
        yield tracemalloc.get_traced_memory
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("kind", "form"),
    [(kind, np.asarray) for kind in ("mean", "pairwise", "ratio", "regression")]
    + [("mean", form) for form in (np.float32, np.int16, np.asfortranarray, np.ma.masked_invalid)],
)
def test_a_batch_needs_one_copy_of_its_inputs_and_the_outputs_that_are_read(kind, form):
    function, keywords = sample(kind, 4000, units=100)
    keywords |= {"method": "pairwise"} | {name: form(keywords[name]) for name in VARYING if name in keywords}
    inputs = sum(8 * keywords[name].size for name in VARYING if name in keywords)
    row = 8 * response(keywords).size
    with traced() as memory:
        fit = function(**keywords)
        assert memory()[1] < inputs + row / 3
        assert fit.influence().bias.nbytes == row
        assert memory()[1] < inputs + row + row / 3


@pytest.mark.parametrize("kind", ["joint", "pairwise", "censored regression"])
def test_repeated_calls_do_not_leak(kind):
    function, keywords = sample(kind)
    _, batch = sample(kind, 2)

    def use(times):
        for _ in range(times):
            assert function(**keywords).without(0).influence().std_error.size
            assert function(**batch, workers=2).influence().leverage.size
            with suppress(ValueError):
                function(**keywords, upper=0)
        gc.collect()
        sys._clear_type_cache()  # It holds on to attribute names.

    with traced() as memory:
        use(20)
        before, references = memory()[0], sys.getrefcount(response(keywords))
        use(60)
        grown, left = memory()[0] - before, sys.getrefcount(response(keywords))
    assert grown < 60 * 48
    assert left == references


@each_kind
def test_a_fit_is_freed_without_the_cycle_collector(kind):
    function, keywords = sample(kind, 4)
    gc.disable()
    try:
        fit = function(**keywords, workers=2)
        every_figure(fit)
        copy = weakref.ref(fit.data.value.base)
        del fit
        assert copy() is None
    finally:
        gc.enable()


huge = pytest.mark.skipif("CONDBIAS_HUGE" not in os.environ, reason="needs 18 GB: set CONDBIAS_HUGE=1")


@huge
def test_a_ufunc_past_two_billion_elements():
    size = 2**31 + 1000
    # Without a cast NumPy hands the loop every element at once. The variances all land on one number.
    mean, variance = np.zeros(size), np.lib.stride_tricks.as_strided(np.zeros(1), [size], [0])
    cb.special.truncated_moments(np.broadcast_to(0.0, size), inf, out=(mean, variance))
    assert_allclose([mean.min(), mean.max()], np.sqrt(2 / np.pi), rtol=1e-14)
    assert_allclose(variance[-1], 1 - 2 / np.pi, rtol=1e-14)


@huge
def test_a_batch_past_two_billion_elements():
    replicates, units = 2**19 + 8, 2**12
    # Overlapping windows on one short array give each replicate its own values.
    series = np.random.default_rng(0).integers(-100, 100, replicates + units - 1, dtype=np.int8)
    fit = cb.consensus(np.lib.stride_tricks.sliding_window_view(series, units), 1)
    sums = np.r_[0, series.cumsum(dtype=np.int64)]
    assert_allclose(fit.estimate, (sums[units:] - sums[:-units]) / units, atol=1e-12)
