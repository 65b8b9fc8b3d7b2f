"""Bad input is refused with its row, its cause and a remedy."""

import numpy as np
import pandas as pd
import pytest
from numpy import inf, nan

import condbias as cb

each_method = pytest.mark.parametrize("method", ["joint", "pairwise"])
VALUE, ERROR = [10.0, 12.0, 11.0, 13.0], [1.0, 2.0, 1.0, 2.0]
LINE = np.column_stack([np.ones(4), np.arange(4.0)])
LAST = [nan, nan, nan, 12.0]


def refusal(function, *args, **keywords):
    with pytest.raises(ValueError, match=r"\.$") as caught:
        function(*args, **keywords)
    return str(caught.value)


@each_method
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"error": [1, 0, 1, 1]}, "Row 1: the error is zero. Give a positive one"),
        ({"error": [1, 1, -2, 1]}, "Row 2: the error is negative (-2). Give a positive one"),
        ({"error": [1, 1, 1, nan]}, "Row 3: the error is missing. Quote one"),
        ({"error": [1, None, 1, 1]}, "Row 1: the error is missing"),
        ({"error": [1, inf, 1, 1]}, "Row 1: the error inf is outside"),
        ({"error": [1, 1e-200, 1, 1]}, "Row 1: the error 1e-200 is outside"),
        ({"value": [1, 2, 3, nan], "lower": LAST, "error": [1, 1, 1, 0]}, "Row 3: the error is zero"),
        ({"value": [1, 2, 3, nan], "error": [1, 1, 1, -1]}, "Row 3: the error is negative"),
        ({"value": [1, inf, 2, 3]}, "Row 1: the value is infinite. For a bound, put NaN"),
        ({"value": [1, 2, -inf, 3]}, "Row 2: the value is infinite"),
        ({"value": [1, 2, 1e300, 3]}, "Row 2: the value 1e+300 is beyond ±1e+60. Correct it"),
        ({"value": [1, 2, 3, nan], "lower": LAST, "upper": LAST}, "Row 3: the lower bound 12 is not below"),
        ({"value": [1, 2, 3, nan], "lower": LAST, "upper": [nan, nan, nan, 5]}, "upper bound 5. Swap them"),
        ({"value": [1, 2, 3, nan], "lower": [nan, nan, nan, 1e99]}, "Row 3: a bound is beyond ±1e+60"),
        ({"lower": LAST}, "Row 3: it has both a value (13) and a bound. Put NaN"),
        ({"upper": LAST, "labels": list("abcd")}, "Row 3 ('d'): it has both a value"),
        ({"value": [nan] * 4, "lower": VALUE}, "There is no exact result. Bounds alone"),
        ({"value": [nan] * 4}, "There is no exact result"),
        ({"value": [1, 2, 3, nan], "lower": LAST, "group": list("aaab")}, "Group 'b' has no exact result"),
        ({"value": [1], "error": None}, "With one exact result and no errors"),
        ({"value": [1, nan, nan, nan], "lower": LAST, "error": None}, "Pass `error` or `sigma`."),
        ({"group": list("abcd"), "error": None}, "one exact result in each group"),
        ({"error": [1, 1, 1]}, "error has shape (3,), but value has shape (4,). Give one entry for each"),
        ({"error": [1]}, "error has shape (1,)"),
        ({"lower": [nan] * 5}, "lower has shape (5,)"),
        ({"upper": [[nan] * 4]}, "upper has shape (1, 4)"),
        ({"group": "abcd"}, "group is the text 'abcd'. Pass the column itself"),
        ({"group": [1, 2]}, "group has shape (2,), but there are 4 units"),
        ({"labels": []}, "labels has shape (0,)"),
        ({"group": ["a", None, "b", "b"]}, "group is missing at row 1"),
        ({"group": [1.0, 1.0, nan, 2.0]}, "group is missing at row 2"),
        ({"group": pd.array(["a", "a", "b", None], dtype="string")}, "group is missing at row 3"),
        ({"group": np.ma.array([1, 1, 2, 2], mask=[0, 1, 0, 0])}, "group is missing at row 1"),
        ({"group": [[1], [1], [2], [2]]}, "group holds labels that cannot be compared"),
        ({"value": []}, "value is empty"),
        ({"value": 3.0}, "value has shape ()"),
        ({"value": np.ones((2, 2, 4))}, "value has shape (2, 2, 4)"),
        ({"value": [VALUE, VALUE[1:]]}, "value has rows of unequal length. Pad"),
        ({"value": [1, 2, ">41000", 4]}, "value[2] is '>41000', which is not a real number"),
        ({"value": pd.Series(["1", None, "n.d.", "4"], dtype="string")}, "value[2] is 'n.d.'"),
        ({"value": [1, 2, 3j, 4]}, "value[2] is 3j"),
        ({"value": [1, 2, 10**400, 4]}, "value[2] is 1000"),
        ({"value": np.arange(4).astype("datetime64[D]")}, "not a real number"),
        ({"value": dict(enumerate(VALUE))}, "Give a real number, or a list or array of them"),
        ({"value": pd.DataFrame({"age": VALUE}), "error": 1}, "value is a table of one column"),
        ({"error": "sd"}, "error is 'sd'. Give a real number"),
        ({"sigma": ERROR}, "sigma is one number, not an array. Pass each unit's own error as `error`."),
        ({"sigma": 0}, "sigma is 0. It must be positive"),
        ({"sigma": nan}, "sigma is nan"),
        ({"dispersion": "random"}, "Choose from: 'multiplicative', 'additive'."),
        ({"dispersion": "additive", "sigma": 1}, "not defined for a known `sigma`"),
        ({"dispersion": "additive", "error": None}, "not defined for results that quote no errors"),
        ({"covariance": np.eye(4)}, "`covariance` cannot be combined with `error`"),
        ({"covariance": np.eye(4), "error": None, "group": VALUE}, "cannot be combined with `group`"),
        ({"prior": (0, 1)}, "prior must be a cb.Prior"),
        ({"prior": cb.Prior([0, 0], 1)}, "The prior's mean is for 2 coefficients, but the model has 1"),
        ({"prior": cb.Prior(0, [[2, 1], [1, 2]]), "group": list("aabb")}, "takes independent priors"),
        ({"prior": cb.Prior(sigma=1, dof=2), "sigma": 1}, "cannot be combined"),
        ({"workers": 0}, "workers is 0. It must be a whole number, at least 1"),
        ({"workers": 1.5}, "workers is 1.5"),
    ],
)
def test_consensus(method, change, message):
    assert message in refusal(cb.consensus, **{"value": VALUE, "error": ERROR, "method": method, **change})


@each_method
@pytest.mark.parametrize("design", [LINE, np.arange(1.0, 5.0), np.eye(2)[[0, 0, 1, 1]]])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": [1, inf, 2, 3]}, "Row 1: the value is infinite"),
        ({"y": [nan] * 4}, "There is no exact result"),
        ({"variance": [1, 0, 1, 1]}, "Row 1: the variance is zero"),
        ({"variance": [1, 1, -4, 1]}, "Row 2: the variance is negative (-4)"),
        ({"variance": [1, 1, 1, nan], "y": [1, 2, 3, nan]}, "Row 3: the variance is missing. Every unit"),
        ({"lower": LAST}, "Row 3: it has both a value"),
        ({"y": [1, 2, 3, nan], "lower": LAST, "upper": LAST}, "Row 3: the lower bound 12 is not below"),
        ({"target": [1, 1, nan, 1]}, "Row 2: its weight in `target` is missing"),
        ({"target": "sum"}, "target is 'sum'. Choose from: 'total', 'mean'."),
        ({"target": [1, 1]}, "target has shape (2,), but y has shape (4,)"),
        ({"sigma": ERROR}, "as `variance`, squared."),
        ({"variance": ERROR, "covariance": np.eye(4)}, "cannot be combined with `variance`"),
    ],
)
def test_predict(method, design, change, message):
    assert message in refusal(cb.predict, **{"y": VALUE, "X": design, "method": method, **change})


@each_method
@pytest.mark.parametrize(
    ("design", "message"),
    [
        (LINE.T, "X has shape (2, 4), but there are 4 units. Give it shape (4, p)."),
        (np.ones((4, 0)), "X has shape (4, 0)"),
        (LINE[None], "X has shape (1, 4, 2)"),
        (None, "X has shape ()"),
        ([[1, 0], [1, 1], [1, 2], [1, nan]], "Row 3: X is missing"),
        ([[1, 0], [1, inf], [1, 2], [1, 3]], "Row 1: X is missing, infinite"),
        (pd.DataFrame({"one": 1, "region": list("nnss")}), "X[0, 1] is 'n', which is not a real number"),
        (LINE[:, [0, 1, 1]], "column 2 is a combination of column 1. Drop a column"),
        (np.c_[LINE, 2 - LINE[:, 1]], "column 2 is a combination of columns 0, 1"),
        (np.c_[LINE, [0, 0, 0, 1]], "on the exact units, column 2 is zero"),
        (np.zeros(4), "column 0 is zero"),
        (np.eye(2)[[0, 0, 0, 1]], "column 1 is zero"),
        (np.vander(np.arange(1.0, 5.0)), "There are 3 exact units for 4 columns."),
        (
            pd.DataFrame({"intercept": 1, "north": [True, True, False, False], "south": [0, 0, 1, 1]}),
            "column 'south' is a combination of columns 'intercept', 'north'",
        ),
    ],
)
def test_design(method, design, message):
    assert message in refusal(cb.predict, [1, 2, 4, nan], design, method=method)


def test_an_unknown_method_lists_the_known_ones():
    assert refusal(cb.consensus, VALUE, method="ml") == "method is 'ml'. Choose from: 'joint', 'pairwise'."


@each_method
def test_bounds_cannot_be_applied_without_sigma(method):
    message = refusal(cb.predict, [1, 2, nan, nan], LINE, lower=LAST, method=method)
    assert "σ cannot be estimated" in message


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("conf_int", [95], "level is 95. It must be a fraction between 0 and 1"),
        ("conf_int", [None], "level is nan"),
        ("conf_int", ["95%"], "level is '95%'"),
        ("conf_int", [[0.9, 0.95]], "level is one number"),
        ("influence", [[1, 2]], "by has shape (2,), but there are 4 units"),
        ("influence", ["lab"], "by is the text 'lab'"),
        ("influence", [["a", "a", None, "b"]], "by is missing at row 2"),
        ("group_summary", [[1, 2]], "by has shape (2,)"),
        ("without", [4], "Position 4 is out of range: the 4 units are at 0 to 3."),
        ("without", [[0, -5]], "Position -5 is out of range"),
        ("without", [[1.5]], "Positions are whole numbers counted from 0, not 1.5."),
        ("without", [[0, None]], "not None"),
        ("without", [["A1"]], "To choose by label, pass a mask"),
        ("without", [[True, False]], "or a mask of 4 flags"),
        ("without", [[[0], [1]]], "The positions have shape (2, 1)"),
        ("without", [[[0], [1, 2]]], "The lists of positions differ in length"),
        ("deletion_path", [5], "only 4 exact results"),
        ("deletion_path", [-1], "steps is -1"),
        ("conditional_bias", [[0], [1, 2]], "prior_mean must be one finite number"),
        ("conditional_bias", [[0], nan], "prior_mean must be one finite number"),
        ("conditional_bias", [[], 0], "do not determine"),
        ("frequentist_bias", [[0], inf], "coef must be one finite number"),
    ],
)
def test_methods(name, arguments, message):
    assert message in refusal(getattr(cb.consensus(VALUE, ERROR), name), *arguments)


def test_closed_forms_name_what_stands_in_their_way():
    assert "with bounds" in refusal(cb.consensus([1, 2, 3, nan], lower=LAST).robust_estimate)
    assert "a prior" in refusal(cb.consensus(VALUE, prior=cb.Prior(0, 1)).frequentist_bias, 0)
    assert "Row 3 is not an exact unit" in refusal(cb.predict([1, 2, 4, nan], LINE).conditional_bias, 3, 0)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"mean": 0}, "needs both `mean` and `covariance`"),
        ({"sigma": 1}, "needs both `sigma` and a positive `dof`"),
        ({"dof": 3}, "needs both `sigma` and a positive `dof`"),
        ({"sigma": 1, "dof": -3}, "The prior's dof is -3"),
        ({"mean": nan, "covariance": 1}, "The prior's mean must be"),
        ({"mean": 0, "covariance": 0}, "variances must be positive"),
        ({"mean": 0, "covariance": inf}, "For a flat prior, leave it out"),
        ({"mean": 0, "covariance": np.ones((2, 3))}, "has shape (2, 3)"),
        ({"mean": 0, "covariance": [[1, 1], [1, 1]]}, "not symmetric positive definite"),
        ({"mean": 0, "covariance": [[1, 0.5], [0, 1]]}, "not symmetric positive definite"),
        ({"mean": 0, "covariance": [[1, nan], [nan, 1]]}, "not symmetric positive definite"),
    ],
)
def test_prior(keywords, message):
    assert message in refusal(cb.Prior, **keywords)


def test_a_label_cannot_act_on_the_terminal_or_flood_it():
    message = refusal(cb.consensus, [1, 2], [0, 1], labels=["\x1b[2J\n" + "x" * 10**5, "b"])
    assert message.isprintable()
    assert len(message) < 200


def test_work_past_the_limits_is_refused_with_a_cheaper_route():
    assert "Fit independent parts separately" in refusal(cb.predict, VALUE, np.ones((4, 5001)))
    value = np.random.default_rng(0).normal(size=20_000)
    fit = cb.consensus(
        np.where(value > 0, nan, value), 1, lower=np.where(value > 0, 0, nan), method="pairwise"
    )
    message = refusal(lambda: fit.influence().risk)
    assert 'use method="joint"' in message
    assert "influence(by=...)" in message
    assert "Take fewer steps" in refusal(fit.deletion_path, 5000)
