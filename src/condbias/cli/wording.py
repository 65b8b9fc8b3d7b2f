"""The library's messages, reworded for someone who has flags and a file rather than keywords and arrays."""

import re

import numpy as np
from numpy.typing import NDArray

# Labels and cells stand in quotation marks, and are never reworded.
_QUOTED = re.compile(r"""((?<![\w=])(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")(?!\w))""")
_REWORDINGS = [
    # Keywords become flags.
    (r"(--(\w+)(?: \w+)?) \(\2=[^)]*\)", r"\1"),
    (r'\b(dispersion|method)="(\w+)"', r"--\1 \2"),
    (r"[Aa] known `sigma`", "--sigma"),
    (r"a prior on (σ|it)\b", "--prior-sigma"),
    (r"a prior on the coefficients", "--prior"),
    (r"(?:a )?`(error|sigma|group|replicates|prior)`", r"--\1"),
    (r"^sigma is", "--sigma is"),
    (r"^(?:steps|k) is [\d,]+, but there", "There"),
    (r"^past (?=must|is)", "The value "),
    (r"a smaller k\b", "a smaller number"),
    (r"^(?:robust_estimate|frequentist_bias|conditional_bias) is", "It is"),
    # So do calls, where a flag does the same.
    (r"Convert it and the results to that scale, and call cb\.consensus\.", "Leave out --prior."),
    (r"read \.risk", "--json computes it"),
    (
        r"(?:or )?(?:delete [\w ]+ with influence\(by=\.\.\.\), or|delete) [\w ]+ with without\(\.\.\.\)",
        "or leave rows out with --omit or --select",
    ),
    (r"Instead, or ", "Instead, "),
    (r"influence\(\)", "--influence"),
    (r"frequentist_bias\(\)", "leave out --bias-mean"),
    (r"most_influential\(k\)", "--worst"),
    # What only a program could use.
    (r" The status is \w+\.", ""),
    (r"^On the \w+ scale: (.*) from \S+ past \S+\. ", r"\1 that far. "),
    (
        r"\b(exact|all|influential|more|fewer|of|only [\d,]+|These [\d,]+) unit(s?)\b(?! of F14C)",
        r"\1 result\2",
    ),
]


def with_flags(message: str) -> str:
    parts = _QUOTED.split(message)
    for pattern, replacement in _REWORDINGS:
        parts[::2] = [re.sub(pattern, replacement, part) for part in parts[::2]]
    return "".join(parts)


def with_lines(message: str, lines: NDArray[np.int64]) -> str:
    """Name each row by its line in the file."""
    return re.sub(r"(?:^Row|(?<=ones \(from )row) (\d+)", lambda row: f"line {lines[int(row[1])]}", message)
