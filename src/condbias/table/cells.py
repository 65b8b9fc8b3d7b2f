"""The grammar of one cell. Numbers stay text here, because their decimal mark depends on the whole file."""

import re
from functools import lru_cache
from typing import NamedTuple

from condbias._kernels.numerals import LONGEST_CELL, is_plain
from condbias.table.problems import option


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

# NFKC would also turn a footnote mark, as in 41000², into a digit.
_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "−–—‐‑≥⩾≧≤⩽≦’", "----->>><<<'", "\u200b\u200e\u200f\ufeff"
)
_NOTHING = frozenset(["", "-", "--", "na", "n/a", "nan", "null"])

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


def _tidy(cell: str) -> str:
    return " ".join((cell if cell.isascii() else cell.translate(_TO_ASCII)).split())


# Such cells as NA fill many rows.
@lru_cache(256)
def parse_result(cell: str) -> Parts | None:
    """Split a value or a limit, with its error if any, into numbers. None if the cell is unreadable."""
    if len(cell) > LONGEST_CELL:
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


@lru_cache(256)
def parse_number(cell: str) -> Parts | None:
    """The one number in a cell of errors or limits, as its value. None if the cell is unreadable."""
    cell = _tidy(cell)
    if cell.lower() in _NOTHING:
        return Parts()
    match = _ERROR.fullmatch(cell) if len(cell) <= LONGEST_CELL else None
    return Parts(match[1]) if match else None


def holds_number(cell: str) -> bool:
    return is_plain(cell) or any(parse_result(cell) or ()) or any(parse_number(cell) or ())


def why_unreadable(cell: str) -> str:
    """The cause and the remedy, worded to follow the quoted cell."""
    cell = _tidy(cell[:LONGEST_CELL]).lower()
    causes = (cause for pattern, cause in _CAUSES if re.search(pattern, cell))
    return next(causes, f"is not a number; correct it, {_OMIT}")
