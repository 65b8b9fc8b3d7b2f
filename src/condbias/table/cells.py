"""The grammar of one cell. Numbers stay text here, because their decimal mark depends on the whole file."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .problems import option


class StoredNumber(str):
    """A workbook's numeric cell, whose point is certainly a decimal point."""

    __slots__ = ()

    def unmarked(self) -> str:
        """The same number with no decimal mark, such as 1234e-3, which reads alike under either mark."""
        mantissa, _, exponent = self.partition("e")
        whole, _, fraction = mantissa.partition(".")
        return f"{whole}{fraction}e{int(exponent or 0) - len(fraction)}" if fraction else self


class Parts(NamedTuple):
    """The numbers in a cell; an absent one is empty."""

    value: str = ""
    error: str = ""
    lower: str = ""
    upper: str = ""


_NUMBER = (
    r"[+-]?(?:\d++(?:[.,]\d++|)|[.,]\d++|\d++\.(?!\.)"
    r"|[1-9]\d{0,2}(?:(?:[ ']\d{3})+(?:[.,]\d+)?|(?:,\d{3})+(?:\.\d+)?|(?:\.\d{3})+(?:,\d+)?))"
    r"(?:[eE][+-]?\d+)?"
)
_PLUS_MINUS = r"(?:±|\+ ?/? ?-)"
_RESULT = re.compile(
    rf"(?:([<>])=? ?)?({_NUMBER})(?: ?{_PLUS_MINUS} ?({_NUMBER}))?(?: ?BP)?",
    re.ASCII,
)
_INTERVAL = re.compile(rf"({_NUMBER}) ?(?:\.\.|to) ?({_NUMBER})|>=? ?({_NUMBER}) ?<=? ?({_NUMBER})", re.ASCII)
_ERROR = re.compile(rf"(?:{_PLUS_MINUS} ?)?({_NUMBER})", re.ASCII)
_BARE_NUMBERS = re.compile(r"(?:-?[0-9]++(?:[.,][0-9]++|)(?:[eE][+-]?[0-9]++|)\n)*+")

# NFKC would also turn a footnote mark, as in 41000², into a digit.
_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "−–—‐‑≥⩾≧≤⩽≦’", "----->>><<<'", "\u200b\u200e\u200f\ufeff"
)
_NOTHING = frozenset(["", "-", "--", "na", "n/a", "nan", "null"])
_LONGEST_CELL = 200

_OMIT = f"or leave the row out with {option('omit')}"
_CAUSES = [
    (
        r"\+ ?\d.*- ?\d|- ?\d.*\+ ?\d",
        "has an asymmetric error; give one standard deviation, or a limit such as >41000",
    ),
    (
        r"^\d{1,4}([-/.])\d\d?\1\d{1,4}\b|\d:\d\d",
        "is a date or a time; format the cell as a number and type it again",
    ),
    (r"^#", "is a spreadsheet error; repair the formula or empty the cell"),
    (r"^(true|false)$", "is a logical value; write a number or empty the cell"),
    (r"^[+-]?(inf|infinity|∞)$", "is infinite; write a number, or for a result a limit such as >41000"),
    (r"\d ?%$", "is a percentage; write a plain number, with errors in the units of the values"),
    (r"^[\d.,]+ ?- ?[\d.,]+$", "may be a range; write two limits as 100..200"),
    (
        r"^(n\.? ?d\.?|bdl|<? ?(lod|loq|dl)|background|not detected)$",
        f"gives no limit; write it like <0.5 or >41000, {_OMIT}",
    ),
]


def rows_to_parse(cells: list[str]) -> Iterator[int]:
    """The rows that hold anything but a bare number. One match passes a whole run of those."""
    text = "\n".join(cells) + "\n"
    if text.count("\n") > len(cells):
        text = "".join(cell.replace("\n", " ") + "\n" for cell in cells)
    row = start = 0
    while (bare := _BARE_NUMBERS.match(text, start)) and (end := bare.end()) < len(text):
        row += text.count("\n", start, end)
        yield row
        row, start = row + 1, text.index("\n", end) + 1


def _tidy(cell: str) -> str:
    return " ".join((cell if cell.isascii() else cell.translate(_TO_ASCII)).split())


def parse_result(cell: str) -> Parts | None:
    """Split a value or a limit, with its error if any, into numbers. None if the cell is unreadable."""
    if len(cell) > _LONGEST_CELL:
        return None if cell.strip() else Parts()
    match = _RESULT.fullmatch(cell) or _RESULT.fullmatch(cell := _tidy(cell))
    if match:
        sign, number, error = match.groups("")
        if not sign:
            return Parts(number, error)
        return Parts("", error, number) if sign == ">" else Parts("", error, "", number)
    if match := _INTERVAL.fullmatch(cell):
        return Parts("", "", match[1] or match[3], match[2] or match[4])
    return Parts() if cell.lower() in _NOTHING else None


def parse_number(cell: str) -> str | None:
    """The one number in a cell of errors or limits: empty if there is none, None if it is unreadable."""
    cell = _tidy(cell)
    if cell.lower() in _NOTHING:
        return ""
    match = _ERROR.fullmatch(cell) if len(cell) <= _LONGEST_CELL else None
    return match[1] if match else None


def holds_number(cell: str) -> bool:
    return any(parse_result(cell) or ()) or bool(parse_number(cell))


def why_unreadable(cell: str) -> str:
    """The cause and the remedy, worded to follow the quoted cell."""
    cell = _tidy(cell[:_LONGEST_CELL]).lower()
    causes = (cause for pattern, cause in _CAUSES if re.search(pattern, cell))
    return next(causes, f"is not a number; correct it, {_OMIT}")
