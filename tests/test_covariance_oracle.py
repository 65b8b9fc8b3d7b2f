"""Both entry points with a full covariance matrix, against the oracle."""

from unittest import mock

import comparison as compare
import numpy as np
import pytest
import strategies as some
from hypothesis import given, reject
from hypothesis import strategies as st
from oracle.integration import OutOfReachError

pytestmark = pytest.mark.parametrize("function", ["consensus", "predict"])
each_method = pytest.mark.parametrize("method", some.METHODS)


def allowing_for_rounded_matrix(problem):
    """W is an input too. Its rounding reaches the fit multiplied by the correlations' condition number."""
    deviation = np.sqrt(problem["covariance"].diagonal())
    condition = np.linalg.cond(problem["covariance"] / np.outer(deviation, deviation))
    return mock.patch.object(compare, "ROUNDING", compare.ROUNDING + np.finfo(float).eps * condition)


@each_method
@given(st.data())
def test_fit_and_influence(function, method, data):
    problems = some.covariance_problems(function, method)
    problem = data.draw(some.with_prior(problems) if data.draw(some.one_in_four) else problems)
    with allowing_for_rounded_matrix(problem):
        compare.check_fit(problem)
        compare.check_influence(problem, data.draw(some.telling_rows(problem)))


@each_method
@given(st.data())
def test_deleting_sets(function, method, data):
    problem = data.draw(some.covariance_problems(function, method))
    with allowing_for_rounded_matrix(problem):
        compare.check_without(problem, data.draw(some.deletions(problem)))
        compare.check_influence(problem, [0], data.draw(some.clusters(problem)))


@each_method
@some.fewer_examples
@given(st.data())
def test_deletion_path(function, method, data):
    problem = data.draw(some.covariance_problems(function, method))
    with allowing_for_rounded_matrix(problem):
        compare.check_deletion_path(problem, min(2, len(problem.exact) - 1), data.draw(st.booleans()))


@some.fewer_examples
@given(st.data())
def test_expectation_propagation(function, data):
    problem = data.draw(some.covariance_problems(function, "joint", propagated=True))
    try:
        compare.check_propagation(problem, data.draw(st.sampled_from(problem.exact)))
    except OutOfReachError:
        reject()
