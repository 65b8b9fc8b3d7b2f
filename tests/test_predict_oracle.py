"""`predict` against the oracle."""

import comparison as compare
import numpy as np
import pytest
import strategies as some
from hypothesis import given, reject
from hypothesis import strategies as st
from numpy import nan
from oracle.integration import OutOfReachError

each_method = pytest.mark.parametrize("method", some.METHODS)


@each_method
@given(st.data())
def test_fit(method, data):
    compare.check_fit(data.draw(some.predict_problems(method)))


@each_method
@pytest.mark.parametrize("others", [some.NO_BOUNDS, some.ANY_KIND], ids=["unbounded", "bounded"])
@given(st.data())
def test_influence(method, others, data):
    problem = data.draw(some.predict_problems(method, others=others, large=data.draw(some.one_in_four)))
    compare.check_influence(problem, data.draw(some.telling_rows(problem)))


@each_method
@given(st.data())
def test_influence_of_clusters(method, data):
    problem = data.draw(some.predict_problems(method, large=data.draw(some.one_in_four)))
    by = data.draw(some.clusters(problem))
    compare.check_influence(problem, range(min(2, len(set(by)))), by)


@each_method
@given(st.data())
def test_without(method, data):
    problem = data.draw(some.predict_problems(method))
    compare.check_without(problem, data.draw(some.deletions(problem)))


@each_method
@given(st.data(), st.booleans())
def test_deletion_path(method, data, rerank):
    problem = data.draw(some.predict_problems(method).filter(lambda problem: 2 < len(problem.exact) < 8))
    compare.check_deletion_path(problem, 2, rerank)


@each_method
@given(st.data())
def test_prior(method, data):
    problem = data.draw(some.with_prior(some.predict_problems(method)))
    compare.check_fit(problem)
    compare.check_influence(problem, [data.draw(st.integers(0, len(problem) - 1))])


@each_method
@given(st.data(), some.generators)
def test_conditional_biases(method, data, rng):
    problem = data.draw(some.predict_problems(method, others=some.NO_BOUNDS))
    p = problem["X"].shape[1]
    positions = rng.permutation(problem.exact)[: p + data.draw(st.integers(0, 3))].tolist()
    compare.check_biases(problem, positions, rng.normal(size=p))


@some.fewer_examples
@given(some.propagation_problems(), st.data())
def test_expectation_propagation(problem, data):
    try:
        compare.check_propagation(problem, data.draw(st.sampled_from(problem.exact)))
    except OutOfReachError:
        reject()


def test_a_vague_bound_beside_one_that_is_missed_by_billions_of_deviations():
    arguments = {
        "y": np.array([nan, -3.78, nan, 2.3e6, -1.39e10]),
        "X": np.vander([0.9575, 0.8826, -0.1687, 0.4921, 0.3243], 2),
        "variance": np.array([3.5e11, 1.07, 11.9, 1.4e11, 12.1]),
        "lower": np.array([nan, nan, -16.1, nan, nan]),
        "upper": np.array([4.9e5, nan, nan, nan, nan]),
    }
    compare.check_fit(some.Problem("predict", arguments | {"method": "joint", "sigma": 0.3}))


def test_two_bounds_that_are_correlated_to_sixteen_digits():
    arguments = {
        "y": np.array([nan, 11.76, -3.546e15, nan, nan]),
        "X": np.vander([0.2679, -0.7025, -0.7316, -1.354, 0.818], 2),
        "variance": np.array([0.192, 1.584, 7.859e11, 0.352, 1.092]),
        "lower": np.array([5818.107, nan, nan, nan, nan]),
        "upper": np.array([5818.134, nan, nan, nan, -11142.0]),
    }
    compare.check_fit(some.Problem("predict", arguments | {"method": "joint", "sigma": 3e9}))
