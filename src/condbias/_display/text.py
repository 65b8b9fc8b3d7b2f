"""Users' text made safe to show on a terminal."""

from collections.abc import Iterable
from itertools import islice
from unicodedata import combining, east_asian_width

import numpy as np

_CELL_WIDTH = 30


def printable(text: str) -> str:
    """Spell out control and invisible characters as escapes, so that text cannot act on a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def clipped(text: str, width: int) -> str:
    """Long labels often differ only at their ends, so the middle is what goes."""
    keep = (width - 3) // 2
    return text if len(text) <= width else f"{text[:keep]}...{text[-keep:]}"


def in_cell(text: str) -> str:
    """Clipped to the widest cell of a table. A wide character takes two columns."""
    return clipped(text, _CELL_WIDTH // 2 if width_of(text) > len(text) else _CELL_WIDTH)


def some_of(names: Iterable[str], count: int, most: int) -> str:
    """The first `most` of `count` names, and how many more there are."""
    first = ", ".join(islice(names, most))
    return first if count <= most else f"{first} and {count - most:,} more"


def counted(count: float, noun: str) -> str:
    return f"{count:,.12g} {noun}{'' if count == 1 else 's'}"


def width_of(text: str) -> int:
    """The columns that printable text takes on a terminal."""
    if text.isascii():
        return len(text)
    return sum(2 if east_asian_width(char) in "WF" else not combining(char) for char in text)


def quote(label: object) -> str:
    """A user's label as it appears in a message."""
    return clipped(printable(repr(label.item() if isinstance(label, np.generic) else label)), 60)
