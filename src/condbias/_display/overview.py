"""A fit's summary in its parts, and their layout as text."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass

from condbias._display.text import width_of

# While text is laid out, this invisible character stands for the second column of a wide one.
_FILLER = "\N{COMBINING GRAPHEME JOINER}"


@dataclass(frozen=True, repr=False)
class Overview:
    """What `print(fit)` shows, in parts that a program can lay out in its own way."""

    title: str
    facts: tuple[tuple[str, str], ...] = ()
    """Pairs of a name and a line of text. The estimate comes first."""
    notes: tuple[str, ...] = ()
    """Sentences on what was assumed, or could not be computed."""
    table: str = ""
    """The most influential units under a caption or, for a batch, some replicates, as aligned text."""
    advice: str = ""
    """The methods to call next."""

    def __repr__(self) -> str:
        rows = [*self.facts, *(("note", note) for note in self.notes)]
        named = "\n".join(_filled(text, f"{name:<17}") for name, text in rows)
        return "\n\n".join(filter(None, [_filled(self.title), named, self.table, self.advice]))


def _filled(text: str, name: str = "") -> str:
    if not text.isascii():
        text = "".join(char + _FILLER * (width_of(char) > 1) for char in text)
    # A figure stays on one line with its error.
    lines = textwrap.fill(
        text.replace(" ± ", "\0±\0"), 80, initial_indent=name, subsequent_indent=" " * len(name)
    )
    return lines.replace("\0", " ").replace(_FILLER, "")
