"""The most influential and the smallest sets, against brute force."""

import csv
from fractions import Fraction
from itertools import combinations

import comparison as compare
import numpy as np
import pytest
import strategies as some
from hypothesis import given
from hypothesis import strategies as st

import condbias as cb
from condbias._analyses.subsets import enumeration, greedy

GAINS = {"up": lambda bias: -bias, "down": lambda bias: bias, "either": abs}
directions = st.sampled_from(list(GAINS))
KINDS = {
    "plain": lambda method: some.consensus_problems(method, others=some.NO_BOUNDS),
    "bounded": some.consensus_problems,
    "prior": lambda method: some.with_prior(some.consensus_problems(method, others=some.NO_BOUNDS)),
    "additive": some.additive_problems,
    "regression": lambda method: some.predict_problems(method, others=some.NO_BOUNDS),
    "bounded regression": lambda method: some.predict_problems(method, extreme=False),
    "regression prior": lambda method: some.with_prior(some.predict_problems(method, others=some.NO_BOUNDS)),
    "correlated": lambda method: some.covariance_problems("consensus", method),
    "correlated regression": lambda method: some.covariance_problems("predict", method),
}
each_kind = pytest.mark.parametrize("kind", KINDS)


def draw_fit(data, kind):
    fit = data.draw(st.sampled_from(some.METHODS).flatmap(KINDS[kind])).fit()
    if data.draw(some.one_in_four) and np.isfinite(fit.without([0]).estimate):
        return fit.without([0])
    return fit


def candidates(fit):
    return np.flatnonzero(fit.data.exact | fit.data.bounded).tolist()


def brute_force(fit, k):
    """The bias of every set that leaves an estimate."""
    biases = {
        members: fit.estimate - fit.without(members).estimate for members in combinations(candidates(fit), k)
    }
    return {members: bias for members, bias in biases.items() if not np.isnan(bias)}


def slack(fit, bias):
    return 1e-7 * (abs(bias) + np.nan_to_num(fit.std_error)) + 1e-13 * abs(fit.estimate) + 1e-14


def simulated(size, seed=0, replicates=None, censored=0.1):
    """The arguments of a consensus in three groups, with the highest results given as bounds."""
    rng = np.random.default_rng(seed)
    error = rng.lognormal(0, 0.5, size)
    value = 2 * error * rng.normal(size=size if replicates is None else (replicates, size))
    lower = np.where(rng.random(value.shape) < censored, value - error, np.nan)
    value[~np.isnan(lower)] = np.nan
    return {"value": value, "error": error, "lower": lower, "group": np.arange(size) % 3}


@pytest.fixture
def no_budget(monkeypatch):
    monkeypatch.setattr(enumeration, "QUICK_SECONDS", 0)
    monkeypatch.setattr(enumeration, "SLOW_SECONDS", 0)


@each_kind
@given(st.data(), st.integers(1, 4), directions)
def test_most_influential_is_the_best_of_all(kind, data, k, direction):
    fit, gain = draw_fit(data, kind), GAINS[direction]
    biases = brute_force(fit, k)
    if not biases:
        with pytest.raises(ValueError, match="smaller k"):
            fit.most_influential(k, direction)
        return
    found = fit.most_influential(k, direction)
    own = biases[tuple(found.positions)]
    assert found.optimal is True
    assert abs(found.bias - own) <= slack(fit, own)
    assert abs(found.estimate - (fit.estimate - own)) <= slack(fit, own)
    assert gain(own) >= max(map(gain, biases.values())) - slack(fit, own)


@each_kind
@some.fewer_examples
@given(st.data(), st.sampled_from([-1.7, -0.6, 0.3, 1.3]))
def test_smallest_set_is_the_smallest(kind, data, share):
    fit = draw_fit(data, kind)
    shift = share * max(map(abs, brute_force(fit, 1).values()), default=1)
    if abs(shift) < 100 * slack(fit, 0):
        shift = share * (1 + abs(fit.estimate))
    for k in range(1, len(candidates(fit)) + 1):
        if passing := [members for members, bias in brute_force(fit, k).items() if -bias / shift > 1]:
            found = fit.smallest_set(fit.estimate + shift)
            assert tuple(found.positions) in passing
            assert (found.size, found.optimal) == (k, True)
            return
    with pytest.raises(ValueError, match="No deletion moves"):
        fit.smallest_set(fit.estimate + shift)


@pytest.mark.parametrize("kind", ["plain", "bounded", "regression"])
@some.fewer_examples
@given(st.data())
def test_bias_agrees_with_the_oracle(kind, data):
    problems = st.sampled_from(some.METHODS).flatmap(KINDS[kind])
    problem = data.draw(problems.filter(lambda problem: brute_force(problem.fit(), 2)))
    found, whole = problem.fit().most_influential(2), problem.oracle()
    compare.assert_bias(found.bias, whole, whole.without(found.positions.tolist()))
    compare.assert_bias(found.own_bias[0], whole, whole.without(found.positions[:1].tolist()))


@given(some.generators, st.sampled_from([0, 3, 12, 50]), st.sampled_from([0, 9, 50]), st.booleans())
def test_a_mean_with_extreme_weights_and_values(rng, weight_decades, value_decades, tied):
    """In exact arithmetic, the set is the best to within the rounding of what it leaves."""
    size = 8
    error = 10.0 ** (weight_decades * rng.integers(-1, 2, size)) * (1 if tied else rng.uniform(1, 2, size))
    value = rng.integers(-2, 3, size) * 1.0 if tied else rng.normal(size=size)
    value[rng.integers(size, size=2)] *= 10.0**value_decades
    weight = [1 / Fraction(each) ** 2 for each in error]

    def mean_without(members, values=value):
        kept = [i for i in range(size) if i not in members]
        return sum(weight[i] * Fraction(values[i]) for i in kept) / sum(weight[i] for i in kept)

    fit = cb.consensus(value, error)
    for k in (1, 2, 3, 7):
        for direction, pick in (("up", max), ("down", min)):
            found = fit.most_influential(k, direction)
            best = pick(combinations(range(size), k), key=mean_without)
            rounding = 1e-13 * max(mean_without(members, abs(value)) for members in (best, found.positions))
            assert abs(mean_without(found.positions) - mean_without(best)) <= rounding
            assert abs(found.estimate - mean_without(best)) <= rounding


@pytest.mark.parametrize("k", [1, 300, 25_000, 49_990])
@pytest.mark.parametrize("pattern", ["random", "sorted", "tied"])
def test_a_large_mean_meets_the_condition_for_optimality(k, pattern):
    rng = np.random.default_rng(k)
    value, error = rng.normal(size=50_000), rng.lognormal(size=50_000)
    if pattern != "random":
        value, error = np.sort(value) if pattern == "sorted" else value.round(), np.ones_like(error)
    fit = cb.consensus(value, error)
    found = fit.most_influential(k, "up")
    assert len(set(found.positions)) == k
    assert found.estimate == pytest.approx(fit.without(found.positions).estimate, abs=1e-12)
    terms = np.sort((value - found.estimate) / error**2)[k:]
    assert terms.sum() <= 1e-12 * abs(terms).sum()
    short = fit.most_influential(k - 1, "up").estimate if k > 1 else fit.estimate
    if short < found.estimate:
        assert fit.smallest_set((short + found.estimate) / 2).size == k


@pytest.mark.parametrize("k", [1, 100, 700])
def test_a_tie_in_a_long_run_goes_to_the_earlier_result(k):
    value = np.arange(3000) % 4
    assert cb.consensus(value).most_influential(k, "up").positions.tolist() == list(range(0, 4 * k, 4))


def test_results_that_act_together_in_viri_sample_i(shared):
    with open(shared / "data" / "viri.csv") as file:
        rows = [row for row in csv.DictReader(file) if row["sample"] == "I"]
    fit = cb.consensus([float(row["s_mean"]) for row in rows], [float(row["s_sd"]) for row in rows])
    top = fit.influence().ranking[:5]
    assert round(abs(fit.estimate - fit.without(top).estimate), 1) == 0.5
    assert round(abs(fit.most_influential(5).bias), 1) == 24.3


def test_four_among_fifty_two_are_enumerated_and_the_search_agrees(request):
    fit = cb.consensus(**simulated(52))
    proven = fit.most_influential(4)
    assert proven.optimal
    request.getfixturevalue("no_budget")
    searched = fit.most_influential(4)
    assert searched.optimal is False
    np.testing.assert_array_equal(searched.positions, proven.positions)
    assert "a better one may exist" in repr(searched)


@pytest.mark.parametrize("count", range(1, 10))
def test_every_set_has_a_stem(count):
    for size in range(1, count + 1):
        stems = {tuple(stem) for block in enumeration._stems(count, size - 1, 5) for stem in block}
        assert all(stems.intersection(combinations(s, size - 1)) for s in combinations(range(count), size))


@pytest.mark.parametrize("direction", GAINS)
def test_no_single_exchange_improves_a_searched_set(no_budget, monkeypatch, direction):
    monkeypatch.setattr(greedy, "_WIDEST_BEAM", 1)
    for seed in range(8):
        fit = cb.consensus(**simulated(14, seed, censored=0.2) | {"group": None}, dispersion="additive")
        found, gain = fit.most_influential(6, direction), GAINS[direction]
        assert found.bias == pytest.approx(fit.estimate - fit.without(found.positions).estimate)
        for leaving in range(6):
            rivals = fit.estimate - fit.without(np.delete(found.positions, leaving)).influence().estimate
            outside = np.delete(rivals, found.positions)
            outside = outside[outside * found.bias > 0] if direction == "either" else outside
            assert (gain(outside) <= gain(found.bias) + 1e-9).all()


def test_a_long_search_takes_strides(monkeypatch):
    """A bound that says nothing makes the search solve a problem whose answer is known."""
    monkeypatch.setattr(greedy, "_SECONDS", 1e-3)
    rng = np.random.default_rng(1)
    value, error = np.append(rng.normal(size=3000), np.nan), rng.lognormal(0, 0.3, 3001)
    fit = cb.consensus(value, error, lower=np.where(np.isnan(value), -1e3, np.nan))
    exact, searched = cb.consensus(value, error).most_influential(400), fit.most_influential(400)
    assert (searched.size, len(set(searched.positions)), searched.optimal) == (400, 400, False)
    assert searched.bias == pytest.approx(exact.bias, rel=1e-3)
    fewest = fit.smallest_set(exact.estimate)
    assert 400 <= fewest.size <= 402
    assert abs(fewest.bias) > abs(exact.bias) - 1e-9
    with pytest.raises(ValueError, match="search found no deletion"):
        fit.smallest_set(100)


def test_a_searched_set_is_proven_smallest_only_when_every_smaller_one_was_tried(no_budget):
    fit = cb.consensus(**simulated(20, censored=0.2))
    reach = [fit.most_influential(k, "up").estimate for k in (1, 2, 3)]
    two, three = fit.smallest_set(np.mean(reach[:2])), fit.smallest_set(np.mean(reach[1:]))
    assert (two.size, two.optimal, three.size, three.optimal) == (2, True, 3, False)


@pytest.mark.parametrize(("k", "method"), [(1, "joint"), (3, "joint"), (9, "pairwise")])
@pytest.mark.parametrize("budget", [True, False])
def test_a_batch_equals_its_members(request, k, method, budget):
    if not budget:
        request.getfixturevalue("no_budget")
    given = simulated(12, replicates=12, censored=0.08) | {"labels": list("abcdefghijkl"), "group": None}
    given["value"][5] = np.inf
    with pytest.warns(cb.FitWarning):
        fits = [cb.consensus(**given, method=method, workers=workers) for workers in (1, 2)]
    past = fits[0].estimate + np.linspace(-0.4, 0.4, 12) * k
    for search in (lambda fit, _: fit.most_influential(k), lambda fit, rows: fit.smallest_set(past[rows])):
        batch, threaded = (search(fit, slice(None)) for fit in fits)
        np.testing.assert_array_equal(batch.positions, threaded.positions)
        np.testing.assert_array_equal(batch.bias, threaded.bias)
        assert np.isnan(batch.bias[5])
        for row in range(12):
            own = given | {"value": given["value"][row], "lower": given["lower"][row]}
            if np.isnan(batch.estimate[row]):
                assert (batch.size[row], batch.optimal[row], set(batch.labels[row])) == (0, False, {None})
                with pytest.raises(ValueError, match=r"deletion|value"):
                    search(cb.consensus(**own, method=method), row)
                continue
            alone = search(cb.consensus(**own, method=method), row)
            assert batch.labels[row, : batch.size[row]].tolist() == alone.labels.tolist()
            assert (batch.bias[row], batch.optimal[row]) == (pytest.approx(alone.bias), alone.optimal)
        assert len(batch.to_pandas()) == batch.positions.size


def test_a_batch_of_populations_with_their_own_samples():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(6, 15, 2))
    y = np.where(rng.random((6, 15)) < 0.6, X.sum(axis=2) + rng.normal(size=(6, 15)), np.nan)
    batch = cb.predict(y, X).most_influential(3)
    for row in range(6):
        biases = brute_force(cb.predict(y[row], X[row]), 3)
        assert tuple(batch.positions[row]) == max(biases, key=lambda members: abs(biases[members]))


@pytest.mark.parametrize("shape", ["general", "stratified", "calendar", "lever"])
@pytest.mark.parametrize("outlier", [0, 4e9, 1e30])
def test_the_tree_of_a_regression_agrees_with_the_general_route(monkeypatch, shape, outlier):
    rng = np.random.default_rng(3)
    X = some.design(rng, shape, 30, 3)
    y = np.append(rng.normal(size=(4, 18)), np.full((4, 12), np.nan), axis=1)
    y[np.arange(4), [0, 7, 12, 17]] += outlier
    fit = cb.predict(y, X, variance=rng.uniform(1, 3, 30), workers=2)
    with monkeypatch.context() as patch:
        patch.delattr(enumeration, "_complete_stems")
        walked = [fit.most_influential(4, direction) for direction in GAINS]
    monkeypatch.setattr(enumeration, "_is_regression", lambda trials: False)
    for direction, found in zip(GAINS, walked, strict=True):
        expected = fit.most_influential(4, direction)
        assert found.optimal.all()
        np.testing.assert_allclose(found.estimate, expected.estimate, rtol=1e-8)
        np.testing.assert_allclose(found.estimate, fit.without(found.positions).estimate, rtol=1e-8)


def test_a_small_sample_of_a_large_population_is_enumerated():
    rng = np.random.default_rng(4)
    X = np.column_stack([np.ones(50_000), rng.lognormal(size=50_000)])
    y = np.where(np.arange(50_000) < 52, X.sum(axis=1) + rng.normal(size=50_000), np.nan)
    y[[3, 9, 20, 33, 51]] += 40
    found = cb.predict(y, X).most_influential(5, "down")
    assert (found.positions.tolist(), found.optimal) == ([3, 9, 20, 33, 51], True)


@pytest.mark.parametrize("position", [0, 4, 9])
def test_a_gross_outlier_does_not_hide_the_other_members(position):
    given = simulated(10, censored=0) | {"group": None}
    given["value"][[position, 5]], given["lower"][5] = (1e40, np.nan), 0.5
    fit = cb.consensus(**given)
    rest = fit.without([position]).most_influential(2, "down")
    assert set(fit.most_influential(3, "down").positions) == {position, *rest.positions}


def test_a_batch_with_a_covariance_for_each_replicate():
    rng = np.random.default_rng(5)
    value, factors = rng.normal(size=(7, 7)), rng.normal(size=(7, 7, 2))
    covariance = factors @ factors.transpose(0, 2, 1) + np.eye(7)
    for matrices in (covariance, covariance[0]):
        batch = cb.consensus(value, covariance=matrices).most_influential(3)
        for row, own in enumerate(np.broadcast_to(matrices, covariance.shape)):
            biases = brute_force(cb.consensus(value[row], covariance=own), 3)
            assert tuple(batch.positions[row]) == max(biases, key=lambda members: abs(biases[members]))


def test_printing():
    fit = cb.consensus([10, 12, 11, 19, 20], [1, 1, 1, 1, 1], labels=["A", "B", "C", "<D>", "E"])
    found = fit.most_influential(2)
    assert repr(found) == (
        "Deleting these 2 results moves the estimate from 14.40 to 11.00.\n"
        "The bias is 3.40.\n"
        "The set is proven optimal.\n\n"
        "label  value  own_bias  position\n"
        "<D>       19      1.15         3\n"
        "E         20      1.40         4"
    )
    assert "&lt;D&gt;" in found._repr_html_()
    assert found.positions.flags.writeable is False
    assert fit.smallest_set(fit.estimate).size == 0
    assert "already 14.4" in repr(fit.smallest_set(fit.estimate))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.most_influential(0), "at least 1"),
        (lambda fit: fit.most_influential(1.5), "whole number"),
        (lambda fit: fit.most_influential(10**30), "only 3 units"),
        (lambda fit: fit.most_influential(3), "undetermined"),
        (lambda fit: fit.most_influential(1, "left"), "'either', 'up', 'down'"),
        (lambda fit: fit.without([0, 1, 2]).smallest_set(1), "no estimate"),
        (lambda fit: fit.smallest_set(4), "No deletion moves the estimate from 2.3333333 past 4"),
        (lambda fit: fit.smallest_set(np.nan), "must be a number"),
        (lambda fit: fit.smallest_set(np.inf), "must be a number"),
        (lambda fit: fit.smallest_set([1, 2]), "one number"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call(cb.consensus([1, 2, 4], [1, 1, 1]))
