"""Every public call, on hostile numbers in any layout, gives a sound answer or says what is wrong."""

import warnings
from contextlib import contextmanager
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import inf, nan
from samples import FIT_FIGURES, INFLUENCE_FIGURES

import condbias as cb
from condbias import logarithmic, radiocarbon

EXTREMES = [nan, inf, -inf, 0.0, -1.0, 5e-324, 1e-300, 1e300, -1.7e308, 1e-60, 1e60, -1e60]
valid_numbers = st.builds(lambda power: 10.0**power, st.integers(-59, 59))
hostile_numbers = st.sampled_from(EXTREMES) | valid_numbers | st.floats()
scales = st.sampled_from([1.0, 1.0, 1.0, 1e-50, 1e50, 1e-9, 1e9])
LAYOUTS = [
    np.asarray,
    np.ndarray.tolist,
    np.asfortranarray,
    lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    lambda array: np.broadcast_to(array, array.shape),
]


@st.composite
def tables(draw, shape):
    """Ordinary values, errors and bounds at some scale."""
    rng, scale = np.random.default_rng(draw(st.integers(0, 999))), draw(scales)
    value = (10 + draw(st.sampled_from([1, 5, 0])) * rng.standard_normal(shape)) * scale
    hidden = rng.random(shape) < draw(st.sampled_from([0, 0.3]))
    arrays = {"value": np.where(hidden, nan, value)}
    if draw(st.integers(0, 3)) < 3:
        arrays["error"] = rng.uniform(0.5, 2, shape) * draw(st.just(scale) | scales)
    for side, offset in (("lower", -scale), ("upper", scale)):
        if draw(st.booleans()):
            arrays[side] = np.where(hidden & (rng.random(shape) < 0.8), value + offset, nan)
    return rng, arrays


@st.composite
def calls(draw, entry):
    """Keywords for an entry point, with a few cells spoiled."""
    units = draw(st.sampled_from([7, 4, 9, 3, 2, 1, 0]))
    batch = draw(st.sampled_from([(), (), (), (2,), (0,)]))
    rng, arrays = draw(tables((*batch, units)))
    options = {"method": draw(st.sampled_from(["joint", "pairwise"]))}
    extras = {
        "sigma": lambda: draw(valid_numbers | st.just(1.0)),
        "prior": lambda: cb.Prior(draw(scales), draw(valid_numbers), sigma=draw(scales), dof=2),
    }
    if entry is cb.predict:
        arrays["y"] = arrays.pop("value")
        if "error" in arrays:
            arrays["variance"] = arrays.pop("error") ** 2
        arrays["X"] = rng.uniform(1, 2, (units, draw(st.integers(1, 3)))) * draw(scales)
        arrays["target"] = rng.standard_normal(units) * draw(scales)
    else:
        extras |= {"group": lambda: rng.integers(0, 2, units), "dispersion": lambda: "additive"}
    if entry is cb.compare:
        options, extras = {}, {"labels": lambda: list("abcdefghi"[:units])}
    for name in sorted(draw(st.sets(st.sampled_from(sorted(extras)), max_size=1))):
        options[name] = extras[name]()
    if entry in (cb.consensus, cb.predict) and "group" not in options and draw(st.integers(0, 4)) == 4:
        variance = (
            arrays.pop("variance", None) if entry is cb.predict else arrays.pop("error", np.ones(1)) ** 2
        )
        deviation = np.sqrt(
            np.ones(units) if variance is None else np.broadcast_to(variance, (*batch, units))
        )
        arrays["covariance"] = (0.3 + 0.7 * np.eye(units)) * deviation[..., None] * deviation[..., None, :]
    for _ in range(draw(st.integers(0, 2))):
        if (array := arrays[draw(st.sampled_from(sorted(arrays)))]).size:
            array.flat[rng.integers(array.size)] = draw(hostile_numbers)
    layout = draw(st.sampled_from(LAYOUTS))
    if entry is radiocarbon.consensus:
        arrays["age"] = arrays.pop("value")
    return {name: layout(array) for name, array in arrays.items()} | options


@contextmanager
def answered_or_refused():
    """A refusal is told from a stray error in NumPy by being written as sentences."""
    with np.errstate(all="raise"), warnings.catch_warnings(action="ignore", category=cb.FitWarning):
        try:
            yield
        except ValueError as error:
            if type(error) is not ValueError or not str(error).endswith("."):
                raise


def read(result):
    """Read each public attribute, and print."""
    for name in dir(result):
        if not name.startswith("_"):
            with answered_or_refused():
                getattr(result, name, None)
    with np.errstate(all="raise"), warnings.catch_warnings(action="ignore", category=cb.FitWarning):
        text = repr(result)
    assert max(map(len, text.splitlines())) <= 80, text


def attempt(function, *args, **keywords):
    with answered_or_refused():
        return function(*args, **keywords)
    return None


METHODS = {
    "conf_int": st.tuples(st.just(0.9) | hostile_numbers),
    "influence": st.just(()),
    "without": st.tuples(st.lists(st.integers(-1, 3), max_size=4)),
    "deletion_path": st.tuples(st.integers(0, 3), st.booleans()),
    "group_summary": st.just(()),
    "conditional_bias": st.tuples(st.just([0, 1, 2]), hostile_numbers),
    "frequentist_bias": st.tuples(st.just(0), st.none() | hostile_numbers),
    "robust_estimate": st.just(()),
    "scores": st.just(()),
    "calibrate": st.just((19,)),
    "most_influential": st.tuples(st.integers(1, 3), st.sampled_from(["either", "up"])),
    "smallest_set": st.tuples(st.just(10.0) | hostile_numbers),
    "forward_search": st.just(()),
}
ENTRIES = {
    "consensus": cb.consensus,
    "predict": cb.predict,
    "radiocarbon": radiocarbon.consensus,
    "logarithmic": logarithmic.consensus,
}


@pytest.mark.parametrize("entry", ENTRIES)
@given(st.data())
def test_every_method_answers_or_refuses(entry, data):
    fit = attempt(ENTRIES[entry], **data.draw(calls(ENTRIES[entry])))
    if fit is None:
        return
    read(fit)
    for name, arguments in METHODS.items():
        keywords = {"rng": 0} if name == "calibrate" else {}
        if hasattr(fit, name):
            result = attempt(getattr(fit, name), *data.draw(arguments, label=name), **keywords)
            if type(result).__module__.startswith("condbias"):
                read(result)
    clusters = np.arange(fit.completed.shape[-1]) // 2
    for method in (fit.influence, fit.scores, fit.group_summary):
        read(attempt(method, clusters))


@given(calls(cb.compare))
def test_compare_answers_or_refuses(keywords):
    read(attempt(cb.compare, **keywords))


@pytest.mark.filterwarnings("ignore::condbias.FitWarning")
@pytest.mark.parametrize("entry", [cb.consensus, cb.predict])
@given(st.data())
def test_a_figure_is_a_number_unless_its_status_says_otherwise(entry, data):
    fit = attempt(entry, **data.draw(calls(entry)))
    if fit is None:
        return
    for result, names in ((fit, FIT_FIGURES[:5]), (fit.influence(), INFLUENCE_FIGURES)):
        sound = (np.asarray(result.status) == 0) & ~np.isnan(getattr(result, "bias", 0.0))
        for name in names:
            assert not np.any(np.isnan(getattr(result, name)) & sound), name
        assert not np.any(np.less([result.risk, result.std_error, result.sigma], 0))
    low, high = fit.conf_int()
    assert np.all((low <= fit.estimate) & (fit.estimate <= high) | (np.asarray(fit.status) != 0))


@given(st.lists(st.tuples(st.floats(-1e60, 1e60), valid_numbers), min_size=2, max_size=6))
def test_a_weighted_mean_is_right_over_the_whole_range(results):
    def assert_mean(found, pairs):
        weighted = [(Fraction(value), Fraction(error) ** -2) for value, error in pairs]
        total = sum(weight for _, weight in weighted)
        mean = sum(value * weight for value, weight in weighted) / total
        size = sum(abs(value) * weight for value, weight in weighted) / total
        chi2 = sum((value - mean) ** 2 * weight for value, weight in weighted)
        std_error = float(max(1, chi2 / max(1, len(pairs) - 1)) / total) ** 0.5
        assert abs(found - mean) <= 1e-9 * (size + std_error)

    fit = cb.consensus(*zip(*results, strict=True))
    assert_mean(fit.estimate, results)
    for row, estimate in enumerate(fit.influence().estimate):
        assert_mean(estimate, results[:row] + results[row + 1 :])


@given(hostile_numbers, hostile_numbers, hostile_numbers, st.sampled_from([cb.consensus, cb.predict]))
def test_a_prior_answers_or_refuses(mean, variance, correlation, entry):
    covariance = [[variance, correlation], [correlation, 1]]
    if prior := attempt(cb.Prior, mean, covariance):
        design = {"X": np.vander(range(4), 2)} if entry is cb.predict else {"group": [0, 0, 1, 1]}
        read(attempt(entry, [1, 2, 4, nan], **design, prior=prior))
