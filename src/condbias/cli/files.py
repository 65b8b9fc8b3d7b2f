"""Writes output files whole or not at all, and never over the input or each other."""

from __future__ import annotations

import hashlib
import os
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from condbias.cli.refusal import Refusal
from condbias.cli.source import Source


@contextmanager
def _blaming(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refusal(f"cannot write {path!r}: {error.strerror or error}") from None


def check(paths: Sequence[str], source: Source) -> None:
    """Refuse outputs that would destroy something, or that plainly cannot be written."""
    taken: dict[object, str] = {}
    with suppress(OSError):  # Standard output may be no real file.
        printed = os.fstat(sys.stdout.fileno())
        if stat.S_ISREG(printed.st_mode):
            taken[printed.st_dev, printed.st_ino] = "standard output"
    if (source.stat.st_dev, source.stat.st_ino) in taken:
        raise Refusal("standard output is the input file; redirect it to another")
    for path in paths:
        with _blaming(path):
            identity = _identity(path, source)
        if identity in taken:
            raise Refusal(f"{path!r} and {taken[identity]} are the same file; give each output its own")
        taken[identity] = repr(path)


def _identity(path: str, source: Source) -> object:
    try:
        found = os.stat(path)
    except FileNotFoundError:
        target = Path(os.path.realpath(path))
        if not (os.path.basename(path) and target.parent.is_dir()):
            raise OSError("there is no such folder") from None
        # Many file systems ignore case.
        return str(target).casefold()
    if not stat.S_ISREG(found.st_mode):
        raise OSError("it is not an ordinary file; give a file's name")
    if os.path.samestat(found, source.stat) or (
        found.st_size == source.size and _sha256(path) == source.sha256
    ):
        raise Refusal(f"{path!r} holds the input, which would be overwritten; give the output another name")
    if not os.access(path, os.W_OK):
        raise OSError("it is read-only")
    return found.st_dev, found.st_ino


def _sha256(path: str) -> str:
    """Only its contents can tell the file that was piped in."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write(contents: Sequence[tuple[str, Iterable[str]]]) -> None:
    """No file is replaced until all of them are complete on disk."""
    with ExitStack() as cleanup:
        drafts = []
        for path, pieces in contents:
            target = Path(os.path.realpath(path))
            draft = target.with_name(f".condbias-{os.urandom(8).hex()}.tmp")
            with _blaming(path), draft.open("x", encoding="utf-8", newline="") as file:
                cleanup.callback(draft.unlink, missing_ok=True)
                if target.exists():
                    shutil.copymode(target, draft)
                file.writelines(pieces)
                file.flush()
                os.fsync(file.fileno())
            drafts.append((path, draft, target))
        for path, draft, target in drafts:
            with _blaming(path):
                draft.replace(target)
