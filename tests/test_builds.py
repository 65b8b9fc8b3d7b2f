"""The choice between the two builds of the kernels, and what importing the package loads."""

import json
import os
import platform
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from pages import ROOT

import condbias as cb
from condbias import _kernels

FIGURES = """
import json
import numpy as np
import condbias as cb

rng = np.random.default_rng(0)
h, k = rng.uniform(-8, 8, (2, 500))
rho = rng.uniform(-0.99, 0.99, 500)
figures = {
    "orthant": cb.special.orthant(h, k, rho),
    "log_orthant": cb.special.log_orthant(10 * h, 10 * k, rho),
    "truncated": cb.special.truncated_moments(h, h + abs(k)),
    "bivariate": cb.special.bivariate_moments(h, np.inf, k, k + 2, rho),
}
error = rng.uniform(0.5, 2, 40)
value = 10 + 2 * error * rng.standard_normal(40)
X = np.column_stack([np.ones(40), rng.standard_normal((40, 2))])
lower = np.where(np.arange(40) < 7, value - 1, np.nan)
censored = np.where(np.isnan(lower), value, np.nan)
group = np.arange(40) % 2
fits = {"mean": cb.consensus(value, error), "regression": cb.predict(censored, X)}
for method in "joint", "pairwise":
    fits[f"{method} mean"] = cb.consensus(censored, error, lower=lower, group=group, method=method)
    fits[f"{method} regression"] = cb.predict(censored, X, lower=lower, method=method)
for name, fit in fits.items():
    figures[name] = [fit.estimate, fit.std_error, fit.risk, *fit.influence().bias, *fit.influence().std_error]
print(json.dumps({name: np.ravel(numbers).tolist() for name, numbers in figures.items()}))
"""
KERNEL_FILES = """
import sys, condbias.cython_api
for name, module in sys.modules.items():
    if name.rpartition(".")[0] == "condbias._kernels" and not name.endswith((".baseline", ".cpu")):
        print(module.__file__)
"""


def run(code, build=""):
    environment = os.environ | {"CONDBIAS_KERNELS": build}
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=environment)


def printed(code, build=""):
    result = run(code, build)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.skipif("avx2" not in _kernels.AVAILABLE, reason="this processor runs one build")
def test_the_builds_agree():
    baseline, avx2 = (json.loads(printed(FIGURES, build)) for build in ("baseline", "avx2"))
    for name, numbers in baseline.items():
        # Probabilities are accurate relative to themselves. The other figures are of order 1.
        floor = 1e-300 if name == "orthant" else 1e-10
        np.testing.assert_allclose(avx2[name], numbers, rtol=1e-9, atol=floor, equal_nan=False, err_msg=name)


@pytest.mark.parametrize("build", _kernels.AVAILABLE)
def test_every_kernel_comes_from_the_chosen_build(build):
    assert {Path(file).parent.name for file in printed(KERNEL_FILES, build).splitlines()} == {build}


def test_avx2_is_chosen_where_the_processor_has_it():
    features = pytest.importorskip("numpy._core._multiarray_umath").__cpu_features__
    has_avx2 = platform.machine() in ("x86_64", "AMD64") and features["AVX2"] and features["FMA3"]
    chosen = printed("from condbias._kernels import BUILD; print(BUILD)").strip()
    assert chosen == ("avx2" if has_avx2 else "baseline")


def test_an_unknown_build_is_refused_with_the_choices():
    message = run("import condbias", "avx512").stderr
    assert "ImportError: CONDBIAS_KERNELS is 'avx512'" in message
    assert "choose from: baseline" in message


def test_show_config_names_the_version_and_the_build(capsys):
    cb.show_config()
    shown = capsys.readouterr().out
    assert f"condbias {version('condbias')}\n" in shown
    assert f"kernels: {_kernels.BUILD} " in shown


def test_the_citation_and_changelog_name_this_version():
    assert f"\nversion: {cb.__version__}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")
    assert f"\n## {cb.__version__}" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")


def test_import_loads_no_heavy_library():
    loaded = set(printed("import sys, condbias; print(*sys.modules)").split())
    assert "condbias._results.fit" in loaded
    assert not loaded & {
        "scipy",
        "pandas",
        "polars",
        "matplotlib",
        "joblib",
        "python_calamine",
        "charset_normalizer",
    }
