"""From a file to numbered rows of text."""

import csv
import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import BinaryIO

from .limits import HEAD_ROWS, MAX_BYTES, MAX_CELLS, MAX_LINE_LENGTH, MAX_ROWS
from .problems import TableError, option, quote

Source = str | os.PathLike[str] | BinaryIO
Row = tuple[int, list[str]]
# Some rows, with the line of each.
Block = tuple[Sequence[int], Sequence[list[str]]]

# Few enough to stay in the cache, and to be freed before the garbage collector looks at them.
BLOCK_ROWS = 256

# In order of preference: almost any bytes are valid Windows-1252, so it comes last.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_DELIMITERS = "\t;|,"
_OTHER_FORMATS = re.compile(r"\s*(%PDF|\{\\rtf|<\?xml|<!doctype|<html|<table|\[?\s*\{\s*\")", re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a]")
# Padding of fixed-width exports, and what pasting or joining files leaves behind.
_INVISIBLE = "\x00\x1a\u200b\ufeff"
NOT_A_TABLE = "the file is not a table; save it as CSV, TSV, xlsx, xls or ods"


def read_bytes(source: Source) -> bytes:
    if source == "-":
        source = sys.stdin.buffer
    if isinstance(source, str | os.PathLike):
        try:
            with open(source, "rb") as file:
                return read_bytes(file)
        except OSError as error:
            raise TableError(f"cannot read {os.fspath(source)!r}: {error.strerror}") from error
    if isinstance(source, io.TextIOBase) or not hasattr(source, "read"):
        raise TypeError("read_table takes a path, '-' or a file opened in binary mode, such as io.BytesIO")
    data = bytearray()
    while chunk := source.read(2**20):
        data += chunk
        if len(data) > MAX_BYTES:
            raise TableError(f"the file is past the limit of {MAX_BYTES // 2**20} MB; split it")
    return bytes(data)


def _decode(data: bytes, encoding: str | None) -> str:
    from charset_normalizer import from_bytes

    try:
        if encoding is not None:
            return data.decode(encoding)
        # Tables are full of symbols, which the default threshold takes for a wrong decoding.
        matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
        return str(min(matches, key=lambda match: _ENCODINGS.index(match.encoding)))
    except (ValueError, LookupError) as error:
        tried = quote(encoding) if encoding else "UTF-8, UTF-16 or Windows-1252"
        raise TableError(
            f"the file is not a table in {tried} text; save it as CSV in UTF-8 or as xlsx, "
            f"or name its encoding with {option('encoding')}"
        ) from error


def text_lines(data: bytes, encoding: str | None) -> list[str]:
    text = _decode(data, encoding)
    start = text[:4096]
    if _OTHER_FORMATS.match(start):
        raise TableError(NOT_A_TABLE)
    if len(_CONTROL.findall(start)) > 2 + len(start) // 20:
        raise TableError(f"{NOT_A_TABLE}, or name its encoding with {option('encoding')}")
    if max(text.count("\n"), text.count("\r")) > MAX_ROWS + HEAD_ROWS:
        raise TableError(f"the file is past the limit of {MAX_ROWS:,} rows; split it")
    if len(text) > MAX_CELLS and max(map(text.count, _DELIMITERS)) > MAX_CELLS:
        raise TableError(f"the file is past the limit of {MAX_CELLS:,} cells; delete unused columns")
    for character in _INVISIBLE:
        text = text.replace(character, "")
    # str.splitlines would also split at form feeds and the like, and io.StringIO takes 4 bytes a character.
    lines = list(io.TextIOWrapper(io.BytesIO(text.encode(errors="replace")), "utf-8"))
    if lines and len(longest := max(lines, key=len)) > MAX_LINE_LENGTH:
        raise TableError(
            f"line {lines.index(longest) + 1} is past the limit of {MAX_LINE_LENGTH:,} characters: "
            f"{NOT_A_TABLE}"
        )
    return lines


def choose_delimiter(lines: list[str], merit: Callable[[list[list[str]]], tuple[int, ...]]) -> str:
    """The delimiter under which the first rows make the best table."""

    def merit_of(delimiter: str) -> tuple[int, ...]:
        try:
            return merit(list(csv.reader(lines[:HEAD_ROWS], delimiter=delimiter, skipinitialspace=True)))
        except csv.Error:
            return ()

    return max(_DELIMITERS, key=merit_of)


def text_blocks(lines: list[str], delimiter: str) -> Iterator[Block]:
    """The rows, each with the number of its first line."""
    split = partial(csv.reader, delimiter=delimiter, skipinitialspace=True, strict=True)
    start = 0
    while start < len(lines):
        stop, rows = min(start + BLOCK_ROWS, len(lines)), []
        with suppress(csv.Error):
            rows = list(split(lines[start:stop]))
        if len(rows) == stop - start:
            yield range(start + 1, stop + 1), rows
            start = stop
        # A cell holds a line break, or a quotation mark is out of place.
        while start < stop:
            reader = split(map(lines.__getitem__, range(start, len(lines))))
            try:
                cells = next(reader)
                ends = lines[start], lines[start + reader.line_num - 1]
                # Two ditto marks would otherwise join two whole rows into one.
                if reader.line_num > 1 and all(0 < end.count(delimiter) == len(cells) - 1 for end in ends):
                    raise csv.Error
            except csv.Error as error:
                raise TableError(
                    f'line {start + 1}: a quotation mark (") is not closed at the end of its cell; '
                    "close or remove it"
                ) from error
            yield [start + 1], [cells]
            start += reader.line_num


def in_blocks(rows: Iterable[Row]) -> Iterator[Block]:
    rows = iter(rows)
    while block := list(islice(rows, BLOCK_ROWS)):
        yield [line for line, _ in block], [cells for _, cells in block]


def first_rows(blocks: Iterator[Block]) -> list[Row]:
    """Take blocks until there are enough rows to find the header in, leaving out blank ones."""
    rows: list[Row] = []
    while len(rows) < HEAD_ROWS and (block := next(blocks, None)):
        rows += (row for row in zip(*block, strict=True) if "".join(row[1]).strip())
    return rows
