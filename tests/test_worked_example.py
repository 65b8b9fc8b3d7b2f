"""A small table of invented results, whose figures were worked out independently of this library."""

import numpy as np
import pytest
from numpy import nan

import condbias as cb

VALUE = np.array([38200, 39900, 36100, 40400, 37650, nan, nan, nan, 23500, 34800, 31200, 36900, nan, nan])
ERROR = np.array([450, 600, 300, 900, 500, nan, nan, 700, 400, 800, 650, 1500, nan, nan])
LOWER = np.array([nan] * 5 + [41000, 37000, 39000] + [nan] * 4 + [35000, 26000])
GROUP = np.array(["AMS"] * 8 + ["LSC"] * 6)
MEDIANS = np.where(np.isnan(ERROR), np.where(GROUP == "AMS", 550, 725), ERROR)
OUTLIER = 8


def figures(fit):
    return fit.estimate, np.sqrt(fit.risk), fit.std_error, fit.sigma


@pytest.mark.parametrize(
    ("options", "deleted", "expected"),
    [
        ({"method": "pairwise"}, [], (35720.298722, 296.424211, 1939.645019, 6.60631078)),
        ({"method": "pairwise"}, [OUTLIER], (37360.329909, 211.205557, 842.147206, 3.41754354)),
        ({"method": "pairwise", "lower": None}, [], (34384.272580, 576.620561, 1939.645019, 6.60631078)),
        ({}, [], (36078.783170, 494.649953, 1961.420688, 8.17743482)),
        ({}, [OUTLIER], (37728.376896, 346.258632, 914.687308, 4.60509269)),
        ({"error": MEDIANS}, [], (36052.136621, 404.771059, 1947.374601, 8.42110524)),
    ],
)
def test_consensus(options, deleted, expected):
    fit = cb.consensus(**{"value": VALUE, "error": ERROR, "lower": LOWER, "group": GROUP} | options)
    printed = np.array([1e-6, 1e-6, 1e-6, 1e-8])
    assert np.all(abs(np.subtract(figures(fit.without(deleted)), expected)) <= printed)
    for row in deleted:
        assert np.all(abs(np.array(figures(fit.influence()))[:, row] - expected) <= printed)


@pytest.mark.parametrize("mix", [np.eye(2), np.array([[1.0, 0.0], [0.0, 2.0]])])
def test_predict(mix):
    X = (GROUP[:, None] == ["AMS", "LSC"]) @ mix
    options = {"variance": MEDIANS**2, "target": MEDIANS**-2.0 / np.sum(MEDIANS**-2.0), "lower": LOWER}
    assert cb.predict(VALUE, X, **options).estimate == pytest.approx(36056.757895, abs=1e-6)
    known = cb.predict(VALUE, X, sigma=9, **options)
    assert (known.estimate, known.std_error) == pytest.approx((36140.3312, 434.0886), abs=1e-4)
