"""The findings as JSON and CSV, at full precision and a block of rows at a time."""

from __future__ import annotations

import csv
import io
import json
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from condbias import __version__
from condbias.cli.source import Source
from condbias.report.content import Analysis, Run, Section

_BLOCK = 10_000
_UNFITTED: dict[str, object] = dict.fromkeys(["estimate", "std_error", "risk", "sigma"]) | {"influence": []}
# Where a spreadsheet would start a formula. In many countries it also starts a cell at a semicolon.
_FORMULA = re.compile(r'(^|[;\t\r\n])(?=[\s"]*[=+\-@])')
# Without it Excel does not take the file for UTF-8.
_BYTE_ORDER_MARK = "\ufeff"


def _blocks(section: Section) -> Iterator[dict[str, list[Any]]]:
    for start in range(0, len(section), _BLOCK):
        yield {name: _cells(column[start : start + _BLOCK]) for name, column in section.columns.items()}


def _cells(column: NDArray[Any]) -> list[Any]:
    if column.dtype.kind == "f":
        column = np.where(np.isfinite(column), column, np.array(None))
    cells: list[Any] = column.tolist()
    return cells


def _strict(figure: object) -> object:
    if isinstance(figure, Mapping):
        return {name: _strict(own) for name, own in figure.items()}
    if isinstance(figure, list | tuple):
        return list(map(_strict, figure))
    figure = figure.item() if isinstance(figure, np.generic) else figure
    return None if isinstance(figure, float) and not math.isfinite(figure) else figure


def _opened(members: Mapping[str, object]) -> str:
    """A JSON object that is left open for more members."""
    return json.dumps(_strict(members), allow_nan=False)[:-1]


def as_json(run: Run, source: Source) -> Iterator[str]:
    table = source.table
    read: dict[str, object] = {"file": run.source, "sha256": run.sha256, "sheet": table.sheet}
    read |= {"columns": table.headers, "skipped_lines": table.skipped_lines}
    read |= {"omitted": table.omitted, "unused_lab": table.unused_lab}
    failed = sum(bool(analysis.failure) for analysis in run.analyses)
    yield _opened({"version": __version__, "input": read, "settings": run.settings, "failed": failed})
    yield ', "analyses": ['
    for number, analysis in enumerate(run.analyses):
        yield ",\n" if number else "\n"
        yield from _analysis(analysis)
    yield "\n]}\n"


def _analysis(analysis: Analysis) -> Iterator[str]:
    members: dict[str, object] = {"name": analysis.name, "n": analysis.count, "error": analysis.failure}
    members |= _UNFITTED if analysis.failure else analysis.figures
    for section in analysis.sections:
        members |= {f"{section.name}_{name}": figure for name, figure in section.figures.items()}
    yield _opened(members)
    for section in analysis.sections:
        yield f', "{section.name}": ['
        for number, block in enumerate(_blocks(section)):
            yield ", " * bool(number) + _objects(block)
        yield "]"
    yield "}"


def _objects(block: dict[str, list[Any]]) -> str:
    """Encoding whole columns is faster than a dict for each row. No encoded cell holds a line break."""
    template = "{" + ", ".join(f'"{name}": %s' for name in block) + "}"
    encode = json.JSONEncoder(allow_nan=False, separators=("\n", ":")).encode
    columns = (encode(cells)[1:-1].split("\n") for cells in block.values())
    return ", ".join(map(template.__mod__, zip(*columns, strict=True)))


def as_csv(path: str, analyses: Sequence[Analysis]) -> list[tuple[str, Iterable[str]]]:
    """A file for each kind of table, with the samples one below another."""
    kinds: dict[str, list[tuple[str | None, Section]]] = {"influence": []}
    for analysis in analyses:
        for section in analysis.sections:
            kinds.setdefault(section.name, []).append((analysis.name, section))
    stem, suffix = os.path.splitext(path)
    return [
        (path if kind == "influence" else f"{stem}-{kind}{suffix}", _csv(parts))
        for kind, parts in kinds.items()
    ]


def _csv(parts: Sequence[tuple[str | None, Section]]) -> Iterator[str]:
    names = ["sample"] * (parts[0][0] is not None)
    names += dict.fromkeys(name for _, section in parts for name in section.columns)
    yield _BYTE_ORDER_MARK + _lines([names])
    for sample, section in parts:
        for block in _blocks(section):
            size = len(next(iter(block.values())))
            block["sample"] = [sample] * size
            yield _lines(zip(*(_as_text(block.get(name, [None] * size)) for name in names), strict=True))


def _as_text(cells: list[Any]) -> list[Any]:
    """An apostrophe keeps a label from being run as a formula. Numbers are not text, and get none."""
    if not isinstance(cells[0], str):
        return cells
    return [_FORMULA.sub(r"\1'", str(cell)) for cell in cells]


def _lines(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()
