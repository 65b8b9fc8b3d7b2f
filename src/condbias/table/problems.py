"""What is wrong with a file, gathered into one message."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice

from condbias._display.text import printable

_SHOWN_PER_CAUSE = 20
_SHOWN_IN_ALL = 100
_GIVE_UP_AT = 10_000
_LONGEST_QUOTE = 40


class TableError(ValueError):
    """A file cannot be read as a table of results. The message gives each problem and its remedy."""


def quote(text: str) -> str:
    """Users' text, shortened and safe for a terminal."""
    ending = "..." if len(text) > _LONGEST_QUOTE else ""
    return f"'{printable(text[:_LONGEST_QUOTE])}{ending}'"


def listing(texts: Iterable[str], limit: int = 30) -> str:
    shown = [quote(text) for text in islice(texts, limit + 1)]
    return ", ".join(shown[:limit]) + (" and more" if len(shown) > limit else "")


def option(name: str, setting: str | None = None) -> str:
    """An option as the command line and Python spell it."""
    return f"--{name} ({name}=)" if setting is None else f'--{name} {setting} ({name}="{setting}")'


def check_quotation(fault: int) -> None:
    """`fault` is the line on which the text could not be split, or 0."""
    if fault:
        raise TableError(
            f'line {fault}: a quotation mark (") is not closed at the end of its cell; close or remove it'
        )


class Problems:
    """Collects problems, keeping the first few of each cause so that a frequent one hides no other."""

    def __init__(self) -> None:
        self._shown: list[tuple[int, str]] = []
        self._counts: dict[str, int] = defaultdict(int)

    def __bool__(self) -> bool:
        return bool(self._counts)

    def add(self, message: str) -> None:
        """Record a problem of the table as a whole."""
        self._counts[message] += 1
        self._shown.append((0, message))

    def add_line(self, line: int, cause: str, column: str = "", cell: str | None = None) -> None:
        self._counts[cause] += 1
        if self._counts[cause] <= _SHOWN_PER_CAUSE:
            place = f"line {line}, column {quote(column)}" if column else f"line {line}"
            subject = "" if cell is None else f"{quote(cell)} "
            self._shown.append((line, f"{place}: {subject}{cause}"))
        if self._counts[cause] == _GIVE_UP_AT:
            self.add("reading stopped early, because so many rows have the same problem")
            self.raise_any()

    def raise_any(self) -> None:
        if not self._counts:
            return
        total = sum(self._counts.values())
        messages = [message for _, message in sorted(self._shown)[:_SHOWN_IN_ALL]]
        if total == 1:
            raise TableError(messages[0])
        if total > len(messages):
            messages.append(f"and {total - len(messages):,} more")
        raise TableError("\n  ".join([f"the table has {total:,} problems:", *messages]))
