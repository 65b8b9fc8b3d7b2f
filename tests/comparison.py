"""Assertions that the library agrees with the oracle, to the stated accuracy plus input rounding."""

import math
from functools import lru_cache

import numpy as np
from oracle import biases
from oracle.fits import Consensus
from oracle.linear import floats, precise

CLOSED_FORM, EXACT_ROUTE = 1e-9, 1e-7
PROPAGATED_ESTIMATE, PROPAGATED_DEVIATION = 0.01, 0.05
ROUNDING = 16 * np.finfo(float).eps
COLUMNS = ("estimate", "risk", "std_error", "sigma")


def known(number):
    return np.nan_to_num(number, nan=0.0)


class Tolerance:
    """How far each figure of an oracle fit may be missed. For `risk` it applies to the square root."""

    def __init__(self, fit):
        model, exact = fit.model, fit.model.exact
        additive = isinstance(fit, Consensus) and fit.dispersion == "additive"
        accuracy = EXACT_ROUTE if model.bounded.any() or additive else CLOSED_FORM
        variance = floats(fit.covariance.diagonal() if fit.covariance.ndim == 2 else fit.covariance)
        deviation, sigma = np.sqrt(variance), known(fit.moment_sigma)
        fitted = abs(model.X) @ known(abs(fit.coef))
        magnitude = known(abs(fit.completed)) + fitted

        # Rounding y and X moves the weighted residuals by `blur`, which has the units of σ.
        blur = ROUNDING * np.linalg.norm((magnitude / deviation)[exact])
        accuracy += ROUNDING * condition_number(model.X[exact])
        relative = accuracy + (4 * blur / sigma if sigma else 0)
        narrowness = (magnitude / (model.upper - model.lower)).max()

        def leverage(rows):
            return np.sqrt(floats((rows @ fit.spread * rows).sum(-1)))

        rounding = ROUNDING * abs(floats(fit.weights)).sum() * magnitude.max()
        rounding += blur * leverage(fit.weights @ precise(model.X))
        shift = accuracy * sigma + blur
        self.estimate = accuracy * known(fit.std_error) + rounding
        self.std_error = (relative + ROUNDING * narrowness) * known(fit.std_error) + rounding
        self.risk = (relative / 2 + ROUNDING * narrowness) * math.sqrt(known(fit.risk)) + rounding
        self.sigma = accuracy * known(fit.sigma) + blur
        self.coef = shift * leverage(precise(np.eye(len(fit.coef)))) + ROUNDING * known(abs(fit.coef))
        if isinstance(fit, Consensus) and fit.errors is not None:
            deviation = np.maximum(deviation, fit.errors.max(1))
        self.completed = shift * (deviation + leverage(precise(model.X))) + ROUNDING * magnitude
        self.tau = accuracy * (fit.tau**2 + variance.max()) if additive else None


tolerance_of = lru_cache(16)(Tolerance)


def condition_number(X):
    X = X[:, X.any(0)]
    return np.linalg.cond(X / np.linalg.norm(X, axis=0)) if len(X) >= X.shape[1] > 0 else 1


def assert_within(name, actual, expected, tolerance):
    actual, expected = floats(actual), floats(expected)
    assert actual.shape == expected.shape, name
    agrees = (abs(actual - expected) <= tolerance) | (np.isnan(actual) & np.isnan(expected))
    assert agrees.all(), f"{name} is {actual.tolist()}, not {expected.tolist()} ± {tolerance}"


def assert_figures(actual, expected, tolerance):
    """Compare two mappings of names to figures, on the names in the first."""
    for name, figure in actual.items():
        transform = {"risk": np.sqrt, "tau": np.square}.get(name, floats)
        assert_within(name, transform(figure), transform(expected[name]), getattr(tolerance, name))


def figures(fit, names=COLUMNS):
    return {name: getattr(fit, name) for name in names}


def assert_row(actual, expected, status=None):
    """Compare some figures with those of an oracle fit."""
    if math.isnan(expected.estimate):
        assert math.isnan(actual["estimate"])
        assert math.isnan(actual["risk"])
        assert status is None or status != 0
        return
    assert_figures(actual, figures(expected, actual), tolerance_of(expected))
    if status is not None and not np.isnan(list(figures(expected).values())).any():
        assert status == 0
    if status is not None and math.isnan(expected.risk):
        assert status != 0


def columns_of(problem):
    return (*COLUMNS, "tau") if problem["dispersion"] == "additive" else COLUMNS


def assert_fit(problem, actual, expected):
    assert_row(figures(actual, (*columns_of(problem), "coef", "completed")), expected, actual.status)
    if math.isnan(expected.estimate):
        return
    assert actual.dof == expected.dof
    tolerance = tolerance_of(expected)
    for level in (0.95, 0.5):
        # No quantile at these levels exceeds 13.
        slack = tolerance.estimate + 13 * tolerance.std_error
        if added := getattr(expected, "added_scatter", 0):
            # This term is a difference quotient, good to about three digits.
            slack += 2e-3 * added / math.sqrt((expected.scatter + added) * expected.information)
        assert_within("conf_int", actual.conf_int(level), expected.conf_int(level), slack)


def bias_tolerance(*fits):
    return sum(tolerance_of(fit).estimate for fit in fits if not math.isnan(fit.estimate))


def assert_bias(actual, whole, reduced):
    assert_within("bias", actual, whole.estimate - reduced.estimate, bias_tolerance(whole, reduced))


def check_fit(problem):
    assert_fit(problem, problem.fit(), problem.oracle())


def check_without(problem, positions):
    fit, expected = problem.fit(), problem.oracle().without(positions)
    assert_fit(problem, fit.without(positions), expected)
    if len(positions) > 1:
        assert_fit(problem, fit.without(positions[:1]).without(positions[1:]), expected)


def check_influence(problem, rows=None, by=None):
    """Every column of `influence`, in the given rows or in all."""
    influence, whole = problem.fit().influence(by=by), problem.oracle()
    labels = list(range(len(problem))) if by is None else by
    distinct = list(dict.fromkeys(labels))
    assert list(influence.labels) == distinct
    for row in range(len(distinct)) if rows is None else rows:
        reduced = whole.without([i for i, label in enumerate(labels) if label == distinct[row]])
        actual = {name: column[row] for name, column in figures(influence, columns_of(problem)).items()}
        assert_row(actual, reduced, influence.status[row])
        assert_bias(influence.bias[row], whole, reduced)
    np.testing.assert_array_equal(influence.measure, abs(influence.bias))
    assert sorted(influence.ranking) == list(range(len(distinct)))
    ranked = influence.measure[influence.ranking]
    assert (np.diff(ranked[~np.isnan(ranked)]) <= 0).all()


def check_deletion_path(problem, steps, rerank):
    """Near ties may fall either way, so each removal is checked to be a largest, and then followed."""
    path, whole = problem.fit().deletion_path(steps, rerank=rerank), problem.oracle()
    removed = [int(i) for i in path.removed]
    assert len(removed) == steps
    assert len(path.bias) == steps + 1
    for step in range(steps + 1):
        reduced = whole.without(removed[:step])
        actual = figures(path, ("estimate", "risk", "std_error"))
        assert_row({name: column[step] for name, column in actual.items()}, reduced)
        assert_bias(path.bias[step], whole, reduced)
        if step == steps:
            break
        if rerank or step == 0:
            base, rivals = (
                reduced,
                {i: reduced.without([i]) for i in problem.exact if i not in removed[:step]},
            )
            measure = {
                i: np.nan_to_num(abs(base.estimate - fit.estimate), nan=-1) for i, fit in rivals.items()
            }
        chosen, best = removed[step], max(measure, key=measure.get)
        assert measure[best] <= measure.pop(chosen) + bias_tolerance(base, base, rivals[best], rivals[chosen])
    assert abs(path.bias[path.largest_shift]) == np.nanmax(abs(path.bias))


def check_biases(problem, positions, coef):
    """The closed forms of a problem with no bounds, for a set of exact units and a vector of coefficients."""
    fit, whole = problem.fit(), problem.oracle()
    X, exact = whole.model.X, whole.model.exact
    rounding = ROUNDING * abs(floats(whole.weights)) @ abs(X) @ abs(coef)
    # Rounding X moves the units' weights in the estimate, by the condition number of the weighted design.
    gains = np.array([float(biases.predictor(whole, precise(row))) for row in np.eye(len(X))[exact]])
    weighted = X[exact] / np.sqrt(floats(whole.covariance))[exact, None]
    rounding += ROUNDING * condition_number(weighted) * abs(gains) @ abs(X[exact]) @ abs(coef)

    def check(name, actual, expected, *fits):
        tolerance = bias_tolerance(*fits) + rounding + CLOSED_FORM * abs(expected)
        assert_within(name, actual, expected, tolerance)

    check("robust_estimate", fit.robust_estimate(), biases.robust_estimate(whole), whole)
    for given in (None, coef):
        expected = biases.frequentist_bias(whole, positions, given)
        check("frequentist_bias", fit.frequentist_bias(positions, given), expected, whole)
    expected = biases.conditional_bias(whole, positions, coef)
    if not math.isnan(expected):
        alone = whole.without([i for i in problem.exact if i not in positions])
        check("conditional_bias", fit.conditional_bias(positions, coef), expected, whole, alone)


def check_propagation(problem, position):
    """A fit by expectation propagation, and one deletion from it, against exact integration."""
    fit, whole = problem.fit(), problem.oracle()
    row = {name: column[position] for name, column in figures(fit.influence()).items()}
    for actual, expected in [(figures(fit), whole), (row, whole.without([position]))]:
        # A consensus's estimate is a coefficient, so its scale is the standard error.
        assert_within(
            "estimate", actual["estimate"], expected.estimate, PROPAGATED_ESTIMATE * expected.std_error
        )
        assert abs(math.sqrt(actual["risk"] / expected.risk) - 1) <= PROPAGATED_DEVIATION
        assert abs(actual["std_error"] / expected.std_error - 1) <= PROPAGATED_DEVIATION
        assert abs(actual["sigma"] / expected.sigma - 1) <= PROPAGATED_DEVIATION
