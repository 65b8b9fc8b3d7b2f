"""Turn the numeric columns into values, errors and limits, and check each row."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from . import names, numerals
from .body import Body
from .cells import Parts, StoredNumber, parse_number, parse_result, rows_to_parse, why_unreadable
from .columns import LIMIT_SIGNS, NO_COLUMN
from .problems import Problems, option

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

_DECIMAL = f"{option('decimal', 'point')} or {option('decimal', 'comma')}"
_AMBIGUOUS = (
    f"could have a decimal mark or a thousands separator; name the file's decimal mark with {_DECIMAL}"
)
_FAR_OFF = 200
_YES = LIMIT_SIGNS | {"true", "yes", "y", "t", "1"}


@dataclass(frozen=True)
class _Field:
    """One of the numbers that a column can hold, as text with a line for each row."""

    role: str
    column: int
    text: str


class Measurements:
    """The numbers of every row. NaN marks an absent one; `faulty` marks rows already reported."""

    def __init__(
        self,
        body: Body,
        chosen: Mapping[str, int],
        delimiter: str | None,
        mark: str | None,
        problems: Problems,
    ) -> None:
        self._body, self._chosen, self._problems = body, chosen, problems
        self._delimiter = delimiter
        size = len(body.lines)
        self.faulty: Mask = np.zeros(size, dtype=bool)
        fields = self._split_results(chosen["value"]) if "value" in chosen else []
        self.inline_errors = any(field.role == "error" for field in fields)
        fields += [
            self._split_numbers(role) for role in ("error", "lower", "upper", "coverage") if role in chosen
        ]
        given = mark is not None
        if not given:
            ages = "value" in chosen and names.is_age(body.head.descriptions[chosen["value"]])
            mark = numerals.decimal_mark("\n".join(field.text for field in fields), delimiter, ages)
        self.numbers = {role: np.full(size, np.nan) for role in (*Parts._fields, "coverage")}
        for field in fields:
            new, old = self._convert(field, mark, given), self.numbers[field.role]
            self._report(
                field.column, (new < old) | (new > old), "disagrees with the value's cell; keep one of them"
            )
            np.copyto(old, new, where=~np.isnan(new))
        self.exact: Mask = ~np.isnan(self.numbers["value"])
        self.bounded: Mask = ~(np.isnan(self.numbers["lower"]) & np.isnan(self.numbers["upper"]))

    def _report(self, column: int, rows: Mask, cause: str) -> None:
        self._body.report(self._problems, column, np.flatnonzero(rows & ~self.faulty).tolist(), cause)
        self.faulty |= rows

    def _cells(self, column: int) -> tuple[list[str], list[int]]:
        """A copy of the cells, and the rows that hold anything but a bare number."""
        cells = list(self._body.cells[column])
        if self._delimiter is None:  # A workbook.
            cells = [cell.unmarked() if isinstance(cell, StoredNumber) else cell for cell in cells]
        return cells, list(rows_to_parse(cells))

    def _unreadable(self, column: int, row: int) -> None:
        self._body.report(self._problems, column, [row], why_unreadable(self._body.cells[column][row]))
        self.faulty[row] = True

    def _split_results(self, column: int) -> list[_Field]:
        value, others = self._cells(column)
        error, lower, upper = ([""] * len(value) for _ in range(3))
        for row in others:
            parts = parse_result(value[row])
            if parts is None:
                self._unreadable(column, row)
            value[row], error[row], lower[row], upper[row] = parts or Parts()
        split = zip(Parts._fields, (value, error, lower, upper), strict=True)
        return [_Field(role, column, "\n".join(texts)) for role, texts in split if any(texts)]

    def _split_numbers(self, role: str) -> _Field:
        column = self._chosen[role]
        cells, others = self._cells(column)
        for row in others:
            number = parse_number(cells[row])
            if number is None:
                self._unreadable(column, row)
            cells[row] = number or ""
        return _Field(role, column, "\n".join(cells))

    def _convert(self, field: _Field, mark: str | None, given: bool) -> Floats:
        numbers = numerals.to_floats(field.text, mark or ".")
        self._report(field.column, np.isinf(numbers), "is too large to compute with; correct it")
        if mark is None:
            self._report(field.column, numerals.ambiguous(field.text, ".,"), _AMBIGUOUS)
        else:
            cause = f"does not fit the file's decimal mark, '{mark}'; write all numbers alike"
            self._report(field.column, numerals.contradicts(field.text, mark), cause)
            if not given:
                self._report(field.column, self._out_of_line(field.text, np.abs(numbers), mark), _AMBIGUOUS)
        return numbers

    def _out_of_line(self, text: str, sizes: Floats, mark: str) -> Mask:
        """Numbers that the file's mark puts a thousandfold off their column, which are likely slips."""
        grouped = numerals.ambiguous(text, numerals.other_mark(mark))
        others = sizes[~grouped & ~np.isnan(sizes)]
        doubtful: Mask = grouped & (sizes / _FAR_OFF > others.max(initial=0)) & (others.size > 0)
        whole = others[others == np.floor(others)]
        if 2 * whole.size > others.size and (mark, self._delimiter) != (".", ","):
            doubtful |= numerals.ambiguous(text, mark) & (sizes < np.sort(whole)[whole.size // 2] / _FAR_OFF)
        return doubtful

    def check_results(self, flags: list[int]) -> None:
        column = next(self._chosen[role] for role in ("value", "lower", "upper") if role in self._chosen)
        self._report(
            column, self.exact & self.bounded, "is a value, but the row has a limit too; keep one of them"
        )
        crossed = self.numbers["lower"] >= self.numbers["upper"]
        self._report(column, crossed, "the lower limit is not below the upper one; swap or correct them")
        for flag in flags:
            flagged = np.array([cell.lower() in _YES for cell in self._body.text(flag)])
            cause = "marks a limit, but the value's cell does not; write limits there like <0.5 or >41000"
            self._report(flag, flagged & self.exact, cause)

    def standard_errors(self, coverage: float | None) -> Floats:
        column = self._chosen["error" if "error" in self._chosen else "value"]
        error, used = self.numbers["error"], self.exact | self.bounded
        self._report(
            column, used & (error <= 0), "gives an error that is not positive; give the standard deviation"
        )
        missing = self.exact & np.isnan(error)
        cause = f"the result has no error; add it, or ignore all errors with {option('error', NO_COLUMN)}"
        for row in np.flatnonzero(missing & ~self.faulty):
            self._problems.add_line(self._body.lines[row], cause, self._body.head.title(column))
        factor = np.full_like(error, coverage or 1.0)
        if "coverage" in self._chosen:
            factor = self.numbers["coverage"]
            unusable = used & ~np.isnan(error) & ~(factor >= 1)
            self._report(
                self._chosen["coverage"], unusable, "the coverage factor must be a number, at least 1"
            )
        standard: Floats = error / np.where(factor >= 1, factor, np.nan)
        return standard
