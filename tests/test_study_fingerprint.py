import os
import subprocess
import sys

import pytest

from condbias.study._fingerprint import fingerprint

# Each source defines `trial`, and must count as another trial when VALUE changes.
SOURCES = {
    "constant": "def trial(): return VALUE",
    "nested": "def trial(): return [(lambda: VALUE) for _ in 'a']",
    "default": "def trial(a=VALUE): pass",
    "keyword default": "def trial(*, a=VALUE): pass",
    "closure": "trial = (lambda a: lambda: a)(VALUE)",
    "partial": "import functools\ntrial = functools.partial(lambda a: a, a=VALUE)",
    "global": "A = {'k': [VALUE]}\ndef trial(): return [A for _ in 'a']",
    "set": "A = {'a', 'b', 'c', VALUE}\ndef trial(): return A, 'a' in {'x', 'y', 'z'}",
    "array": "import numpy as np\nA = np.zeros(5000); A[2500] = VALUE\ndef trial(): return np.sum(A)",
    "frame": "import pandas as pd\nA = pd.DataFrame({'a': [VALUE], 'b': ['x']})\ndef trial(): return A",
    "distribution": "from scipy.stats import norm\nA = norm(VALUE)\ndef trial(): return A",
    "ufunc": "import numpy as np\nf = [0, np.sin, np.cos][VALUE]\ndef trial(): return f",
    "helpers": "def a(): return b()\ndef b(): return a() + VALUE\ndef trial(): return a()",
    "cached helper": "import functools\n@functools.cache\ndef a(): return VALUE\ndef trial(): return a()",
    "vectorised": "import numpy as np\na = np.vectorize(lambda x: VALUE)\ndef trial(): return a(1)",
    "method": "class A:\n  def f(s): return s.g\n  @property\n  def g(s): return VALUE\ntrial = A().f",
    "instance": (
        "import dataclasses, threading\n@dataclasses.dataclass\nclass A:\n  a: int\n  lock: object\n"
        "  def __call__(s): pass\ntrial = A(VALUE, threading.Lock())"
    ),
    "enum": "import enum\nclass A(enum.Enum):\n  a = VALUE\ndef trial(): return A.a",
}


def define(source, value=1):
    namespace = {"__name__": "__main__"}
    exec(source.replace("VALUE", str(value)), namespace)
    return namespace["trial"]


def digests():
    return [fingerprint(define(source)) for source in SOURCES.values()]


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_a_change_is_seen_and_a_comment_is_not(source):
    original = fingerprint(define(source))
    assert fingerprint(define(source, 2)) != original
    assert fingerprint(define(f"# Moved down.\nUNUSED = 3\n{source}")) == original


@pytest.mark.parametrize("name", ["constant", "cached helper", "vectorised", "instance", "frame"])
def test_running_a_trial_does_not_change_it(name):
    trial = define(SOURCES[name])
    before = fingerprint(trial)
    for _ in range(100):
        trial()
    assert fingerprint(trial) == before


def test_digests_are_the_same_in_another_process():
    output = subprocess.check_output(
        [sys.executable, "-c", f"from {__name__} import digests; print(*digests())"],
        env=os.environ | {"PYTHONHASHSEED": "12345"},
        cwd=os.path.dirname(__file__),
        text=True,
    )
    assert dict(zip(SOURCES, output.split(), strict=True)) == dict(zip(SOURCES, digests(), strict=True))


@pytest.mark.parametrize(
    "source",
    [
        "import my_helpers\ndef trial(): return my_helpers.draw()",
        "from my_helpers import draw\ndef trial(): return draw()",
        "def trial():\n  from my_helpers import draw\n  return draw()",
    ],
)
def test_helpers_in_the_users_modules_count(source, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def digest(used, unused):
        (tmp_path / "my_helpers.py").write_text(f"A = {used}\nB = {unused}\ndef draw(): return A")
        try:
            return fingerprint(define(source))
        finally:
            del sys.modules["my_helpers"]

    assert digest(1, 1) == digest(1, 2) != digest(2, 2)
