"""Tables that print under a plain statement of what they show."""

from __future__ import annotations

from abc import abstractmethod
from textwrap import fill

from condbias._display.tabular import Tabular, html_paragraph
from condbias._display.text import printable, some_of
from condbias._types import Array

_MOST_NAMED = 12


class Judged(Tabular):
    """A table with a verdict."""

    __slots__ = ()

    @abstractmethod
    def verdict(self) -> str:
        """What the result shows, in a few plain sentences."""

    def __repr__(self) -> str:
        return f"{fill(self.verdict(), 80)}\n\n{super().__repr__()}"

    def _repr_html_(self) -> str:
        return html_paragraph(self.verdict()) + super()._repr_html_()


def listed(labels: Array) -> str:
    """The first few labels, and how many more there are."""
    return some_of((printable(str(label)) for label in labels), len(labels), _MOST_NAMED)
