"""From the numbers' text to floats: which mark is the decimal one, and which separates thousands.

A column is handled as one string with a number on each line, so that the work is done in bulk.
"""

import re

import numpy as np
from numpy.typing import NDArray

MARKS = {"point": ".", "comma": ","}
_OTHER = {".": ",", ",": "."}


def _ambiguous(mark: str) -> str:
    return rf"[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$"


# Numbers such as 1.234, where the mark could be either.
_AMBIGUOUS = {mark: re.compile(f"^{_ambiguous(mark)}", re.MULTILINE) for mark in _OTHER}
# Numbers that can only be read with this decimal mark: it comes last and once, or the other one repeats.
_PROVES = {
    mark: re.compile(
        rf"^(?!{_ambiguous(mark)})(?:[^{mark}\n]*+[{mark}][^.,\n]*+|[^.,\n]*+(?:[{other}]\d{{3}}){{2,}}[^.,\n]*+)$",
        re.MULTILINE,
    )
    for mark, other in _OTHER.items()
}
_REPEATED = {mark: re.compile(rf"[{mark}]\d{{3}}[{mark}]") for mark in _OTHER}
_WHOLE = re.compile(r"^[+-]?\d{2,}$", re.MULTILINE)


def other_mark(mark: str) -> str:
    return _OTHER[mark]


def _rows_matching(patterns: list[re.Pattern[str]], column: str) -> NDArray[np.bool_]:
    found = np.zeros(column.count("\n") + 1, dtype=bool)
    for pattern in patterns:
        row = position = 0
        for match in pattern.finditer(column):
            row += column.count("\n", position, match.start())
            position = match.start()
            found[row] = True
    return found


def ambiguous(column: str, marks: str) -> NDArray[np.bool_]:
    """Rows in which one of `marks` could be a decimal mark or a thousands separator."""
    return _rows_matching([_AMBIGUOUS[mark] for mark in marks if mark in column], column)


def _proves(numbers: str, mark: str) -> bool:
    # The first test spares the usual file, which has one kind of mark, the slower search.
    possible = mark in numbers or _REPEATED[_OTHER[mark]].search(numbers)
    return bool(possible and _PROVES[mark].search(numbers))


def contradicts(column: str, mark: str) -> NDArray[np.bool_]:
    """Rows that cannot be read with this decimal mark."""
    other = _OTHER[mark]
    return _rows_matching([_PROVES[other]] if _proves(column, other) else [], column)


def decimal_mark(numbers: str, delimiter: str | None, ages: bool) -> str | None:
    """The decimal mark that the file's numbers show, or None if they leave it open."""
    present = [mark for mark in _OTHER if mark in numbers]
    if not present:
        return "."
    proven = [mark for mark in _OTHER if _proves(numbers, mark)]
    if proven:
        # With both, the commoner one wins and the others are reported.
        return (
            proven[0]
            if len(proven) == 1
            else max(proven, key=lambda mark: len(_PROVES[mark].findall(numbers)))
        )
    if delimiter == ";":
        return None
    # Numbers written to three decimals are rarely whole, so many whole ones beside them point to thousands.
    whole = ages or 3 * len(_WHOLE.findall(numbers)) >= sum(map(numbers.count, present))
    if present == ["."]:
        return None if whole and delimiter != "," else "."
    return "." if whole and (present == [","] or delimiter == ",") else None


def to_floats(column: str, mark: str) -> NDArray[np.float64]:
    """Empty lines give NaN. Numbers that prove the other mark give nonsense, so callers report them."""
    for separator in f" '{_OTHER[mark]}":
        column = column.replace(separator, "")
    if _REPEATED[mark].search(column):
        column = re.sub(rf"(?m)^.*{_REPEATED[mark].pattern}.*", "", column)
    # Twice, since the empty lines of a run share their line breaks.
    column = f"\n{column}\n".replace("\n\n", "\nnan\n").replace("\n\n", "\nnan\n")
    return np.fromstring(column.replace(",", "."), sep="\n")
