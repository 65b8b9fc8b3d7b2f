"""Both entry points with a full covariance matrix, against the oracle."""

import comparison as compare
import pytest
import strategies as some
from hypothesis import given, reject
from hypothesis import strategies as st
from oracle.integration import OutOfReachError

pytestmark = pytest.mark.parametrize("function", ["consensus", "predict"])
each_method = pytest.mark.parametrize("method", some.METHODS)


@each_method
@given(st.data())
def test_fit_and_influence(function, method, data):
    problems = some.covariance_problems(function, method)
    problem = data.draw(some.with_prior(problems) if data.draw(some.one_in_four) else problems)
    compare.check_fit(problem)
    compare.check_influence(problem, data.draw(some.telling_rows(problem)))


@each_method
@given(st.data())
def test_deleting_sets(function, method, data):
    problem = data.draw(some.covariance_problems(function, method))
    compare.check_without(problem, data.draw(some.deletions(problem)))
    compare.check_influence(problem, [0], data.draw(some.clusters(problem)))


@some.fewer_examples
@given(st.data())
def test_expectation_propagation(function, data):
    problem = data.draw(some.covariance_problems(function, "joint", propagated=True))
    try:
        compare.check_propagation(problem, data.draw(st.sampled_from(problem.exact)))
    except OutOfReachError:
        reject()
