"""The library's messages, reworded for someone who has flags and a file rather than keywords and arrays."""

import re

import numpy as np
from numpy.typing import NDArray

_FLAGS = "error|sigma|group|replicates|prior"
_REWORDINGS = [
    (r"(--(\w+)(?: \w+)?) \(\2=[^)]*\)", r"\1"),
    (r'\b(dispersion|method)="(\w+)"', r"--\1 \2"),
    (r"a known `sigma`", "--sigma"),
    (rf"(?:a )?`({_FLAGS})`", r"--\1"),
    (r"Convert it and the results to that scale, and call cb\.consensus\.", "Leave out --prior."),
    (r"slow for so many bounds; read \.risk", "slow for so many bounds; --json computes it"),
    (r", or delete many units at once with without\(\.\.\.\)", ""),
    (r"most_influential\(k\)", "--worst"),
]


class Refusal(Exception):
    """The command cannot do what was asked. The message gives the cause and the remedy."""


def with_flags(message: str) -> str:
    for pattern, replacement in _REWORDINGS:
        message = re.sub(pattern, replacement, message)
    return message


def with_lines(message: str, lines: NDArray[np.int64]) -> str:
    """Name each row by its line in the file."""
    return re.sub(r"(?:^Row|(?<=ones \(from )row) (\d+)", lambda row: f"line {lines[int(row[1])]}", message)
