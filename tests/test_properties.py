"""Changes to a problem that must leave its answers alone, or move them in a known way."""

import numpy as np
import pytest
import strategies as some
from comparison import (
    COLUMNS,
    Tolerance,
    assert_bias,
    assert_figures,
    assert_row,
    assert_within,
    bias_tolerance,
    figures,
)
from hypothesis import assume, given
from hypothesis import strategies as st

each_method = pytest.mark.parametrize("method", some.METHODS)
INFLUENCE = ("bias", *COLUMNS, "status")


def problems(method):
    return some.one_in_four.flatmap(
        lambda large: (
            some.consensus_problems(method, large=large) | some.predict_problems(method, large=large)
        )
    )


def assert_equivalent(problem, row, changed, changed_row, *, factor=1, sigma_factor=1):
    """`changed` gives the answers of `problem` with y replaced by factor·y, as does one deletion."""

    def restored(figures):
        return {
            "estimate": figures["estimate"] / factor,
            "risk": figures["risk"] / factor**2,
            "std_error": figures["std_error"] / abs(factor),
            "sigma": figures["sigma"] / sigma_factor,
        }

    fit, whole = changed.fit(), problem.oracle()
    influence, reduced = fit.influence(), whole.without([row])
    assert_row(restored(figures(fit)), whole)
    assert_row(restored({name: column[changed_row] for name, column in figures(influence).items()}), reduced)
    assert_bias(influence.bias[changed_row] / factor, whole, reduced)


def mapped(problem, function):
    return problem.but(**{name: function(problem[name]) for name in (problem.response, "lower", "upper")})


@each_method
@given(st.data(), some.generators)
def test_row_order(method, data, rng):
    problem = data.draw(problems(method))
    order = rng.permutation(len(problem))
    assert_equivalent(problem, order[0], problem.rows(order), 0)


@each_method
@given(st.data())
def test_mirroring(method, data):
    problem = data.draw(problems(method))
    negated = mapped(problem, np.negative)
    assert_equivalent(problem, 0, negated.but(lower=negated["upper"], upper=negated["lower"]), 0, factor=-1)


@each_method
@given(st.data(), st.sampled_from([1e-12, 1e12, 3.0]))
def test_scale(method, data, factor):
    problem = data.draw(problems(method))
    scaled = mapped(problem, lambda values: values * factor)
    if problem["error"] is not None:
        assert_equivalent(problem, 0, scaled.but(error=problem["error"] * factor), 0, factor=factor)
    else:
        scaled = scaled.but(sigma=problem["sigma"] and problem["sigma"] * factor)
        assert_equivalent(problem, 0, scaled, 0, factor=factor, sigma_factor=factor)


@each_method
@given(st.data(), st.sampled_from([1e9, -1e4]))
def test_shift(method, data, shift):
    shifted = mapped(data.draw(some.consensus_problems(method, extreme=False)), lambda values: values + shift)
    near, far = mapped(shifted, lambda values: values - shift).fit(), shifted.fit()
    moved = figures(near) | {"estimate": near.estimate + shift}
    whole = shifted.oracle()
    assert_figures(figures(far), moved, Tolerance(whole))
    assert_within(
        "bias", far.influence().bias[0], near.influence().bias[0], bias_tolerance(whole, whole.without([0]))
    )


@given(some.consensus_problems("joint"), st.sampled_from([(-1e30, np.nan), (-1e30, 1e30), (np.nan, np.nan)]))
def test_a_bound_that_says_nothing_changes_nothing(problem, bounds):
    size = len(problem)
    longer = problem.rows([*range(size), problem.exact[0]])
    longer["value"][size], longer["lower"][size], longer["upper"][size] = np.nan, *bounds
    if problem["error"] is not None:
        # A quoted error would change what is assumed about the missing ones.
        longer["error"][size] = np.nan if np.isnan(problem["error"]).any() else 0.5
    names, expected = ("estimate", "std_error", "sigma"), problem.oracle()
    fit = longer.fit()
    assert_figures(figures(fit, names), figures(expected, names), Tolerance(expected))
    assert abs(fit.influence().bias[size]) <= bias_tolerance(expected, expected)


@st.composite
def batches(draw, method, size):
    """A batch and its members, which have the same units in different orders, or share all but y."""
    problem, rng = draw(problems(method)), draw(some.generators)
    if draw(st.booleans()):
        varying = [problem.response]
        members = [problem.but(**{problem.response: problem.values + k}) for k in range(size)]
    else:
        shared = {name: problem[name] for name in ("group", "target") if problem[name] is not None}
        varying = [name for name in some.PER_UNIT if problem[name] is not None and name not in shared]
        members = [problem.rows(within_groups(rng, problem)).but(**shared) for _ in range(size)]
    assume(all(member.fit().status == 0 for member in members))
    return problem.but(**{name: np.stack([member[name] for member in members]) for name in varying}), members


def within_groups(rng, problem):
    order, group = np.arange(len(problem)), problem["group"]
    for units in (
        [order.copy()] if group is None else [np.flatnonzero(group == name) for name in np.unique(group)]
    ):
        order[units] = rng.permutation(units)
    return order


@each_method
@given(st.data(), st.sampled_from([1, 2, 9]))
def test_a_batch_equals_its_members(method, data, size):
    batch, members = data.draw(batches(method, size))
    fit, k = batch.fit(), data.draw(st.integers(0, size - 1))
    alone, whole = members[k].fit(), members[k].oracle()
    names = (*COLUMNS, "coef", "completed")
    assert_figures({name: getattr(fit, name)[k] for name in names}, figures(alone, names), Tolerance(whole))
    influence = fit.influence()
    assert influence.bias.shape == (size, len(members[k]))
    np.testing.assert_array_equal(influence.status[k], alone.influence().status)
    reduced = whole.without([0])
    assert_row({name: column[k, 0] for name, column in figures(influence).items()}, reduced)
    assert_bias(influence.bias[k, 0], whole, reduced)


@each_method
@given(st.data(), st.sampled_from([2, 3, 8]))
def test_any_workers_gives_the_same_bits(method, data, workers):
    batch, _ = data.draw(batches(method, data.draw(st.sampled_from([1, 5, 37]))))
    one, several = batch.fit(), batch.but(workers=workers).fit()
    for name in (*COLUMNS, "coef", "completed", "status"):
        np.testing.assert_array_equal(getattr(several, name), getattr(one, name), err_msg=name)
    one, several = one.influence(), several.influence()
    for name in INFLUENCE:
        np.testing.assert_array_equal(getattr(several, name), getattr(one, name), err_msg=name)
