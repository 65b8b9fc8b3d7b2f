"""Published data sets, against figures from R. All but the first need the shared folder."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import condbias as cb


def test_turin_shroud():
    table = cb.read_table(Path(__file__).parents[1] / "examples" / "shroud.csv")
    assert cb.consensus(table.value, table.error).chi2 == pytest.approx(20.697, abs=5e-4)


@pytest.fixture(scope="module")
def viri(shared):
    results = pd.read_csv(shared / "data" / "viri.csv")
    return results.join(pd.read_csv(shared / "data" / "viri_metafor.csv").drop(columns=["lab", "sample"]))


@pytest.mark.parametrize("sample", "BDFGHI")
def test_viri_matches_metafor(viri, sample):
    rows = viri[viri["sample"] == sample]
    for method in ("joint", "pairwise"):
        fit = cb.consensus(rows.s_mean, rows.s_sd, group=rows.method, method=method)
        assert_allclose(fit.estimate, rows["mean"].iloc[0], rtol=1e-13)
        assert_allclose(fit.influence().estimate, rows.mean_without, rtol=1e-13)
    additive = cb.consensus(rows.s_mean, rows.s_sd, dispersion="additive")
    assert_allclose(
        [additive.estimate, additive.tau], [rows.mandel_paule.iloc[0], rows.tau.iloc[0]], rtol=1e-11
    )
    assert_allclose(additive.influence().estimate, rows.mandel_paule_without, rtol=1e-11)


def test_a_viri_laboratory_moves_the_consensus_twice_as_far_as_its_worst_result(viri):
    rows = viri[viri["sample"] == "H"]
    fit = cb.consensus(rows.s_mean, rows.s_sd)
    own = (rows.lab.astype(str).str.extract(r"(\d+)")[0] == "41").to_numpy()
    laboratories = fit.influence(by=np.where(own, "41", "others"))
    assert laboratories.measure[laboratories.labels == "41"] == pytest.approx(30.4, abs=0.05)
    assert fit.influence().measure[own].max() == pytest.approx(15.2, abs=0.05)


def test_lead_in_wine(shared):
    rows = pd.read_csv(shared / "data" / "ccqm_k30_pb.csv")
    assert cb.consensus(rows.value, rows.u).without(~rows.include).estimate == pytest.approx(2.9396, abs=5e-5)


def test_hospital_total_matches_lm(shared):
    """R's lm(y ~ 0 + x, weights = 1 / x) on every tenth hospital, and its diagnostics."""
    hospitals = pd.read_csv(shared / "data" / "hospital.csv")
    fit = cb.predict(hospitals.y.where(hospitals.index % 10 == 0), hospitals.x, variance=hospitals.x)
    influence = fit.influence()
    assert_allclose(
        [*fit.coef, fit.sigma, fit.estimate],
        [3.00969115116384, 16.7932241362597, 324914.217915044],
        rtol=1e-12,
    )
    diagnostics = influence.leverage, influence.studentized_residual, influence.cooks_distance
    assert_allclose(
        [column[390] for column in diagnostics],
        [0.0848655013132869, -1.94968717024706, 0.328890362041782],
        rtol=1e-11,
    )
    low, high = fit.conf_int()
    assert low < hospitals.y.sum() == 320159 < high


def test_tobin_matches_survreg_at_its_scale(shared):
    """survreg gives the posterior's mode and we its mean, so the two are near but not equal."""
    rows = pd.read_csv(shared / "data" / "tobin.csv")
    X = np.column_stack([np.ones(len(rows)), rows.age, rows.quant])
    data = {"y": rows.durable.where(rows.durable > 0), "X": X, "upper": np.where(rows.durable > 0, np.nan, 0)}
    mode, errors, scale = [15.14487, -0.12906, -0.04554], np.array([16.07945, 0.21858, 0.05825]), 5.57254
    assert np.all(abs(cb.predict(**data, sigma=scale).coef - mode) < 0.15 * errors)
    assert cb.predict(**data).sigma > scale


def test_silver_is_near_maximum_likelihood(shared):
    rows = pd.read_csv(shared / "data" / "silver_interlab.csv")
    fit = cb.consensus(rows["log.Ag"].mask(rows.Censored), upper=rows["log.Ag"].where(rows.Censored))
    assert abs(fit.estimate - -1.040572) < 0.15 * fit.std_error
    assert 2.354847 < fit.sigma < 1.05 * 2.354847
