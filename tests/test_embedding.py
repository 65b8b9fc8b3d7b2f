"""Builds a Cython module against the installed package, and calls the kernels from it and from Numba."""

import subprocess
import sys
from fractions import Fraction
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pages import ROOT, samples

import condbias as cb

PAGE = ROOT / "docs" / "embedding.md"
SETUP = """
import sys, setuptools, Cython.Build
# An editable install is not on sys.path, where Cython would find the declarations by itself.
sys.path.append({!r})
setuptools.setup(ext_modules=Cython.Build.cythonize(
    setuptools.Extension("embedded", ["embedded.pyx"], extra_compile_args=["-O0"]), language_level=3))
"""


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    """The calls in data/embedded.pyx, and the manual's example."""
    folder = tmp_path_factory.mktemp("embedded")
    source = (ROOT / "tests" / "data" / "embedded.pyx").read_text(encoding="utf-8") + samples(PAGE, "cython")
    (folder / "embedded.pyx").write_text(source, encoding="utf-8")
    setup = SETUP.format(str(Path(cb.__file__).parents[1]))
    command = [sys.executable, "-c", setup, "build_ext", "--inplace"]
    build = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert build.returncode == 0, build.stdout + build.stderr
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return import_module("embedded")


def deletions(embedded, value, error):
    out = np.empty((2, len(value)))
    error = None if error is None else np.array(error, float)
    return *embedded.deletions(np.array(value, float), error, out), out[0], out[1]


def test_normal_kernels_equal_the_ufuncs(embedded):
    rng = np.random.default_rng(0)
    lower1, lower2 = rng.uniform(-9, 9, (2, 301))
    width1, width2 = rng.choice([0.01, 1, np.inf, np.nan], (2, 301))
    x = np.array([lower1, lower1 + width1, lower2, lower2 + width2, rng.uniform(-1, 1, 301)])
    expected = [
        cb.special.orthant(*x[::2]),
        cb.special.log_orthant(*x[::2]),
        *cb.special.truncated_moments(*x[:2]),
        *cb.special.bivariate_moments(*x),
    ]
    scalars, arrays = np.empty((2, 9, 301))
    embedded.one_by_one(x.T.copy(), scalars)
    embedded.all_at_once(x, arrays)
    assert_array_equal(arrays, expected)
    assert_array_equal(scalars, expected)


def exact_figures(results, quoted):
    """The weighted mean and its squared standard error, in rational arithmetic."""
    pairs = [(Fraction(value), Fraction(error) ** -2 if quoted else 1) for value, error in results]
    information = sum(weight for _, weight in pairs)
    mean = sum(value * weight for value, weight in pairs) / information
    scatter = sum(weight * (value - mean) ** 2 for value, weight in pairs) / max(len(pairs) - 1, 1)
    return mean, Fraction(max(scatter, quoted)) / information


VALUES = st.integers(-1000, 1000).map(lambda n: n / 8) | st.just(4e9)
ERRORS = st.floats(0.5, 2) | st.sampled_from([1e-6, 1e6])


@given(st.lists(st.tuples(VALUES, ERRORS), min_size=3, max_size=20), st.booleans())
@example([(1.0, 1.0), (2.5, 1.0), (4e9, 1.0), (3.0, 2.0)], True)
@example([(1.0, 1e-9), (2.5, 1.0), (7.0, 1.0), (3.0, 2.0)], True)
def test_deletions_equal_exact_refits(embedded, results, quoted):
    value, error = zip(*results, strict=True)
    status, estimate, std_error, bias, without = deletions(embedded, value, error if quoted else None)
    mean, variance = exact_figures(results, quoted)
    assert status == 0
    assert_allclose(std_error, float(variance) ** 0.5, rtol=1e-11)
    assert_allclose(estimate, float(mean), rtol=1e-14, atol=1e-11 * std_error)
    for i in range(len(results)):
        mean_left, variance_left = exact_figures(results[:i] + results[i + 1 :], quoted)
        assert_allclose(without[i], float(variance_left) ** 0.5, rtol=1e-9)
        assert_allclose(bias[i], float(mean - mean_left), rtol=1e-9, atol=1e-9 * without[i])


@pytest.mark.parametrize("error", [[5.0, 4.0], None])
def test_two_results_give_what_consensus_gives(embedded, error):
    fit = cb.consensus([100.0, 101.0], error)
    _, estimate, std_error, bias, without = deletions(embedded, [100.0, 101.0], error)
    influence = fit.influence()
    assert_allclose([estimate, std_error, *bias], [fit.estimate, fit.std_error, *influence.bias], rtol=1e-13)
    assert_allclose(without, influence.std_error, rtol=1e-13)


def test_a_long_array_is_never_polled_for_interrupts(embedded):
    value = np.resize([0.0, 2.0], 7_000_000)
    status, estimate, _, bias, _ = deletions(embedded, value, None)
    assert (status, estimate) == (0, 1.0)
    assert_allclose(bias[-2:], np.array([-1, 1]) / (len(value) - 1))


@pytest.mark.parametrize(
    ("value", "error"),
    [
        ([1], [1]),
        ([1, np.nan], None),
        ([1, np.inf], [1, 1]),
        ([1, 2], [1, 0]),
        ([1, 2], [-1, 1]),
        ([1, 2], [np.nan, 1]),
    ],
)
def test_unusable_results_give_a_status_and_nan(embedded, value, error):
    status, *figures = deletions(embedded, value, error)
    assert status == -1
    assert np.isnan(np.hstack(figures)).all()


def regression(embedded, value, design, variance=None, target=None):
    """Also checks that the kernel keeps within its scratch."""
    size = embedded.regression_work_size(*design.shape)
    work, coef, out = np.full(size + 4096, np.nan), np.empty(design.shape[1]), np.empty((2, len(value)))
    work[size:] = 7.0
    status, estimate, std_error = embedded.regression(value, design, variance, target, work, coef, out)
    assert (work[size:] == 7.0).all()
    return status, estimate, std_error, coef, *out


@pytest.mark.parametrize(("count", "columns"), [(5, 1), (40, 3), (700, 5), (130, 40), (400_000, 12)])
@pytest.mark.parametrize("weighted", [False, True])
def test_regression_deletions_equal_predict(embedded, count, columns, weighted):
    rng = np.random.default_rng(count)
    value, design = rng.normal(size=count), rng.normal(size=(count, columns))
    variance, target = rng.uniform(0.5, 2, (2, count)) if weighted else (None, None)
    # The first two units must be refitted.
    value[0], value[3::4] = 4e9, np.nan
    design[1] *= 1e6
    status, *figures = regression(embedded, value, design, variance, target)
    fit = cb.predict(value, design, variance=variance, target=target if weighted else "total")
    columns = fit.influence().columns()
    assert status == 0
    assert_array_equal(
        np.hstack(figures),
        np.hstack([fit.estimate, fit.std_error, fit.coef, columns["bias"], columns["std_error"]]),
    )


@pytest.mark.parametrize(
    "changes",
    [
        {"value": [1, 2, np.inf, np.nan]},
        {"value": [1, np.nan, np.nan, np.nan]},
        {"design": [[1, 2]] * 4},
        {"design": [[1, 0], [1, 1], [1, 2], [1, np.nan]]},
        {"variance": [1, 1, 1, 0]},
        {"target": [1, 1, np.nan, 1]},
    ],
)
def test_an_unusable_regression_gives_a_status_and_nan(embedded, changes):
    given = {"value": [1, 2, 4, np.nan], "design": np.vander(range(4), 2)} | changes
    status, *figures = regression(embedded, **{name: np.array(item, float) for name, item in given.items()})
    assert status == -1
    assert np.isnan(np.hstack(figures)).all()


def test_the_manuals_cython_example(embedded):
    value = np.random.default_rng(0).normal(size=(5, 12))
    error = np.linspace(1, 2, 12)
    assert_allclose(
        embedded.largest_shifts(value, error), cb.consensus(value, error).influence().measure.max(axis=1)
    )
    assert_allclose(embedded.both_exceed(0.0, 0.5), 1 / 3)


def test_the_manuals_numba_recipe():
    pytest.importorskip("numba")
    recipe = {}
    exec(samples(PAGE, "python"), recipe)
    assert_allclose(recipe["both_exceed"](0.0, 0.5), 1 / 3)
    assert_allclose(recipe["mean_above"](0.0), np.sqrt(2 / np.pi))
