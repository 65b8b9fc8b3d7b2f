"""Times condbias beside its peers, and checks that their answers agree."""

import gc
import shutil
import subprocess
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

NOT_INSTALLED = 3


@dataclass
class RPeer:
    """A function of peers.R, which times itself on these arrays."""

    function: str
    arrays: dict
    per: int = 1
    # Compares our answer with this peer's, where they are not the same quantity.
    agrees: Callable | None = None


@dataclass
class Case:
    name: str
    ours: Callable
    peers: dict = field(default_factory=dict)
    per: int = 1  # the points or fits in one call
    target: float = 1.0
    tolerance: float = 1e-8  # relative to the largest entry of each answer
    prepare: Callable | None = None  # runs, untimed, before each call


def best_times(functions, prepare=None, seconds=0.6):
    """The least time of each, over rounds in which they take turns."""
    best, spent, rounds = [np.inf] * len(functions), 0.0, 0
    while rounds < 2 or (rounds < 5 and spent < 8 * seconds) or spent < seconds:
        for index, function in enumerate(functions):
            # A quick call is repeated, so that the other contestants do not leave it a cold cache.
            repeats = 1 if best[index] > 1e-3 else 20
            for _ in range(repeats):
                if prepare:
                    prepare()
                start = time.perf_counter()
                function()
                taken = time.perf_counter() - start
                best[index], spent = min(best[index], taken), spent + taken
        rounds += 1
    return best


def peak_bytes(function):
    gc.collect()  # Memory that is waiting to be reused would not be counted.
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def run_r(peer):
    """The peer's time and answer, or None if R or its package is absent."""
    if not shutil.which("Rscript"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        for name, array in peer.arrays.items():
            np.asarray(array, dtype=float).ravel(order="F").tofile(Path(folder, name))
        command = ["Rscript", Path(__file__).with_name("peers.R"), peer.function, folder]
        finished = subprocess.run(command, capture_output=True, text=True)
        if finished.returncode == NOT_INSTALLED:
            return None
        if finished.returncode:
            raise RuntimeError(finished.stderr)
        result = np.fromfile(Path(folder, "result"))
    return result[0], result[1:]


def agree(ours, theirs, tolerance):
    if isinstance(theirs, tuple):
        return all(agree(mine, other, tolerance) for mine, other in zip(ours, theirs, strict=True))
    return theirs is None or np.allclose(ours, theirs, rtol=0, atol=tolerance * np.abs(theirs).max())


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-9:.3g} ns"


def megabytes(count):
    return f"{count / 1e6:,.{0 if count > 1e7 else 1 if count > 1e5 else 2}f}"


HEADER = """| Work | condbias | Peer | Its time | Ratio | Target | Peak MB: ours, peer |
|---|---|---|---|---|---|---|"""


def measure(case):
    """Print a row for each peer. Returns whether all agree and all targets are met."""
    local = {name: peer for name, peer in case.peers.items() if not isinstance(peer, RPeer)}
    answer = case.ours()
    ours, *times = best_times([case.ours, *local.values()], case.prepare)
    ours, memory, passed = ours / case.per, megabytes(peak_bytes(case.ours)), True
    lead = f"| {case.name} | {duration(ours)} |"
    if not case.peers:
        print(f"{lead} none | | | | {memory} |", flush=True)
    for name, peer in case.peers.items():
        if name in local:
            theirs, peak = times[list(local).index(name)] / case.per, megabytes(peak_bytes(peer))
            same = agree(answer, peer(), case.tolerance)
        elif (result := run_r(peer)) is None:
            print(f"{lead} {name} | not installed | | | |", flush=True)
            continue
        else:
            theirs, peak = result[0] / peer.per, "–"
            same = peer.agrees(answer, result[1]) if peer.agrees else agree(answer, result[1], case.tolerance)
        ratio = theirs / ours
        missed = ratio < case.target
        verdict = " MISSED" * bool(missed) + " ANSWERS DIFFER" * (not same)
        target = f"{case.target:,.4g}×" if case.target else "none"
        shown = f"{ratio:,.0f}" if ratio >= 20 else f"{ratio:.1f}" if ratio >= 2 else f"{ratio:.2f}"
        print(
            f"{lead} {name} | {duration(theirs)} | {shown}×{verdict} | {target} | {memory}, {peak} |",
            flush=True,
        )
        passed &= not verdict
        lead = "| | |"
    return passed
