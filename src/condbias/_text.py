"""Users' text made safe to show on a terminal."""


def printable(text: str) -> str:
    """Spell out control and invisible characters as escapes, so that text cannot act on a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
