import math
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import condbias as cb

NAN = math.nan
SHROUD = pd.read_csv(Path(__file__).parents[1] / "examples" / "shroud.csv")
VALUE = np.array([101, 96, 109, 100, 40, 103, 99, NAN, NAN])
ERROR = np.array([2, 3, 2, 1, 4, 2.5, 3, 2, 5])
LOWER = np.array([NAN] * 7 + [104, NAN])


def rows(table):
    return table.to_pandas().set_index("estimator")


@pytest.fixture(scope="module")
def viri(shared):
    samples = pd.read_csv(shared / "data" / "viri.csv").groupby("sample")
    return {name: rows(cb.compare(sample.s_mean, sample.s_sd)) for name, sample in samples}


# Estimate, standard error and τ from rma() in R's metafor 3.8.1.
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("weighted mean, internal error", [672.20592806243, 12.6234942304261, 0]),
        ("DerSimonian-Laird", [679.918961489027, 17.9612741017564, 41.5700790866061]),
        ("Mandel-Paule", [679.376821938406, 17.3863392342404, 38.7404715322499]),
    ],
)
def test_the_shroud_matches_metafor(name, expected):
    assert_allclose(rows(cb.compare(SHROUD.age, SHROUD.error)).loc[name], [*expected, 12], rtol=1e-9)


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        ("B", [2818.88103706305, 9.03903083841122, 82.0471036776682]),
        ("H", [9268.69316602913, 53.5253694717951, 396.085315322709]),
    ],
)
def test_viri_matches_metafor(viri, sample, expected):
    assert_allclose(viri[sample].loc["DerSimonian-Laird"].iloc[:3], expected, rtol=1e-11)


def test_the_screen_on_viri(viri):
    screened = [viri[sample].estimate["screened mean"] for sample in "FGHI"]
    assert_allclose(screened, [2514.3, 972.0, 9532.3, 8340.0], rtol=0, atol=0.05)


def test_the_birge_error_and_the_median():
    table = rows(cb.compare(SHROUD.age, SHROUD.error))
    assert table.std_error.iloc[1] / table.std_error.iloc[0] == pytest.approx(
        math.sqrt(20.697 / 11), rel=2e-5
    )
    error = stats.median_abs_deviation(SHROUD.age, scale="normal") * math.sqrt(math.pi / 24)
    assert_allclose(table.loc["median"], [SHROUD.age.median(), error, 0, 12])


def test_dersimonian_laird_survives_a_dominant_weight():
    # For two results τ² is half of what their squared difference leaves unexplained.
    row = rows(cb.compare([0, 3], [1e-12, 1])).loc["DerSimonian-Laird"]
    assert row.tau == pytest.approx(2, rel=1e-12)


@pytest.mark.parametrize("value", [[5.0], [5.0] * 4])
def test_results_that_do_not_scatter_keep_their_internal_error(value):
    table = cb.compare(value, 2.0)
    assert_allclose(table.estimate, 5)
    assert_allclose(table.std_error, 2 / math.sqrt(len(value)))
    assert_array_equal(table.tau, 0)
    assert len(table.exclusions) == 0
    assert "reason" in repr(table.exclusions)


def test_each_exclusion_has_its_reason():
    table = cb.compare(VALUE, ERROR, labels=list("ABCDEFGHI"))
    assert table.exclusions.labels.tolist() == ["C", "E"]
    assert table.exclusions.reason.tolist() == [
        "over 2 errors from the median",
        "beyond 3 IQR of the quartiles",
    ]
    kept = [0, 1, 3, 5, 6]
    fit = cb.consensus(VALUE[kept], ERROR[kept])
    assert_allclose(rows(table).loc["screened mean"], [fit.estimate, fit.std_error, 0, 5])
    assert len(cb.compare(VALUE, ERROR, k=100, z=100).exclusions) == 0


def test_a_screen_that_keeps_nothing_gives_no_mean():
    assert_allclose(rows(cb.compare([0, 100], [1, 1])).loc["screened mean"].iloc[[0, 1, 3]], [NAN, NAN, 0])


@pytest.mark.parametrize("group", [None, list("aabbaabab")])
def test_bounds_enter_only_the_joint_rows(group):
    table = cb.compare(VALUE, ERROR, lower=LOWER, group=group)
    assert_allclose(rows(table).iloc[:6], rows(cb.compare(VALUE[:7], ERROR[:7])), rtol=1e-9)
    for row, dispersion in (6, "multiplicative"), (7, "additive"):
        fit = cb.consensus(VALUE, ERROR, lower=LOWER, group=group, dispersion=dispersion)
        assert_allclose(rows(table).iloc[row], [fit.estimate, fit.std_error, fit.tau, 8])
    assert "use the bounded results" in repr(table)
    assert "use the bounded results" in table._repr_html_()
    assert max(map(len, repr(table).split("\n"))) <= 80


def test_without_errors_the_screen_is_the_fence_alone():
    table = rows(cb.compare(VALUE, lower=LOWER))
    assert table.index.tolist() == ["mean", "median", "screened mean", "joint, with bounds"]
    assert_allclose(table.estimate.iloc[:3], [VALUE[:7].mean(), 100, np.delete(VALUE[:7], 4).mean()])


def test_a_batch_equals_its_members_and_warns_once():
    values = VALUE + np.random.default_rng(2).normal(size=(3, 9))
    values[2, 0] = np.inf
    with pytest.warns(cb.FitWarning) as caught:
        batch = pickle.loads(pickle.dumps(cb.compare(values, ERROR, lower=LOWER)))
    assert len(caught) == 1
    for row in range(2):
        single = cb.compare(values[row], ERROR, lower=LOWER)
        for name in "estimate", "std_error", "tau", "n":
            assert_allclose(getattr(batch, name)[row], getattr(single, name), rtol=1e-9)
        assert_array_equal(
            batch.exclusions.positions[batch.exclusions.replicate == row], single.exclusions.positions
        )
    assert np.isnan(batch.estimate[2]).all()
    assert not batch.n[2].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"k": -1}, "k is -1"), ({"z": NAN}, "z is nan"), ({"error": [1, 0]}, "Row 1: the error is zero")],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        cb.compare([1, 2], **options)
