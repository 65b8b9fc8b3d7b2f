import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from condbias import study
from condbias.study import _run
from condbias.study._block import Block

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")
VERSION_1 = Path(__file__).parent / "data" / "study_checkpoint_v1.txt"


def uniform(rng, size, scale):
    return {"x": scale * rng.random(size)}


def run(path=None, **changes):
    options = {"trial": uniform, "grid": {"scale": [1, 2]}, "replicates": 25, "rng": 1, "block_size": 10}
    return list(study.run(**options | changes, checkpoint=path))


def child(path, setup="", **changes):
    """The command that runs the same study in another process."""
    script = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})\n"
    script += f"from {__name__} import run\n{setup}\nrun({str(path)!r}, **{changes})"
    return [sys.executable, "-c", script]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "study.log"


@pytest.fixture
def computed(monkeypatch):
    """The blocks computed in this process."""
    blocks, compute = [], Block.compute
    monkeypatch.setattr(Block, "compute", lambda block: blocks.append(block) or compute(block))
    return blocks


def test_truncation_at_every_byte_loses_only_what_was_cut(path, computed, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    expected = run(path)
    whole = path.read_bytes()
    for length in range(len(whole) + 1):
        path.write_bytes(whole[:length])
        computed.clear()
        assert run(path) == run(path) == expected
        assert len(computed) == 6 - max(0, whole[: length + 1].count(b"\n") - 1)
        assert path.read_bytes().startswith(whole[:length])


def test_damaged_and_foreign_lines_are_ignored(path, tmp_path):
    expected = run(path)
    run(tmp_path / "other", rng=2)
    damaged = path.read_bytes().replace(b"[25, 0, 0.", b"[25, 0, 1.")
    assert damaged != path.read_bytes()
    path.write_bytes(damaged + b"\0" * 99 + (tmp_path / "other").read_bytes())
    assert run(path) == expected


@posix_only
def test_a_killed_study_resumes(path, computed):
    # The child stops itself after its 50th block, so that it is surely killed part-way, holding the lock.
    setup = """
import os, signal
from condbias.study._progress import Progress
steps = iter(range(10**6))
Progress.advance = lambda *_: next(steps) == 49 and os.kill(os.getpid(), signal.SIGSTOP)
"""
    with subprocess.Popen(child(path, setup, replicates=1000)) as process:
        try:
            os.waitpid(process.pid, os.WUNTRACED)
            with pytest.raises(RuntimeError, match="in use by another run"):
                run(path, replicates=1000)
        finally:
            process.kill()
    assert process.returncode == -signal.SIGKILL
    resumed = run(path, replicates=1000)
    assert len(computed) == 150
    assert resumed == run(replicates=1000)


@posix_only
def test_a_full_disk_keeps_the_saved_blocks(path, computed):
    setup = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (600, 600))"
    failure = subprocess.run(child(path, setup), capture_output=True, text=True)
    assert "The blocks already saved are kept" in failure.stderr
    saved = path.read_bytes().count(b"\n") - 1
    resumed = run(path)
    assert 0 < len(computed) == 6 - saved < 6
    assert resumed == run()


def test_a_second_run_in_the_same_process_is_refused(path):
    def trial(rng, size, scale):
        return run(path)

    with pytest.raises(RuntimeError, match="in use by another run"):
        run(path, trial=trial)
    # Nothing was saved, so the path is free for a corrected trial.
    assert run(path) == run()


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"rng": 2}, "seed"),
        ({"grid": {"scale": [2, 1]}}, "grid"),
        ({"trial": lambda rng, size, scale: {"x": np.ones(size)}}, "trial"),
        ({"replicates": 30}, r"replicates \(was 25\)"),
        ({"block_size": 5}, r"block_size \(was 10\)"),
    ],
)
def test_another_study_is_refused(path, change, named):
    run(path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=rf"with a different {named}\."):
        run(path, **change)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"lab,value\nA,1\n", "not a study checkpoint"),
        (b"\n", "not a study checkpoint"),
        (b"\x80\x04" * 5000, "not a study checkpoint"),
        (b"condbias-study-checkpoint 2 {}\n", "format version 2"),
        (b"condbias-study-checkpoint 1 [1]\n", "damaged"),
    ],
    ids=range(5),
)
def test_another_file_is_refused(path, content, message):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=message):
        run(path)
    assert path.read_bytes() == content


def test_a_directory_is_refused(tmp_path):
    with pytest.raises(ValueError, match="not a regular file"):
        run(tmp_path)


def test_a_version_1_file_resumes(path, computed, monkeypatch):
    # A trial's digest covers its bytecode, which each Python version compiles differently.
    digest = _run.fingerprint
    monkeypatch.setattr(_run, "fingerprint", lambda value: "uniform" if value is uniform else digest(value))
    path.write_bytes(VERSION_1.read_bytes())
    resumed = run(path)
    assert len(computed) == 2
    for row, fresh in zip(resumed, run(), strict=True):
        assert (row["mean"], row["mc_error"]) == pytest.approx((fresh["mean"], fresh["mc_error"]), rel=1e-14)
