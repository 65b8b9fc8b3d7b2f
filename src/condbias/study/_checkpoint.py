"""An append-only log of each cell's running totals. docs/simulation.md gives the format."""

import contextlib
import json
import os
import sys
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from condbias.study._moments import Metrics, Moments

_MAGIC = b"condbias-study-checkpoint"
_VERSION = b"1"
_MAX_HEADER_BYTES = 4096
# Every line outlives a killed process. Syncing is for power cuts, and too slow to do for each block.
_SYNC_SECONDS = 5.0
_REMEDY = "It was left as it is. Choose another path, or delete the file to start again."

if sys.platform == "win32":
    import msvcrt

    def _set_lock(descriptor: int, held: bool) -> None:
        os.lseek(descriptor, 0, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK if held else msvcrt.LK_UNLCK, 1)
else:
    import fcntl

    def _set_lock(descriptor: int, held: bool) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if held else fcntl.LOCK_UN)


class Checkpoint:
    """A context that holds the file's lock. Call `load` to its end before the first `save`."""

    def __init__(self, path: str | os.PathLike[str], identity: dict[str, Any]) -> None:
        self._path = Path(path).expanduser()
        self._identity = identity
        header = b" ".join([_MAGIC, _VERSION, json.dumps(identity).encode()])
        # Checksums start from the header's, so that a line from another study never passes.
        self._header_checksum = zlib.crc32(header)
        self._header = header + b"\n"
        # What the next line must be preceded by: the rest of the header, or the end of a torn line.
        self._owed = b""
        self._synced = time.monotonic()

    def __enter__(self) -> Self:
        if self._path.exists() and not self._path.is_file():
            raise ValueError(f"The checkpoint {self._path} is not a regular file. Give a file's path.")
        with contextlib.ExitStack() as stack:
            self._file = stack.enter_context(open(self._path, "a+b", buffering=0))
            try:
                _set_lock(self._file.fileno(), True)
            except (BlockingIOError, PermissionError):
                raise RuntimeError(
                    f"The checkpoint {self._path} is in use by another run. "
                    "Wait for that run to end, or choose another path."
                ) from None
            # Closing alone would leave the lock with any process that was forked meanwhile.
            stack.callback(_set_lock, self._file.fileno(), False)
            self._release = stack.pop_all()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._release:
            if kind is None:
                self._write(b"", sync=True)

    def load(self) -> Iterator[tuple[int, int, Metrics]]:
        """Yield a cell's number, its count of finished blocks and their totals, oldest first."""
        with open(self._file.fileno(), "rb", closefd=False) as reader:
            reader.seek(0)
            line = reader.readline(_MAX_HEADER_BYTES)
            if self._header.startswith(line):
                self._owed = self._header[len(line) :]
            else:
                self._check_header(line)
            for line in reader:
                self._owed = b"" if line.endswith(b"\n") else b"\n"
                checksum, _, record = line.rstrip().partition(b" ")
                if checksum == self._checksum(record):
                    cell, blocks, totals = json.loads(record)
                    yield cell, blocks, {name: Moments(*fields) for name, fields in totals.items()}

    def save(self, cell: int, blocks: int, totals: Metrics) -> None:
        record = json.dumps([cell, blocks, totals]).encode()
        line = b"%s%s %s\n" % (self._owed, self._checksum(record), record)
        self._write(line, sync=time.monotonic() - self._synced >= _SYNC_SECONDS)
        self._owed = b""

    def _checksum(self, record: bytes) -> bytes:
        return b"%08x" % zlib.crc32(record, self._header_checksum)

    def _write(self, data: bytes, sync: bool) -> None:
        try:
            while data:
                data = data[self._file.write(data) :]
            if sync:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()
        except OSError as error:
            raise OSError(
                error.errno,
                f"Cannot write the checkpoint {self._path}: {error.strerror}. The blocks already saved "
                "are kept. Make room, or move the file, and run the study again to resume.",
            ) from error

    def _check_header(self, line: bytes) -> None:
        magic, _, rest = line.partition(b" ")
        version, _, text = rest.partition(b" ")
        if magic != _MAGIC or not version.isdigit():
            raise ValueError(f"{self._path} is not a study checkpoint. {_REMEDY}")
        if version != _VERSION:
            raise ValueError(
                f"The checkpoint {self._path} has format version {version.decode()}, and this condbias "
                f"reads version {_VERSION.decode()}. Upgrade condbias, or choose another path."
            )
        try:
            saved = json.loads(text)
            changed = [name for name, value in self._identity.items() if saved[name] != value]
        except (ValueError, KeyError, TypeError):
            raise ValueError(f"The first line of the checkpoint {self._path} is damaged. {_REMEDY}") from None
        if changed:
            numbers = {name: f" (was {saved[name]})" for name in changed if type(saved[name]) is int}
            details = (name + numbers.get(name, "") for name in changed)
            hint = " A trial includes the helpers, globals and other values that it uses."
            raise ValueError(
                f"The checkpoint {self._path} is from another study, with a different "
                f"{' and '.join(details)}.{hint if 'trial' in changed else ''} {_REMEDY}"
            )
