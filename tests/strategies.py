"""Hypothesis strategies for whole problems, weighted to gross outliers, extreme weights and far bounds.

Hypothesis draws a problem's structure. Its numbers come from a drawn seed, so that they are in general
position: no bound falls exactly on a mean, and no design is singular by accident.
"""

from dataclasses import dataclass, replace

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from oracle import fits
from oracle.linear import Prior

import condbias as cb

METHODS = ["joint", "pairwise"]
PER_UNIT = ("value", "y", "X", "error", "variance", "target", "lower", "upper", "group")
SIDES = ("lower", "lower", "upper", "both")
EXACT_ONLY, NO_BOUNDS, ANY_KIND = (), ("unobserved",), (*SIDES, "unobserved")

# For the comparisons on which the oracle is slowest.
fewer_examples = settings(max_examples=max(1, settings().max_examples // 4))

generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)
one_in_four = st.sampled_from([False, False, False, True])


@dataclass(frozen=True)
class Problem:
    """A call of `consensus` or `predict`. A prior is held as the oracle's."""

    function: str
    arguments: dict

    def __repr__(self):
        plain = {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in self.arguments.items()}
        return f"Problem({self.function!r}, {plain})"

    def __getitem__(self, name):
        return self.arguments.get(name)

    def __len__(self):
        return len(self.values)

    @property
    def response(self):
        return "value" if self.function == "consensus" else "y"

    @property
    def values(self):
        return self[self.response]

    @property
    def exact(self):
        return np.flatnonzero(~np.isnan(self.values)).tolist()

    def but(self, **changes):
        return replace(self, arguments=self.arguments | changes)

    def rows(self, order):
        changes = {name: self[name][order] for name in PER_UNIT if isinstance(self[name], np.ndarray)}
        if self["covariance"] is not None:
            changes["covariance"] = self["covariance"][np.ix_(order, order)]
        return self.but(**changes)

    def fit(self):
        arguments = dict(self.arguments)
        if prior := self["prior"]:
            arguments["prior"] = cb.Prior(prior.mean, prior.covariance, sigma=prior.sigma, dof=prior.dof)
        return getattr(cb, self.function)(**arguments)

    def oracle(self):
        return getattr(fits, self.function)(**self.arguments)


@st.composite
def deviations(draw, size, extreme):
    rng = draw(generators)
    shape = draw(st.sampled_from(["mixed", "equal", *(["wide", "dominant", "dominant"] if extreme else [])]))
    decades = {"equal": 0, "wide": 6}.get(shape, 0.6)
    deviation = 10 ** rng.uniform(-decades, decades, size)
    if shape == "dominant":
        deviation[rng.integers(size, size=draw(st.integers(1, 2)))] *= draw(
            st.sampled_from([1e-6, 1e-2, 1e6])
        )
    return deviation


@st.composite
def observations(draw, mean, deviation, kinds, extreme):
    """Values and bounds about `mean`, for units of the given kinds."""
    rng, size = draw(generators), len(kinds)
    scatter = deviation * draw(st.sampled_from([1, 0.2, 6]))
    values = mean + scatter * rng.normal(size=size)
    exact = np.flatnonzero(kinds == "exact")
    outlier = draw(st.sampled_from([0, 8, *([1e4, 4e9] if extreme else [])]))
    culprit = rng.choice(exact)
    values[culprit] += outlier * deviation[culprit] * rng.choice([-1, 1])

    # A precise unit's bound falls anywhere within the uncertainty of the mean, and so makes a step.
    reach = np.hypot(scatter, scatter[exact].min())
    farthest = draw(st.sampled_from([1, 3, *([30, 1000] if extreme else [])]))
    edge = mean + reach * rng.normal(size=size) * rng.choice([1, farthest], size)
    width = np.maximum(reach * 10 ** rng.uniform(-3 if extreme else -0.5, 1, size), 1e-11 * abs(edge))
    lower = np.where(np.isin(kinds, ["lower", "both"]), edge, np.nan)
    upper = np.where(np.isin(kinds, ["upper", "both"]), edge + width * (kinds == "both"), np.nan)
    return np.where(kinds == "exact", values, np.nan), {"lower": lower, "upper": upper}


@st.composite
def unit_kinds(draw, least_exact, others, large, most_others=4):
    """The exact units come first."""
    exact = draw(st.integers(30, 68) if large else st.integers(least_exact, least_exact + 5))
    count = draw(st.sampled_from([*range(1, most_others + 1), 0])) if others else 0
    return np.array(["exact"] * exact + [draw(st.sampled_from(others)) for _ in range(count)])


@st.composite
def shuffled(draw, problem):
    if draw(one_in_four):
        problem = problem.but(sigma=draw(st.sampled_from([1.0, 0.3, 9.0])))
    return problem.rows(draw(generators).permutation(len(problem)))


@st.composite
def consensus_problems(draw, method, *, others=ANY_KIND, large=False, extreme=True, quoted=False):
    rng, groups = draw(generators), draw(st.sampled_from([1, 1, 2, 3]))
    errors = draw(st.sampled_from(["quoted", "quoted", "missing", *([] if quoted else ["none"])]))
    kinds = draw(unit_kinds(groups + (errors == "none"), others, large, 12 if large else 4))
    size = len(kinds)
    group = np.concatenate([np.arange(groups), rng.integers(groups, size=size - groups)])
    error = np.ones(size) if errors == "none" else draw(deviations(size, extreme))
    centre = draw(st.sampled_from([0, 0, 300, 1e9 if extreme and error.min() > 0.1 else 0]))
    mean = centre + draw(st.sampled_from([0, 3])) * rng.normal(size=groups)[group]
    value, bounds = draw(observations(mean, error, kinds, extreme))
    if extreme and draw(st.integers(0, 11)) == 11:
        value[kinds == "exact"] = centre + 0.1
    if errors == "missing":
        error[(kinds != "exact") & (rng.random(size) < 0.7)] = np.nan
    arguments = {"value": value, "error": None if errors == "none" else error, **bounds, "method": method}
    if groups > 1:
        arguments["group"] = np.array(["LSC", "AMS", "GPC"])[group]
    return draw(shuffled(Problem("consensus", arguments)))


@st.composite
def targets(draw, size):
    rng = draw(generators)
    choices = {"positive": rng.uniform(0.1, 2, size), "contrast": rng.normal(size=size)}
    name = draw(st.sampled_from(["total", "mean", *choices]))
    return choices.get(name, name)


def design(rng, shape, size, p):
    """A design whose first p rows have full rank."""
    if shape == "stratified":
        stratum = np.concatenate([np.arange(p), rng.integers(p, size=size - p)])
        return np.eye(p)[stratum] * rng.uniform(0.5, 5, (size, 1)) ** rng.integers(2)
    if shape == "calendar":
        return np.vander(rng.uniform(1980, 2025, size), p, increasing=True)
    X = np.column_stack([np.ones(size), rng.normal(size=(size, p - 1))])
    if shape == "lever":
        X[rng.integers(size), -1] *= 1e5
    return X


@st.composite
def predict_problems(draw, method, *, others=ANY_KIND, large=False, extreme=True):
    """Problems with an exact route: under joint, a block of several coefficients has at most two bounds."""
    rng = draw(generators)
    shape = draw(st.sampled_from(["stratified", "general", *(["calendar", "lever"] if extreme else [])]))
    p = draw(st.integers(1, 5 if shape == "general" else 3))
    kinds = draw(unit_kinds(p + 1, others, large, 12 if large else 5))
    if method == "joint" and p > 1 and shape != "stratified":
        kinds = np.where(np.cumsum(np.isin(kinds, SIDES)) > 2, "unobserved", kinds)
    X, deviation = design(rng, shape, len(kinds), p), draw(deviations(len(kinds), extreme))
    y, bounds = draw(
        observations(X @ (rng.normal(size=p) / np.median(abs(X) + 1, 0)), deviation, kinds, extreme)
    )
    variance = None if (deviation == 1).all() else deviation**2
    arguments = {"y": y, "X": X, "variance": variance, "target": draw(targets(len(y))), **bounds}
    return draw(shuffled(Problem("predict", arguments | {"method": method})))


@st.composite
def propagation_problems(draw):
    """Joint predictions with two or three coefficients and more than two bounds."""
    rng, p, bounded = draw(generators), draw(st.integers(2, 3)), draw(st.integers(3, 6))
    kinds = ["exact"] * draw(st.integers(8, 20)) + [draw(st.sampled_from(SIDES)) for _ in range(bounded)]
    kinds = np.array(kinds + ["unobserved"] * draw(st.integers(0, 3)))
    X, deviation = design(rng, "general", len(kinds), p), 10 ** rng.uniform(-0.2, 0.2, len(kinds))
    y, bounds = draw(observations(X @ rng.normal(size=p), deviation, kinds, extreme=False))
    arguments = {"y": y, "X": X, "variance": deviation**2, "target": draw(targets(len(y))), **bounds}
    return draw(shuffled(Problem("predict", arguments | {"method": "joint"})))


@st.composite
def covariance_problems(draw, function, method, *, propagated=False):
    """Problems with a dense W. Under joint they have at most two bounds, or three if `propagated`."""
    rng, p = draw(generators), 1 if function == "consensus" else draw(st.integers(1, 3))
    kinds = draw(unit_kinds(p + (5 if propagated else 1), ANY_KIND, large=False))
    if method == "joint":
        kinds = np.where(np.cumsum(np.isin(kinds, SIDES)) > (0 if propagated else 2), "unobserved", kinds)
    if propagated:
        kinds = np.append(kinds, [draw(st.sampled_from(SIDES)) for _ in range(3)])
    size = len(kinds)
    factors = rng.normal(size=(size, 2)) * draw(st.sampled_from([0.3, 1] if propagated else [0.3, 1, 10]))
    shape = factors @ factors.T + np.eye(size)
    deviation = draw(deviations(size, extreme=False))
    scale = deviation / np.sqrt(shape.diagonal())
    X = design(rng, "general", size, p)
    values, bounds = draw(observations(X @ rng.normal(size=p), deviation, kinds, not propagated))
    covariance = (shape + shape.T) / 2 * np.outer(scale, scale)
    given = (
        {"value": values} if function == "consensus" else {"y": values, "X": X, "target": draw(targets(size))}
    )
    return draw(shuffled(Problem(function, given | bounds | {"covariance": covariance, "method": method})))


@st.composite
def with_prior(draw, problems):
    problem, rng = draw(problems), draw(generators)
    X, group = problem["X"], problem["group"]
    p = X.shape[1] if X is not None else 1 if group is None else len(set(group))
    on_coef, on_sigma = draw(st.sampled_from([(True, False), (True, True), (False, True)]))
    prior = Prior(sigma=2.5, dof=draw(st.sampled_from([1, 4]))) if on_sigma else Prior()
    if on_coef:
        centre = np.nanmedian(problem.values) if X is None else 0
        mean = centre + 3 * rng.normal(size=p)
        variances = draw(st.sampled_from([1, 1e-4, 1e8])) * rng.uniform(0.5, 2, p)
        covariances = [float(variances[0]), variances]
        # A full matrix would join strata into one block, which has no exact route past two bounds.
        if X is not None and (np.isfinite(problem["lower"]) | np.isfinite(problem["upper"])).sum() <= 2:
            covariances.append(np.diag(variances) + variances.min())
        mean = float(mean[0]) if draw(st.booleans()) else mean
        prior = replace(prior, mean=mean, covariance=covariances[draw(st.integers(0, len(covariances) - 1))])
    return problem.but(prior=prior, sigma=None if on_sigma else problem["sigma"])


def additive_problems(method):
    problems = consensus_problems(method, extreme=False, quoted=True)
    return problems.map(lambda problem: problem.but(dispersion="additive", sigma=None))


@st.composite
def deletions(draw, problem):
    """Distinct positions that leave at least one exact unit."""
    spared = draw(st.sampled_from(problem.exact))
    order = draw(generators).permutation(len(problem)).tolist()
    return [i for i in order if i != spared][: draw(st.integers(1, 4))]


@st.composite
def telling_rows(draw, problem):
    """A few positions: the most extreme value, the most precise unit, one that is not exact, and any."""
    values = problem.values
    rows = {int(np.nanargmax(abs(values - np.nanmedian(values)))), int(np.isnan(values).argmax())}
    for name in ("error", "variance"):
        if problem[name] is not None:
            rows.add(int(np.nanargmin(problem[name])))
    return sorted(rows | {draw(st.integers(0, len(problem) - 1))})


@st.composite
def clusters(draw, problem):
    """A label for each unit, with about three units to a label."""
    numbers = draw(generators).integers(len(problem) // 3 + 2, size=len(problem))
    return [f"lab {number}" for number in numbers]
