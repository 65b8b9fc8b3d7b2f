"""Users' text made safe to show on a terminal."""

from unicodedata import combining, east_asian_width


def printable(text: str) -> str:
    """Spell out control and invisible characters as escapes, so that text cannot act on a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def clipped(text: str, width: int) -> str:
    """Long labels often differ only at their ends, so the middle is what goes."""
    keep = (width - 3) // 2
    return text if len(text) <= width else f"{text[:keep]}...{text[-keep:]}"


def width_of(text: str) -> int:
    """The columns that printable text takes on a terminal."""
    if text.isascii():
        return len(text)
    return sum(2 if east_asian_width(char) in "WF" else not combining(char) for char in text)
