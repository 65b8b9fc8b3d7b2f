"""Which mark of a file's numerals is the decimal one, and which separates thousands."""

import re
from collections.abc import Sequence

import numpy as np

from condbias._kernels.numerals import AMBIGUOUS, PROVES, WHOLE, Numerals
from condbias._types import Flags, Floats

MARKS = {"point": ".", "comma": ","}
OTHER = {".": ",", ",": "."}
_FAR_OFF = 200


def decimal_mark(columns: Sequence[Numerals], delimiter: str | None, ages: bool) -> str | None:
    """The decimal mark that the file's numerals show, or None if they leave it open."""

    def count(form: int) -> int:
        return sum([numerals.count(form) for numerals in columns])

    points, commas = count(PROVES["."]), count(PROVES[","])
    if points or commas:
        # With both, the commoner one wins and the others are reported.
        return "." if points >= commas else ","
    points, commas = count(AMBIGUOUS["."]), count(AMBIGUOUS[","])
    if not (points or commas):
        return "."
    if delimiter == ";":
        return None
    # Numbers written to three decimals are rarely whole, so many whole ones beside them point to thousands.
    whole = ages or 3 * count(WHOLE) >= points + commas
    if not commas:
        return None if whole and delimiter != "," else "."
    return "." if whole and (not points or delimiter == ",") else None


def read_with(numerals: Numerals, mark: str) -> Floats:
    """The numbers under a decimal mark. Those that prove the other mark keep it, so callers report them."""
    grouped = AMBIGUOUS[OTHER[mark]]
    if not numerals.count(grouped):
        return numerals.values
    values = numerals.values.copy()
    rows = numerals.forms == grouped
    values[rows] = np.rint(1000 * values[rows])
    return values


def roughly(numeral: str, mark: str) -> float:
    """A size for judging what a column holds, before the mark is known. NaN if the mark cannot be right."""
    if not numeral or numeral.count(mark) > 1:
        return np.nan
    return float(re.sub(f"[ '{OTHER[mark]}]", "", numeral).replace(",", "."))


def out_of_line(numerals: Numerals, numbers: Floats, mark: str, delimiter: str | None) -> Flags | None:
    """Ambiguous numerals that the file's mark puts a thousandfold off their column: likely slips."""
    may_be_small = numerals.count(AMBIGUOUS[mark]) and (mark, delimiter) != (".", ",")
    if not (may_be_small or numerals.count(AMBIGUOUS[OTHER[mark]])):
        return None
    sizes, grouped = np.abs(numbers), numerals.forms == AMBIGUOUS[OTHER[mark]]
    others = sizes[~grouped & ~np.isnan(sizes)]
    doubtful: Flags = grouped & (sizes / _FAR_OFF > others.max(initial=0)) & (others.size > 0)
    whole = others[others == np.floor(others)]
    if may_be_small and 2 * whole.size > others.size:
        middle = np.partition(whole, whole.size // 2)[whole.size // 2]
        doubtful |= (numerals.forms == AMBIGUOUS[mark]) & (sizes < middle / _FAR_OFF)
    return doubtful
