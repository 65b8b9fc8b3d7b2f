"""The compiled forward search against a twin that refits at every step."""

from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import condbias as cb


def twin(design, y, start, sigma=None):
    """Each subset, with its σ and minimum deletion residual. Rows are already divided by their errors."""
    count, columns = design.shape
    inside = set(start)
    while True:
        rows, others = sorted(inside), sorted(set(range(count)) - inside)
        inverse = np.linalg.pinv(design[rows])
        residual = np.abs(y - design @ (inverse @ y[rows]))
        dof = len(rows) - columns
        scale = sigma or (np.sqrt(np.sum(residual[rows] ** 2) / dof) if dof else np.nan)
        leverage = np.sum((design[others] @ inverse) ** 2, axis=1)
        yield rows, scale, min(residual[others] / np.sqrt(1 + leverage), default=np.nan) / scale
        if not others:
            return
        entrants = sorted(others, key=residual.__getitem__)
        inside.add(entrants[0])
        for entrant, leaver in zip(entrants[1:], sorted(rows, key=lambda i: -residual[i]), strict=False):
            swapped = inside - {leaver} | {entrant}
            if (
                residual[entrant] >= residual[leaver]
                or np.linalg.matrix_rank(design[list(swapped)]) < columns
            ):
                break
            inside = swapped


def least_median_units(y, error, group):
    """In each group, the value from which just over half of the group is least far."""
    for members in (np.flatnonzero(group == label) for label in np.unique(group)):
        distances = np.sort(np.abs(y[members] - y[members, None]) / error[members], axis=1)
        yield members[distances[:, len(members) // 2].argmin()]


def assert_follows(search, fit, exact, steps):
    """Returns the number of steps at which some unit left."""
    subsets, sigmas, residuals = zip(*steps, strict=True)
    assert search.size.tolist() == [len(rows) for rows in subsets]
    assert_allclose(search.sigma, sigmas, rtol=1e-7)
    assert_allclose(search.min_deletion_residual, residuals, rtol=1e-7)
    for rows, estimate in zip(subsets, search.estimate, strict=True):
        if len(rows) > search.size[0]:
            assert estimate == pytest.approx(fit.without(np.delete(exact, rows)).estimate, rel=1e-8, abs=1e-8)
    assert sorted(search.order) == exact.tolist()
    assert (
        sorted(search.order[: search.clean_size])
        == exact[subsets[search.clean_size - search.size[0]]].tolist()
    )
    return sum(not set(before) < set(after) for before, after in pairwise(subsets))


@settings(max_examples=40)
@given(
    st.integers(0, 2**32),
    st.lists(st.integers(1, 25), min_size=1, max_size=4),
    st.sampled_from(["joint", "pairwise"]),
    st.sampled_from([None, 1.5]),
)
def test_consensus(seed, sizes, method, sigma):
    rng = np.random.default_rng(seed)
    group = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    count = len(group)
    error = np.exp(rng.normal(size=count))
    y = 3 * group + error * (rng.normal(size=count) + 8 * (rng.random(count) < 0.2))
    # One more result is missing, and its error too.
    fit = cb.consensus(
        np.append(y, np.nan), np.append(error, np.nan), group=np.append(group, 0), method=method, sigma=sigma
    )
    design = (group[:, None] == np.arange(len(sizes))) / error[:, None]
    steps = twin(design, y / error, least_median_units(y, error, group), sigma)
    assert_follows(fit.forward_search(), fit, np.arange(count), steps)


def starting_units(search, design, y, totals):
    """The pair or triple whose exact fit gives the search's first estimate."""
    samples = np.array(list(combinations(range(len(y)), design.shape[1])))
    samples = samples[np.abs(np.linalg.det(design[samples])) > 1e-12]
    estimates = np.linalg.solve(design[samples], y[samples][..., None])[..., 0] @ totals
    return samples[np.abs(estimates - search.estimate[0]).argmin()]


@pytest.mark.parametrize("kind", ["line", "plane", "indicator"])
def test_regression_with_interchanges(kind):
    interchanges = 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=46)
        x[:8] = rng.normal(4, 0.2, 8)
        extra = {"line": [], "plane": [rng.normal(size=46)], "indicator": [np.arange(46) % 12 == 9]}[kind]
        design = np.column_stack([np.ones(46), x, *extra])
        error, target = np.exp(rng.normal(0, 0.5, 46)), rng.normal(size=46)
        y = design.sum(axis=1) + error * rng.normal(size=46) - 15 * (np.arange(46) < 8)
        y[40:] = np.nan
        fit = cb.predict(y, design, variance=error**2, target=target)
        search = fit.forward_search()
        rows, values = (design / error[:, None])[:40], (y / error)[:40]
        start = starting_units(search, rows, values, target @ design)
        interchanges += assert_follows(search, fit, np.arange(40), twin(rows, values, start))
    assert interchanges > 0


def test_ratio_model_in_strata():
    rng = np.random.default_rng(5)
    x, stratum = rng.uniform(1, 9, 40), np.arange(40) % 2
    design = (stratum[:, None] == np.arange(2)) * x[:, None]
    y = np.where(np.arange(40) < 30, (2 + stratum) * x + rng.normal(0, np.sqrt(x)), np.nan)
    fit = cb.predict(y, design, variance=x)
    start = least_median_units((y / x)[:30], x[:30] ** -0.5, stratum[:30])
    steps = twin((design / np.sqrt(x)[:, None])[:30], (y / np.sqrt(x))[:30], start)
    assert_follows(fit.forward_search(), fit, np.arange(30), steps)
