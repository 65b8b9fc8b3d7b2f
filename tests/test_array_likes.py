"""Any array-like gives the same fit, and a fit is a value: private, immutable, picklable and lazy."""

import copy
import pickle
from array import array
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal
from samples import KINDS, assert_same_bits, every_figure, sample

import condbias as cb
from condbias._problems.base import Problem

each_kind = pytest.mark.parametrize("kind", KINDS)
COLUMNS = {"value": [10, 14, nan, 11, 19], "error": [1, 2, nan, 1, 3], "lower": [nan, nan, 15, nan, nan]}
NAMES = list("vwxyz")


def nulled(numbers, null=None):
    return [null if np.isnan(number) else number for number in numbers]


def read_only(numbers):
    return np.broadcast_to(np.array(numbers), len(numbers))


def masked(numbers, dtype=float):
    return np.ma.array(nulled(numbers, 99), mask=np.isnan(numbers), dtype=dtype)


def unaligned(numbers):
    return np.frombuffer(b"\0" + np.array(numbers, dtype=float).tobytes(), offset=1)


FORMS = {
    "tuple": tuple,
    "None": nulled,
    "Decimal": lambda numbers: list(map(Decimal, numbers)),
    "array.array": lambda numbers: array("d", numbers),
    **{code: lambda numbers, code=code: np.array(numbers, code) for code in ("f2", "f4", "g", ">f8", "O")},
    "strided": lambda numbers: np.repeat(numbers, 3)[::3],
    "reversed": lambda numbers: np.array(numbers[::-1])[::-1],
    "unaligned": unaligned,
    "read-only": read_only,
    "masked": masked,
    "masked integers": lambda numbers: masked(numbers, np.int8),
    "list of masked": lambda numbers: list(masked(numbers)),
    "pandas": pd.Series,
    "pandas nullable": lambda numbers: pd.Series(nulled(numbers), dtype="Int64"),
    "pandas objects": lambda numbers: pd.Series(nulled(numbers, pd.NA), dtype=object),
    "pandas array": lambda numbers: pd.array(nulled(numbers), dtype="Float32"),
    "list of pandas nulls": lambda numbers: nulled(numbers, pd.NA),
    "polars": lambda numbers: pl.Series(nulled(numbers)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_bits(form):
    fit = cb.consensus(**{name: FORMS[form](numbers) for name, numbers in COLUMNS.items()})
    assert_same_bits(every_figure(fit), every_figure(cb.consensus(**COLUMNS)))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64, np.uint64, np.float16])
def test_narrow_types_do_not_overflow(dtype):
    numbers = np.array([120, 127, 101, 99])
    for function in (cb.consensus, cb.predict):
        narrow = function(numbers.astype(dtype), numbers[::-1].astype(dtype), lower=nan)
        assert_same_bits(
            every_figure(narrow), every_figure(function(1.0 * numbers, numbers[::-1], lower=nan))
        )


@pytest.mark.parametrize(
    "form", [np.asfortranarray, np.ndarray.tolist, list, pd.DataFrame, np.ma.masked_invalid, pl.DataFrame]
)
def test_tables(form):
    _, one = sample("regression")
    assert cb.predict(**one | {"X": form(one["X"])}).estimate == cb.predict(**one).estimate
    _, batch = sample("joint", 3)
    tables = {name: form(batch[name]) for name in ("value", "error", "lower")}
    assert_same_bits(every_figure(cb.consensus(**batch | tables)), every_figure(cb.consensus(**batch)))


def test_a_mask_survives_in_a_list_of_rows():
    assert_array_equal(cb.consensus([[1, 2, 3], masked([1, nan, 5])], 1).estimate, [2, 3])


@pytest.mark.parametrize(
    "form",
    [list, tuple, np.array, pd.Series, pd.Categorical, pl.Series, lambda names: list(enumerate(names))],
)
def test_labels_of_any_kind(form):
    labels = form(NAMES)
    assert cb.consensus(**COLUMNS, labels=labels).influence().labels.tolist() == list(labels)


@pytest.mark.parametrize(
    "by",
    [
        list("babca"),
        [7, 2, 7, 9, 2],
        [2**63, 2**63 + 1, 2**63, -1, 2**63 + 1],
        ["a", "a\0", "a", "", "a\0"],
        [-1, 10**12, -1, 0, 10**12],
        ["1", 1, "1", 2.5, 1],
        np.uint64([3, 1, 3, 0, 1]),
    ],
)
def test_sets_come_in_order_of_first_appearance(by):
    fit = cb.consensus([1, 2, 4, 8, 16], 1)
    assert fit.influence(by).labels.tolist() == [by[0], by[1], by[3]]
    assert_allclose(fit.influence(by).estimate, [26 / 3, 13 / 3, 23 / 4])
    assert_allclose(cb.consensus([1, 2, 4, 8, 16], 1, group=by).coef, [2.5, 9, 8])
    assert_allclose(fit.group_summary(by).mean, [2.5, 9, 8, 6.2])


def test_labels_are_positions_or_the_pandas_index():
    frame = pd.DataFrame(COLUMNS, index=NAMES)
    assert cb.consensus(**COLUMNS).influence().labels.tolist() == [0, 1, 2, 3, 4]
    assert cb.consensus(**frame).without(0).influence().labels.tolist() == NAMES
    assert cb.consensus(COLUMNS["value"], frame.error).influence().labels.tolist() == NAMES
    assert cb.predict(COLUMNS["value"], frame[["error"]].fillna(1)).influence().labels.tolist() == NAMES
    assert cb.consensus(**frame, labels=list("abcde")).influence().labels.tolist() == list("abcde")


def test_positions_are_not_looked_up_in_the_index():
    assert cb.consensus(pd.Series([1, 2, 4], index=[2, 1, 0]), 1).without(0).estimate == 3


def test_pandas_inputs_whose_indexes_differ_are_refused():
    value = pd.Series([1.0, 2, 4, 8, 16], index=NAMES)
    other, fit, batch = value[::-1], cb.consensus(value), pd.DataFrame([value, 2 * value])
    calls = [
        *(lambda name=name: cb.consensus(value, **{name: other}) for name in ("error", "group", "labels")),
        lambda: cb.consensus(value.to_numpy(), value, upper=other * nan),
        lambda: cb.consensus(batch, other),
        lambda: cb.consensus(batch, batch[::-1]),
        lambda: cb.predict(value, other.to_frame()),
        lambda: cb.predict(value, value, target=other),
        lambda: fit.influence(by=other),
        lambda: fit.group_summary(by=other),
        lambda: fit.without(other > 5),
        lambda: fit.frequentist_bias(other > 5),
    ]
    for call in calls:
        with pytest.raises(ValueError, match=r"different pandas indexes.*\.reindex"):
            call()


def test_coefficients_named_in_another_order_are_refused():
    value, group, named = [1, 2, 4, 8], list("bbaa"), pd.Series({"a": 6.0, "b": 1.5})
    design = pd.get_dummies(pd.Series(group))[["b", "a"]]
    calls = [
        lambda: cb.consensus(value, 1, group=group, prior=cb.Prior(named, 1)),
        lambda: cb.predict(value, design, prior=cb.Prior(0, named)),
        lambda: cb.predict(value, design).frequentist_bias(0, named),
    ]
    for call in calls:
        with pytest.raises(ValueError, match=r"another order.*\.reindex\(\['b', 'a'\]\)"):
            call()
    assert_allclose(cb.consensus(value, 1, group=group, prior=cb.Prior(named[::-1], 1)).coef, [1.5, 6])


@each_kind
@pytest.mark.parametrize("replicates", [None, 3])
@pytest.mark.parametrize("form", [np.asarray, np.ma.asarray])
def test_inputs_are_neither_changed_nor_kept(kind, replicates, form):
    function, original = sample(kind, replicates)
    arrays = {name: form(item.copy()) for name, item in original.items() if isinstance(item, np.ndarray)}
    expected, fit = every_figure(function(**original | arrays)), function(**original | arrays)
    for name, given in arrays.items():
        assert_array_equal(given, original[name])
        given[...] = 0
    assert_same_bits(every_figure(fit), expected)


def test_a_large_batch_does_not_keep_its_inputs():
    _, keywords = sample("regression", 12_000)
    expected, fit = cb.predict(**keywords).influence().bias, cb.predict(**keywords, workers=2)
    for given in keywords.values():
        given[...] = 0
    assert_array_equal(fit.influence().bias, expected)


def test_labels_masks_and_priors_are_not_kept():
    labels, mask, mean = np.array([5, 6, 6]), np.array([True, False, False]), np.array([3.0])
    fit = cb.consensus([1, 2, 4], 1, labels=labels, prior=cb.Prior(mean, 1)).without(mask)
    sets = fit.influence(by=labels)
    labels[:], mask[:], mean[:] = 0, False, 99
    assert fit.influence().labels.tolist() == [5, 6, 6]
    assert sets.labels.tolist() == [5, 6]
    assert_allclose([*fit.coef, sets.estimate[0]], 3)


@pytest.mark.parametrize("replicates", [None, 3])
def test_a_fit_is_immutable(replicates):
    function, keywords = sample("joint", replicates)
    fit = function(**keywords)
    expected = copy.deepcopy(every_figure(fit))
    for target, name in [(fit, "estimate"), (fit, "new"), (fit.influence(), "bias"), (cb.Prior(), "mean")]:
        with pytest.raises(AttributeError):
            setattr(target, name, 0)
        with pytest.raises(AttributeError):
            delattr(target, name)
    for figure in [*every_figure(fit).values(), *vars(fit.data).values()]:
        if isinstance(figure, np.ndarray) and figure.flags.writeable:
            figure[...] = 0
    for table in (fit.data, fit.influence()):
        frame = table.to_pandas()
        frame.iloc[:, 2] = 0
    assert_same_bits(every_figure(fit), expected)


@each_kind
@pytest.mark.parametrize("replicates", [None, 3])
def test_pickling_before_and_after_figures_are_read(kind, replicates):
    function, keywords = sample(kind, replicates)
    fit = function(**keywords, prior=cb.Prior(sigma=1.5, dof=3))
    early, influence = pickle.dumps(fit), pickle.dumps(fit.influence())
    expected = every_figure(fit)
    for twin in (pickle.loads(early), pickle.loads(pickle.dumps(fit, 2)), copy.deepcopy(fit), copy.copy(fit)):
        assert_same_bits(every_figure(twin), expected)
        assert not twin.completed.flags.writeable
    assert_array_equal(pickle.loads(influence).bias, expected["influence.bias"])


def test_a_column_is_computed_once_and_only_when_it_is_read(monkeypatch):
    function, keywords = sample("pairwise")
    asked, evaluate = [], Problem.evaluate
    monkeypatch.setattr(
        Problem, "evaluate", lambda self, names, *rest: asked.extend(names) or evaluate(self, names, *rest)
    )
    fit = function(**keywords)
    assert not {"risk", "completed", "bias"} & set(asked)
    asked.clear()
    influence = fit.influence()
    assert len(influence) == len(influence.labels) == 12
    assert asked == []
    assert_array_equal(influence.measure[influence.ranking], np.sort(np.abs(influence.bias))[::-1])
    assert asked == ["bias"]


@each_kind
def test_columns_read_together_equal_those_read_alone(kind):
    function, keywords = sample(kind)
    fit = function(**keywords, labels=list("abcdefghijkl"))
    frame = fit.influence().to_pandas()
    assert frame.pop("label").tolist() == list("abcdefghijkl")
    for name in frame:
        assert_allclose(frame[name], getattr(fit.influence(), name), rtol=1e-7, atol=1e-9, err_msg=name)


@pytest.mark.parametrize("replicates", [None, 3])
def test_every_table_prints_and_converts(replicates):
    function, keywords = sample("joint", replicates)
    fit = function(**keywords)
    tables = [fit.data, fit.influence(), fit.influence(keywords["group"]), fit.group_summary()]
    for table, rows in zip([*tables, fit.deletion_path(3)], [12, 12, 2, 3, 4], strict=True):
        frame = table.to_pandas()
        assert len(frame) == rows * (replicates or 1)
        assert all(name in repr(table) for name in frame)
        assert max(map(len, repr(table).splitlines())) <= 80


def test_one_problem_gives_plain_numbers():
    fit = cb.consensus(**COLUMNS)
    assert {type(figure) for figure in (fit.estimate, fit.std_error, fit.risk, *fit.conf_int())} == {float}
    assert fit.status is cb.Status.OK


def test_show_config_names_the_instruction_set(capsys):
    cb.show_config()
    assert f"kernels: {cb._kernels.BUILD}" in capsys.readouterr().out
