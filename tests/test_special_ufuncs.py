"""`condbias.special` behaves as NumPy's own ufuncs do."""

import doctest
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from condbias import special


@pytest.fixture(params=special.__all__)
def function(request):
    return getattr(special, request.param)


@pytest.fixture
def inputs(function):
    """Several chunks of points that between them reach every rule, and some invalid ones."""
    rng = np.random.default_rng(0)
    size = 403
    h, k = rng.normal(0, rng.choice([1, 10], size), (2, size))
    width1, width2 = rng.choice([np.inf, np.inf, np.inf, 2, 0.3, 1e-4], (2, size))
    rho = np.clip(rng.uniform(-1.05, 1.05, size), -1, 1.02)
    h[::50] = np.nan
    return np.array(
        {2: [h, h + width1], 3: [h, k, rho], 5: [h, h + width1, k, k + width2, rho]}[function.nin]
    )


def call(function, *inputs, **options):
    return np.array(function(*inputs, **options), ndmin=2)


def test_a_result_does_not_depend_on_its_neighbours(function, inputs):
    alone = np.array([function(*point) for point in inputs.T]).T
    assert_array_equal(call(function, *inputs), np.atleast_2d(alone))


def test_strided_inputs_and_outputs(function, inputs):
    out = np.zeros((inputs.shape[1], 2 * function.nout)).T
    function(*np.asfortranarray(inputs)[:, ::-1], out=tuple(out[::2, ::-1]))
    assert_array_equal(out[::2], call(function, *inputs))
    assert not out[1::2].any()


def test_outputs_may_overwrite_inputs(function, inputs):
    expected = call(function, *inputs)
    assert_array_equal(call(function, *inputs, out=tuple(inputs[::-1][: function.nout])), expected)


def test_where(function, inputs):
    mask = np.arange(inputs.shape[1]) % 7 < 4
    found = call(function, *inputs, out=tuple(np.full((function.nout, mask.size), 99.0)), where=mask)
    assert_array_equal(found, np.where(mask, call(function, *inputs), 99))


def test_broadcasting_and_casting(function, inputs):
    arguments = [[[-1], [0], [-30]], *inputs[1:-1, 1], inputs[-1].astype(np.float32)]
    dense = [np.array(argument, dtype=float) for argument in np.broadcast_arrays(*arguments)]
    assert_array_equal(function(*arguments), function(*dense))


def test_empty_input(function):
    assert call(function, *np.empty((function.nin, 0))).shape == (function.nout, 0)


def test_no_floating_point_error_leaks(function, inputs):
    with np.errstate(all="raise"):
        assert np.isnan(call(function, *inputs)[:, 0]).all()


def test_pickles_by_name(function):
    assert isinstance(function, np.ufunc)
    assert pickle.loads(pickle.dumps(function)) is function


def test_docstring_example(function):
    example = doctest.DocTestParser().get_doctest(function.__doc__, {}, function.__name__, None, 0)
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted
    assert not outcome.failed
