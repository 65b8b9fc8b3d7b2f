"""The `condbias` command: from a table of results to a summary, JSON, CSV files or a report."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence

from condbias.cli.options import parse
from condbias.cli.refusal import Refusal
from condbias.cli.run import run
from condbias.cli.terminal import complain, spell_out_symbols

__all__ = ["main"]

_BAD_INPUT = 2
# A shell reports 128 plus the number of the signal: SIGINT and SIGPIPE.
_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    spell_out_symbols()
    try:
        if sys.stdout is None:
            raise Refusal("standard output is closed; redirect it to a file instead")
        try:
            return run(parse(arguments), arguments)
        finally:
            sys.stdout.flush()
    except Refusal as refusal:
        complain(str(refusal))
    except MemoryError:
        complain("there is not enough memory; analyse fewer rows at a time with --select")
    except KeyboardInterrupt:
        complain("interrupted")
        return _INTERRUPTED
    except OSError as error:
        # Python flushes standard output again as it exits, which would fail in the same way.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return _PIPE_CLOSED
        complain(f"cannot write the output: {error.strerror}")
    return _BAD_INPUT
