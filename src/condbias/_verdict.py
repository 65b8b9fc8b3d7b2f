"""Tables that print under a plain statement of what they show."""

from __future__ import annotations

from abc import abstractmethod
from textwrap import fill

from condbias._tabular import Tabular
from condbias._text import printable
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
        from html import escape

        return f"<p>{escape(self.verdict())}</p>{super()._repr_html_()}"


def listed(labels: Array) -> str:
    """The first few labels, and how many more there are."""
    names = ", ".join(printable(str(label)) for label in labels[:_MOST_NAMED].tolist())
    return names if len(labels) <= _MOST_NAMED else f"{names} and {len(labels) - _MOST_NAMED:,} more"
