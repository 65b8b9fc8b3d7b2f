"""Threads, fork and Ctrl-C."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import KINDS, assert_same_bits, every_figure, sample

import condbias as cb
from condbias._problems.threads import share

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX signals")
PRELUDE = """
import os, signal, threading, time
import numpy as np
import condbias as cb
from samples import *
"""


def run(script):
    """What a child process prints. The time limit only turns a hang into a failure."""
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + script],
        cwd=Path(__file__).parent,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_threads_may_fit_at_the_same_time():
    def figures(job):
        function, keywords = sample(KINDS[job % len(KINDS)], 20, seed=job)
        return every_figure(function(**keywords, workers=(1, 2, -1)[job % 3]))

    with ThreadPoolExecutor(4) as pool:
        for job, found in enumerate(list(pool.map(figures, range(14)))):
            assert_same_bits(found, figures(job))


@pytest.mark.parametrize("kind", ["mean", "regression", "joint"])
def test_threads_may_share_one_fit(kind):
    function, keywords = sample(kind, 3, units=100 if kind == "joint" else 20_000)
    fit = function(**keywords, prior=cb.Prior(sigma=1, dof=5))
    columns = ["sigma", "sigma_bias", "bias", "std_error"]
    expected = {name: getattr(fit.influence(), name) for name in columns}

    def check(name):
        for _ in range(40):
            assert_array_equal(getattr(fit.influence(), name), expected[name])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, columns))


def test_a_failure_in_a_worker_reaches_the_caller_after_the_others_have_stopped():
    together, stopped = threading.Barrier(3, timeout=60), []

    def task(start, stop, poll):
        turn = together.wait()
        try:
            if turn == 0:
                raise MemoryError
            while True:
                poll()
        finally:
            stopped.append(start)

    with pytest.raises(MemoryError):
        share(task, 100, 3)
    assert len(stopped) == 3


@pytest.mark.parametrize(("count", "workers"), [(0, 2), (1, 2), (7, 3), (1000, 2), (5, 10**9)])
def test_each_replicate_is_taken_once(count, workers):
    taken = []
    share(lambda start, stop, poll: taken.extend(range(start, stop)), count, workers)
    assert_array_equal(np.sort(taken), np.arange(count))


@posix
def test_a_child_forked_during_a_fit_can_fit():
    script = """
function, keywords = sample("joint", 40)
fit = function(**keywords, workers=2)
expected = every_figure(fit)

def keep_busy():
    while not finished:
        fit.influence().bias

finished, busy = False, threading.Thread(target=keep_busy)
busy.start()
for _ in range(3):
    if (child := os.fork()) == 0:
        signal.alarm(60)
        assert_same_bits(every_figure(fit), expected)
        assert_same_bits(every_figure(function(**keywords, workers=2)), expected)
        os._exit(0)
    print(os.waitpid(child, 0)[1], flush=True)
finished = True
busy.join()
"""
    assert run(script) == ["0"] * 3


@posix
def test_ctrl_c_stops_long_calls():
    """Each call would run far past the signal, and must raise from inside its kernel."""
    script = """
import sys, traceback

def is_filling(frame):
    return any(own.f_code.co_name == "fill" for own, _ in traceback.walk_stack(frame))

def interrupt(call):
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.3)
    try:
        call()
    except KeyboardInterrupt as stop:
        # A first fit runs piece by piece, and may also stop before its last piece.
        inside = any(
            frame.f_code.co_filename.endswith(".pyx") or frame.f_locals.get("last", 50_000) < 50_000
            and frame.f_locals.get("pending")
            for frame, _ in traceback.walk_tb(stop.__traceback__)
        )
        running = any(map(is_filling, sys._current_frames().values()))
        print("interrupted" if inside and not running else "late")
    else:
        print("finished")

signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGVTALRM, lambda *_: signal.raise_signal(signal.SIGINT))
function, keywords = sample("additive", 500, units=200)
small = function(**sample("additive")[1]).influence().bias
for workers in (1, 2):
    fit = function(**keywords, workers=workers)
    interrupt(lambda: fit.influence().bias)
    many = np.broadcast_to(keywords["value"][0], (50_000, 200))
    shared = {name: keywords[name][0] for name in ("error", "lower")}
    interrupt(lambda: function(**keywords | shared | {"value": many}, workers=workers))
for kind, units, method in [
    ("additive", 8000, "joint"), ("pairwise", 6000, "pairwise"),
    ("censored regression", 50_000, "joint"), ("censored regression", 5000, "pairwise"),
]:
    entry, keywords = sample(kind, units=units)
    fit = entry(**keywords | {"method": method})
    interrupt(lambda: fit.influence().risk)
assert_array_equal(function(**sample("additive")[1]).influence().bias, small)
"""
    assert run(script) == ["interrupted"] * 8
