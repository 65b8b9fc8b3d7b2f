"""`consensus` against the oracle."""

import comparison as compare
import numpy as np
import pytest
import strategies as some
from hypothesis import given
from hypothesis import strategies as st
from numpy import nan
from oracle.linear import Prior

pytestmark = pytest.mark.parametrize("method", some.METHODS)


@given(st.data())
def test_fit(method, data):
    compare.check_fit(data.draw(some.consensus_problems(method)))


@pytest.mark.parametrize("others", [some.EXACT_ONLY, some.ANY_KIND], ids=["exact", "bounded"])
@given(st.data())
def test_influence(method, others, data):
    compare.check_influence(data.draw(some.consensus_problems(method, others=others)))


@pytest.mark.parametrize("others", [some.EXACT_ONLY, some.ANY_KIND], ids=["exact", "bounded"])
@given(st.data())
def test_large_table(method, others, data):
    problem = data.draw(some.consensus_problems(method, others=others, large=True))
    compare.check_influence(problem, data.draw(some.telling_rows(problem)))


@given(st.data())
def test_influence_of_laboratories(method, data):
    problem = data.draw(some.consensus_problems(method, large=data.draw(some.one_in_four)))
    by = data.draw(some.clusters(problem))
    compare.check_influence(problem, range(min(3, len(set(by)))), by)


@given(st.data())
def test_without(method, data):
    problem = data.draw(some.consensus_problems(method, large=data.draw(some.one_in_four)))
    compare.check_without(problem, data.draw(some.deletions(problem)))


@given(st.data(), st.booleans())
def test_deletion_path(method, data, rerank):
    problem = data.draw(some.consensus_problems(method).filter(lambda problem: len(problem.exact) > 2))
    compare.check_deletion_path(problem, 2, rerank)


@given(st.data())
def test_prior(method, data):
    problem = data.draw(some.with_prior(some.consensus_problems(method)))
    compare.check_fit(problem)
    compare.check_influence(problem, data.draw(some.telling_rows(problem)))


@some.fewer_examples
@given(st.data())
def test_additive_dispersion(method, data):
    problem = data.draw(some.additive_problems(method))
    compare.check_fit(problem)
    compare.check_influence(problem, [data.draw(st.integers(0, len(problem) - 1))])


@given(st.data(), some.generators)
def test_conditional_biases(method, data, rng):
    problem = data.draw(some.consensus_problems(method, others=some.EXACT_ONLY))
    positions = rng.permutation(problem.exact)[: data.draw(st.integers(1, 6))].tolist()
    compare.check_biases(problem, positions, rng.normal(size=len(problem.oracle().coef)))


@pytest.mark.parametrize("far", [2.5e15, -1e18])
def test_a_precise_bound_that_is_beyond_the_digits_of_the_exact_result(method, far):
    rows = {"value": [far, nan], "error": [6e5, 3e-3], "lower": [nan, -2e5], "upper": [nan, -1e5]}
    problem = some.Problem(
        "consensus", {name: np.array(row) for name, row in rows.items()} | {"method": method}
    )
    compare.check_fit(problem)
    compare.check_influence(problem)


def test_deleting_the_heaviest_result_beside_a_gross_one_under_a_known_sigma(method):
    arguments = {
        "value": np.array([295.574421, 2.42287533e9, nan, 295.513722]),
        "error": np.array([0.50453647, 0.60571876, 1.83499624, 0.02185037]),
        "lower": np.array([nan, nan, 295.52126372, nan]),
        "upper": np.array([nan, nan, 295.54986196, nan]),
        "method": method,
        "sigma": 1.0,
        "prior": Prior(mean=np.array([292.73]), covariance=np.array([1.3e8])),
    }
    for scale in np.linspace(0.75, 1, 9):
        errors = arguments["error"] * [1, 1, 1, scale]
        compare.check_influence(some.Problem("consensus", arguments | {"error": errors}), [3])


@pytest.mark.parametrize("others", [[], [1.5e4]])
def test_deleting_a_heavy_bound_that_is_predicted_from_a_vague_group(method, others):
    for heavy in (4e-6, 4.5e-6, 6e-6):
        arguments = {
            "value": np.array([nan, -15.29, -3.6e-4, 2e4, *others]),
            "error": np.array([heavy, 1.5e-3, 1e-4, 4e3, *others]),
            "lower": np.array([-0.042, *[nan] * (3 + len(others))]),
            "group": np.array(["LSC", "AMS", "AMS", *["LSC"] * (1 + len(others))]),
            "method": method,
        }
        compare.check_influence(some.Problem("consensus", arguments), [0])
