"""The findings as text, 80 columns wide."""

from __future__ import annotations

import codecs
import io
import re
import sys
import textwrap
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from condbias._display.tabular import format_columns
from condbias._display.text import printable
from condbias.report.content import Analysis, Section

_WIDTH = 80
_INDENT = 17
_MOST_ROWS = 60
# These rank all the results to say something about the first few.
_FEWER_ROWS = {"lab_influence": 10, "calibration": 10, "forward": 10}
_SPELLINGS = {"±": "+/-", "χ": "chi", "²": "^2", "σ": "sigma", "τ": "tau", "ζ": "zeta", "√": "sqrt "}
_SPELL = "condbias.spell"
_UNBROKEN = re.compile(r" ± |\w '|95% interval \S+ to ")


def _spell(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    symbols = error.object[error.start : error.end]
    return "".join(_SPELLINGS.get(symbol) or ascii(symbol)[1:-1] for symbol in symbols), error.end


def spell_out_symbols() -> None:
    """Make the standard streams spell out whatever their encoding lacks."""
    codecs.register_error(_SPELL, _spell)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=_SPELL)


def _as_printed(text: str) -> str:
    """Lines are measured after their symbols are spelt out."""
    encoding = sys.stdout.encoding or "utf-8"
    return printable(text).encode(encoding, _SPELL).decode(encoding)


def _wrapped(text: str, first: str = "") -> str:
    lines = textwrap.fill(
        _UNBROKEN.sub(lambda phrase: phrase[0].replace(" ", "\0"), _as_printed(text)),
        _WIDTH,
        initial_indent=first,
        subsequent_indent=" " * len(first),
        break_on_hyphens=False,
    )
    return lines.replace("\0", " ")


def complain(message: str) -> None:
    """Each problem keeps to one line, so that it can be searched for."""
    if sys.stderr is not None:
        with suppress(OSError):
            print("condbias: " + "\n".join(map(printable, message.split("\n"))), file=sys.stderr, flush=True)


def facts(named: Iterable[tuple[str, str]]) -> str:
    return "\n".join(_wrapped(text, name.ljust(_INDENT)) for name, text in named)


def findings(analysis: Analysis, sections: Sequence[Section]) -> str:
    parts = []
    if analysis.name is not None:
        parts.append(f"{'=' * _WIDTH}\n{_wrapped(f'Sample {analysis.name}')}")
    if analysis.failure:
        return "\n\n".join([*parts, facts([("failed", analysis.failure)])])
    parts = ["\n".join([*parts, _wrapped(analysis.title)]), facts(analysis.facts)]
    if analysis.leaders and all(section.name != "influence" for section in sections):
        parts.append(analysis.leaders)
    return "\n\n".join(parts + [_section(section) for section in sections])


def _section(section: Section) -> str:
    lines = [_wrapped(section.title), _wrapped(section.text)]
    most = _FEWER_ROWS.get(section.name, _MOST_ROWS)
    columns = {}
    for column in section.display(most):
        texts = [_as_printed(text) for text in (column.heading, *column.cells)]
        width = max(map(len, texts)) if column.numeric else 0
        heading, *cells = (text.rjust(width) for text in texts)
        columns[heading] = np.array(cells, dtype=object)
    if columns:
        lines += ["", format_columns(columns, max_rows=None)]
    if len(section) > most:
        lines.append(f"The first {most} of {len(section):,} rows; --csv writes them all.")
    return "\n".join(lines)
