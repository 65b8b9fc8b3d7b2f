"""Imports point downward."""

import ast
from pathlib import Path

import pytest

import condbias

SOURCE = Path(condbias.__file__).parent
# From the bottom up.
CORE = [
    *("_types", "_status", "_kernels", "_config", "special", "_display", "_inputs", "_prior", "_problems"),
    *("_analyses", "_results", "_consensus", "_predict", "_compare", "_scaled", "radiocarbon", "logarithmic"),
]
TOOLS = ["table", "study", "plot", "report", "cli", "__main__"]


def imported_by(part):
    """The other parts of the package that this one names."""
    paths = list((SOURCE / part).rglob("*.py")) or [SOURCE / f"{part}.py"]
    nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))]
    modules = [node.module.split(".") for node in nodes if isinstance(node, ast.ImportFrom) and node.module]
    return {names[1] for names in modules if names[0] == "condbias" and len(names) > 1} - {part}


def test_every_part_has_a_layer():
    parts = {path.relative_to(SOURCE).parts[0].removesuffix(".py") for path in SOURCE.rglob("*.py")}
    assert parts == {*CORE, *TOOLS, "__init__"}


@pytest.mark.parametrize("part", CORE)
def test_the_core_imports_only_what_is_below_it(part):
    assert imported_by(part) <= set(CORE[: CORE.index(part)])


@pytest.mark.parametrize("tool", TOOLS)
def test_tools_reach_the_statistics_through_the_public_names(tool):
    helpers = {"_types", "_display"} | ({"_kernels"} if tool == "table" else set())
    assert imported_by(tool) <= helpers | {"radiocarbon", "logarithmic", *TOOLS[: TOOLS.index(tool)]}
