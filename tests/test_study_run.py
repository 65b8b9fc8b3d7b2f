import doctest
import io
import math
import os
import pickle
import signal
import statistics
import subprocess
import sys
import threading
import tracemalloc
from fractions import Fraction

import joblib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from condbias import study

GRID = {"shift": [0, 1e9], "scale": [1.0, 3.0]}


def normal(rng, size, shift=0.0, scale=1.0):
    x = shift + scale * rng.standard_normal(size)
    return {"x": x, "above": x > shift, "patchy": np.where(rng.random(size) < 0.1, np.nan, x)}


def replay(values, block_size):
    """The one row of a study whose replicates are the given values."""
    blocks = (values[start : start + block_size] for start in range(0, len(values), block_size))
    (row,) = study.run(lambda rng, size: {"x": next(blocks)}, {}, len(values), rng=0, block_size=block_size)
    return row


def test_rows_cross_the_grid_and_estimate_the_truth():
    results = study.run(normal, GRID, 2e4, rng=1)
    assert [(row["shift"], row["scale"], row["metric"]) for row in results] == [
        (shift, scale, name) for shift in (0, 1e9) for scale in (1, 3) for name in ("x", "above", "patchy")
    ]
    for row in results[::3]:
        assert list(row) == ["shift", "scale", "metric", "mean", "mc_error", "failed"]
        assert abs(row["mean"] - row["shift"]) < 4 * row["mc_error"]
        assert row["mc_error"] == pytest.approx(row["scale"] / math.sqrt(2e4), rel=0.02)
    assert all(1800 < row["failed"] < 2200 for row in results[2::3])


@given(
    st.lists(st.integers(-(10**6), 10**6) | st.just(math.nan), min_size=1, max_size=60),
    st.sampled_from([0, 1e15]),
    st.sampled_from([1.0, 2.0**-900, 2.0**900]),
    st.integers(1, 20),
)
def test_moments_match_exact_arithmetic(numbers, shift, scale, block_size):
    row = replay((np.array(numbers) + shift) * scale, block_size)
    valid = [Fraction(number) + int(shift) for number in numbers if not math.isnan(number)]
    mean = float(statistics.mean(valid)) if valid else math.nan
    error = statistics.stdev(valid) / math.sqrt(len(valid)) if len(valid) > 1 else math.nan
    assert row["failed"] == len(numbers) - len(valid)
    assert row["mean"] / scale == pytest.approx(mean, rel=3e-16, abs=1e-9, nan_ok=True)
    assert row["mc_error"] / scale == pytest.approx(error, rel=1e-12, nan_ok=True)


def test_a_constant_is_exact_and_masked_values_fail():
    row = replay(np.ma.masked_array(np.full(1000, 0.1), np.arange(1000) < 7), 300)
    assert (row["mean"], row["mc_error"], row["failed"]) == (0.1, 0, 7)


def test_each_block_has_its_own_stream():
    draws = []

    def trial(rng, size, cell):
        draws.append(rng.random())
        return {"x": np.zeros(size)}

    study.run(trial, {"cell": [1, 1, 1]}, 50, rng=1, block_size=10)
    assert len(set(draws)) == 15


def test_kinds_of_seed():
    def run(rng):
        return study.run(normal, {}, 100, rng=rng)

    sequence, generator = np.random.SeedSequence(7), np.random.default_rng(7)
    assert run(7) == run(np.int64(7)) == run(sequence) == run(sequence)
    assert run(7) != run(8)
    assert run(sequence.spawn(1)[0]) != run(sequence)
    assert run(generator) == run(np.random.default_rng(7)) != run(generator)


@pytest.mark.parametrize("backend", ["loky", "threading", "multiprocessing"])
def test_back_ends_give_the_same_bits(backend, monkeypatch):
    monkeypatch.setattr("condbias.study._execute._BLOCKS_PER_WORKER", 16)
    if backend == "multiprocessing":
        monkeypatch.setattr("joblib.parallel.DEFAULT_MP_CONTEXT", joblib.parallel.mp.get_context("spawn"))
    with joblib.parallel_config(backend=backend):
        parallel = study.run(normal, GRID, 2050, rng=3, n_jobs=2, block_size=100)
    assert list(parallel) == list(study.run(normal, GRID, 2050, rng=3, block_size=100))


def test_a_dask_cluster_gives_the_same_bits(tmp_path):
    from distributed import Client, LocalCluster

    class Unloadable:
        def __reduce__(self):
            return open, (str(tmp_path / "absent"),)

    caller = os.getpid()

    def trial(rng, size, scale):
        return {"x": rng.normal(0, 1 / scale, size), "remote": np.full(size, os.getpid() != caller)}

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    # Even without a dashboard, the scheduler serves HTTP, by default on a fixed port of every interface.
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        remote = study.run(trial, {"scale": [1, 2]}, 10**5, rng=3, n_jobs=-1, checkpoint=tmp_path / "log")
        assert study.run(trial, {"scale": [1, 2]}, 10**5, rng=3) == remote
        with pytest.raises(ZeroDivisionError, match="scale=0"):
            study.run(trial, {"scale": [0]}, 10, rng=3, n_jobs=-1)
        for undeliverable in (threading.Lock(), Unloadable()):
            with pytest.raises(RuntimeError, match="could not be sent"):
                study.run(trial, {"scale": [undeliverable]}, 10, rng=3, n_jobs=-1)
    assert [row["mean"] for row in remote[1::2]] == [1, 1]
    assert list(remote[::2]) == list(study.run(trial, {"scale": [1, 2]}, 10**5, rng=3)[::2])


def test_memory_does_not_grow_with_replicates(tmp_path):
    def peak(replicates):
        tracemalloc.start()
        for _ in ("write", "read"):
            study.run(normal, {}, replicates, rng=1, block_size=2, checkpoint=tmp_path / str(replicates))
        largest = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return largest

    peak(2)
    assert peak(2000) < peak(20) + 50_000


def test_blocks_are_modest_and_made_as_needed():
    def trial(rng, size):
        raise LookupError(size)

    with pytest.raises(LookupError, match=r"^8192\b"):
        study.run(trial, {}, 10**15, rng=1)
    with joblib.parallel_config(backend="threading"), pytest.raises(LookupError, match=r"^8192\b"):
        study.run(trial, {}, 10**15, rng=1, n_jobs=2)


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize(
    ("output", "kind", "message"),
    [
        (lambda rng, size: np.ones(size), TypeError, "Return a dict"),
        (lambda rng, size: {}, ValueError, "empty"),
        (lambda rng, size: {1: np.ones(size)}, TypeError, "not a string"),
        (lambda rng, size: {"x": 1.0}, ValueError, r"'x' has shape \(\)"),
        (lambda rng, size: {"x": np.ones(size + 1)}, ValueError, "length size = 16"),
        (lambda rng, size: {"x": ["1"] * size}, TypeError, "real numbers"),
        (lambda rng, size: {"x": np.ones(size) * 1j}, TypeError, "real numbers"),
        (lambda rng, size: {"x": np.resize([np.inf, -np.inf, np.nan], size)}, ValueError, "infinity"),
        (lambda rng, size: {str(rng.random()): np.ones(size)}, ValueError, "metrics changed"),
        (lambda rng, size: 1 / 0, ZeroDivisionError, "division"),
    ],
)
def test_a_bad_trial_names_its_cell(output, kind, message, n_jobs):
    def trial(rng, size, n):
        return output(rng, size) if n == 7 else {"x": np.ones(size)}

    with joblib.parallel_config(backend="threading"), pytest.raises(kind, match=message) as caught:
        study.run(trial, {"n": [6, 7, 8]}, 64, rng=1, n_jobs=n_jobs)
    caught.match("cell n=7")


def test_an_exception_that_cannot_be_unpickled_still_arrives():
    class Awkward(Exception):
        def __init__(self, first, second):
            super().__init__(first + second)

    def trial(rng, size, n):
        raise Awkward("no ", "luck")

    with pytest.raises(RuntimeError, match=r"no luck.*cell n=6"):
        study.run(trial, {"n": [6]}, 10, rng=1, n_jobs=2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"trial": None}, "must be a function"),
        ({"grid": [{"n": 1}]}, "map parameter names"),
        ({"grid": {1: [1]}}, "must be strings"),
        ({"grid": {"mean": [1]}}, "Rename"),
        *(({"grid": {"n": bad}}, "must be a list") for bad in (5, "joint", {1, 2}, np.array(3))),
        ({"grid": {"n": []}}, "is empty"),
        ({"grid": {"n": range(10**12)}}, "limit"),
        *(({"replicates": bad}, "replicates must") for bad in (0, 2.5, "9", True, math.inf)),
        *(({"rng": bad}, "rng must") for bad in (None, -1, 1.5)),
        ({"n_jobs": 0}, "n_jobs must"),
        ({"block_size": 0}, "block_size must"),
    ],
)
def test_bad_arguments(change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        study.run(**{"trial": normal, "grid": {}, "replicates": 10, "rng": 1, **change})


def test_the_table_prints_exports_and_pickles():
    def trial(rng, size, n, sizes):
        return {"n": np.full(size, n), "lost": np.full(size, np.nan)}

    results = study.run(trial, {"n": np.array([6]), "sizes": [(1, 2), None]}, 10, rng=1)
    assert repr(results).splitlines() == [
        "n  sizes   metric  mean  mc_error  failed",
        "6  (1, 2)  n          6         0       0",
        "6  (1, 2)  lost     NaN       NaN      10",
        "6  None    n          6         0       0",
        "6  None    lost     NaN       NaN      10",
    ]
    assert results.to_pandas()["failed"].tolist() == [0, 10, 0, 10]
    results[0].clear()
    assert results[0]["mean"] == 6
    assert pickle.loads(pickle.dumps(results)) == results


@pytest.mark.parametrize(
    ("terminal", "progress", "drawn"),
    [(True, None, True), (False, None, False), (True, False, False), (False, True, True)],
)
def test_a_plain_install_runs_and_shows_progress(monkeypatch, terminal, progress, drawn):
    monkeypatch.setitem(sys.modules, "joblib", None)
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    study.run(normal, GRID, 1000, rng=1, progress=progress)
    assert "100% [####################] of 4,000" in stream.getvalue() if drawn else not stream.getvalue()


def test_a_plain_install_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "joblib", None)
    with pytest.raises(ImportError, match=r"condbias\[study\]"):
        study.run(normal, {}, 10, rng=1, n_jobs=2)


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_does_not_wait_for_running_blocks(n_jobs):
    script = f"""
import signal, time
from condbias import study
signal.signal(signal.SIGINT, signal.default_int_handler)
def trial(rng, size):
    print("started", flush=True)
    time.sleep(100)
study.run(trial, {{}}, 10**9, rng=1, n_jobs={n_jobs})
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        try:
            child.stdout.readline()
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=30)[1]
        finally:
            child.kill()


@pytest.mark.parametrize("function", [study.run, study.intercomparison, study.population])
def test_docstring_examples(function):
    (examples,) = doctest.DocTestFinder().find(function, globs=vars(study))
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert attempted
    assert not failed
