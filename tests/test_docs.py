"""Runs the manual's code samples, the example scripts and the docstring examples."""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from importlib import import_module
from pathlib import Path

import pytest
from pages import PAGES, ROOT, samples

import condbias as cb

PACKAGE = Path(cb.__file__).parent
RUN_PAGE = "import sys; exec(compile(sys.stdin.read(), sys.argv.pop(), 'exec'))"


def example_commands(page):
    """The arguments of each `condbias` command that reads a shipped example."""
    text = samples(page, "console", "sh", "bash").replace("\\\n", " ")
    for match in re.finditer(r"(?m)(?:^(?:\$ )?|&& )(?:\S*/)?condbias (.*)", text):
        words = shlex.split(match[1], comments=True)
        end = next((i for i, word in enumerate(words) if word in ("|", ">", "&&")), None)
        if any(word.startswith("examples/") for word in words[:end]):
            yield words[:end]


def modules_with_examples():
    for path in sorted(PACKAGE.rglob("*.py")):
        if ">>> " in path.read_text(encoding="utf-8"):
            yield ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")


def check_runs(*command, stdin=""):
    environment = os.environ | {"PYTHONUTF8": "1", "PYTHONWARNINGS": "error::RuntimeWarning"}
    run = subprocess.run(
        command, input=stdin, capture_output=True, encoding="utf-8", env=environment, timeout=600
    )
    assert run.returncode == 0, run.stderr


def check_examples(tests):
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for test in tests:
        runner.run(test)
    assert runner.tries > 0
    assert runner.failures == 0


@pytest.mark.parametrize(
    "page", [page for page in PAGES if samples(page, "python")], ids=lambda page: page.name
)
def test_python_blocks_run(page):
    check_runs(sys.executable, "-c", RUN_PAGE, page, stdin=samples(page, "python"))


@pytest.mark.parametrize(
    "arguments", [words for page in PAGES for words in example_commands(page)], ids=" ".join
)
def test_commands_run(arguments):
    check_runs(Path(sysconfig.get_path("scripts"), "condbias"), *arguments)


@pytest.mark.parametrize("script", sorted(path.name for path in (ROOT / "examples").glob("*.py")))
def test_example_scripts_run(script):
    check_runs(sys.executable, f"examples/{script}")


@pytest.mark.parametrize("module", list(modules_with_examples()))
def test_docstring_examples_run(module):
    check_examples(doctest.DocTestFinder().find(import_module(module)))


@pytest.mark.parametrize("name", cb.special.__all__)
def test_ufunc_examples_run(name):
    check_examples(
        [doctest.DocTestParser().get_doctest(getattr(cb.special, name).__doc__, {}, name, None, 0)]
    )


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\(([\w./-]+\.\w+)(?:#[^)]*)?\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
