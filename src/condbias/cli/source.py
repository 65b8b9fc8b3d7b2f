"""Reads the input once, keeping what identifies it."""

from __future__ import annotations

import hashlib
import os
import sys
from contextlib import nullcontext
from typing import BinaryIO, NamedTuple, cast

import condbias as cb
from condbias.cli.options import Options
from condbias.cli.refusal import Refusal
from condbias.cli.wording import with_flags

_KEYWORDS = ("value", "error", "lower", "upper", "group", "lab", "each", "label")
_KEYWORDS_OF_READING = ("sheet", "coverage", "decimal", "encoding", "omit")
_LINES_NAMED = 8


class Source(NamedTuple):
    name: str
    table: cb.Table
    stat: os.stat_result
    size: int
    sha256: str

    def facts(self) -> list[tuple[str, str]]:
        """How the file was read."""
        table = self.table
        facts = [("file", self.name + ("" if table.sheet is None else f", sheet {table.sheet!r}"))]
        columns = ", ".join(f"{role} {header!r}" for role, header in table.headers.items())
        facts.append(("columns", columns + "; no errors, so results count equally" * (table.error is None)))
        if table.skipped:
            lines = ", ".join(map(str, table.skipped_lines[:_LINES_NAMED]))
            lines += ", ..." * (table.skipped > _LINES_NAMED)
            where = f"line{'s' * (table.skipped > 1)} {lines}"
            facts.append(("skipped", f"{_rows(table.skipped)} with no result ({where})"))
        if table.omitted:
            facts.append(("omitted", f"{_rows(table.omitted)}, by --select or --omit"))
        if table.unused_lab:
            cause = "it has empty cells, or names that differ only in how they are typed"
            remedy = f"--lab {table.unused_lab!r} lists them"
            facts.append(("laboratories", f"column {table.unused_lab!r} is not used: {cause}; {remedy}"))
        return facts


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count > 1)}"


class _Hashing:
    """A file that hashes what is read from it, since a pipe cannot be read twice."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.hash, self.size = file, hashlib.sha256(), 0

    def read(self, size: int) -> bytes:
        data = self._file.read(size)
        self.hash.update(data)
        self.size += len(data)
        return data


def read(options: Options) -> Source:
    piped = options.file == "-"
    name = "standard input" if piped else options.file
    if piped and sys.stdin is None:
        raise Refusal("standard input is closed; name a file instead")
    keywords = {key: getattr(options, key) for key in _KEYWORDS + _KEYWORDS_OF_READING}
    select: dict[str, list[str]] = {}
    for column, value in options.select or ():
        select.setdefault(column, []).append(value)
    try:
        with nullcontext(sys.stdin.buffer) if piped else open(name, "rb") as file:
            hashing = _Hashing(file)
            table = cb.read_table(cast(BinaryIO, hashing), select=select, **keywords)
            return Source(name, table, os.fstat(file.fileno()), hashing.size, hashing.hash.hexdigest())
    except OSError as error:
        raise Refusal(f"cannot read {name!r}: {error.strerror}") from None
    except cb.TableError as error:
        raise Refusal(with_flags(str(error))) from None
