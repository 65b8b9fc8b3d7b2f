"""From a file to text that can be split into cells."""

import io
import os
import re
import sys
from typing import BinaryIO

from charset_normalizer import from_bytes

from condbias._kernels.delimited import Delimited
from condbias.table.limits import HEAD_ROWS, MAX_BYTES, MAX_CELLS, MAX_LINE_LENGTH, MAX_ROWS
from condbias.table.problems import TableError, option, quote

Source = str | os.PathLike[str] | BinaryIO

# In order of preference.
DELIMITERS = "\t;|,"
# Likewise: almost any bytes are valid Windows-1252, so it comes last.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_CHUNK = 2**16
_OTHER_FORMATS = re.compile(r"\s*(%PDF|\{\\rtf|<\?xml|<!doctype|<html|<table|\[?\s*\{\s*\")", re.IGNORECASE)
_CONTROL = bytes([*range(0x09), *range(0x0E, 0x1B)])
# Padding of fixed-width exports, and what pasting or joining files leaves behind.
_INVISIBLE = "\x00\x1a\u200b\ufeff"
NOT_A_TABLE = "the file is not a table; save it as CSV, TSV, xlsx, xls or ods"


def read_bytes(source: Source) -> bytes:
    if source == "-":
        source = sys.stdin.buffer
    if isinstance(source, str | os.PathLike):
        try:
            with open(source, "rb", buffering=0) as file:
                return _read_all(file, os.fstat(file.fileno()).st_size)
        except OSError as error:
            raise TableError(f"cannot read {os.fspath(source)!r}: {error.strerror}") from error
    if isinstance(source, io.TextIOBase) or not hasattr(source, "read"):
        raise TypeError("read_table takes a path, '-' or a file opened in binary mode, such as io.BytesIO")
    return _read_all(source, 0)


def _read_all(file: BinaryIO, expected: int) -> bytes:
    chunks, size = [], 0
    while chunk := file.read(max(min(expected, MAX_BYTES) - size, _CHUNK)):
        chunks.append(chunk)
        size += len(chunk)
        if size > MAX_BYTES:
            raise TableError(f"the file is past the limit of {MAX_BYTES // 2**20} MB; split it")
    return b"".join(chunks)


def _decode(data: bytes, encoding: str | None) -> str:
    try:
        if encoding is not None:
            return data.decode(encoding)
        # Tables are full of symbols, which the library would take for a wrong decoding. So it judges
        # only a token sample, with no threshold, and each encoding stands if all the bytes are valid in it.
        matches = from_bytes(
            data, steps=1, chunk_size=4, threshold=100, cp_isolation=_ENCODINGS, preemptive_behaviour=False
        )
        return str(min(matches, key=lambda match: _ENCODINGS.index(match.encoding)))
    except (ValueError, LookupError) as error:
        tried = quote(encoding) if encoding else "UTF-8, UTF-16 or Windows-1252"
        raise TableError(
            f"the file is not a table in {tried} text; save it as CSV in UTF-8 or as xlsx, "
            f"or name its encoding with {option('encoding')}"
        ) from error


def delimited_text(data: bytes, encoding: str | None) -> Delimited:
    text = _decode(data, encoding)
    _check_start(text[:4096])
    for character in _INVISIBLE:
        if character in text:  # Many times quicker than replacing nothing.
            text = text.replace(character, "")
    delimited = Delimited(text.encode(errors="replace"))
    if delimited.line_breaks > MAX_ROWS + HEAD_ROWS:
        raise TableError(f"the file is past the limit of {MAX_ROWS:,} rows; split it")
    if len(text) > MAX_CELLS and max(map(delimited.count, DELIMITERS)) > MAX_CELLS:
        raise TableError(f"the file is past the limit of {MAX_CELLS:,} cells; delete unused columns")
    _check_line_lengths(text)
    return delimited


def _check_start(start: str) -> None:
    if _OTHER_FORMATS.match(start):
        raise TableError(NOT_A_TABLE)
    encoded = start.encode(errors="replace")
    if len(encoded) - len(encoded.translate(None, _CONTROL)) > 2 + len(start) // 20:
        raise TableError(f"{NOT_A_TABLE}, or name its encoding with {option('encoding')}")


def _check_line_lengths(text: str) -> None:
    start = 0
    while len(text) - start > MAX_LINE_LENGTH:
        last_break = max(text.rfind(ending, start, start + MAX_LINE_LENGTH) for ending in "\n\r")
        if last_break < 0:
            line = Delimited(text[:start].encode(errors="replace")).line_breaks + 1
            raise TableError(
                f"line {line} is past the limit of {MAX_LINE_LENGTH:,} characters: {NOT_A_TABLE}"
            )
        start = last_break + 1
