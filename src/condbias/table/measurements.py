"""Turn the numeric columns into values, errors and limits, and check each row."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from condbias._kernels.numerals import AMBIGUOUS, PROVES, Numerals, read_column
from condbias._types import Flags, Floats
from condbias.table import marks, names
from condbias.table.body import Body
from condbias.table.cells import Parts, parse_number, parse_result, why_unreadable
from condbias.table.columns import LIMIT_SIGNS, NO_COLUMN
from condbias.table.problems import Problems, option

_ROLES = ("value", "error", "lower", "upper", "coverage")
_DECIMAL = f"{option('decimal', 'point')} or {option('decimal', 'comma')}"
_AMBIGUOUS = (
    f"could have a decimal mark or a thousands separator; name the file's decimal mark with {_DECIMAL}"
)
_NO_ERROR = f"the result has no error; add it, or ignore all errors with {option('error', NO_COLUMN)}"
_YES = LIMIT_SIGNS | {"true", "yes", "y", "t", "1"}
_NAN = np.float64(np.nan).tobytes()


def absent(size: int) -> Floats:
    """NaN for every row, in no memory."""
    return np.ndarray(size, np.float64, _NAN, 0, (0,))


class _Field(NamedTuple):
    """One of the numbers that a column can hold."""

    role: str
    column: int
    numerals: Numerals


class Measurements:
    """The `numbers` of each role that has any, NaN where absent. `used` marks the rows with a result."""

    def __init__(self, body: Body, chosen: Mapping[str, int], mark: str | None, problems: Problems) -> None:
        self._body, self._chosen, self._problems = body, chosen, problems
        self._reported = np.zeros(len(body.lines), dtype=bool)
        self._inline_errors = False
        self.numbers: dict[str, Floats] = {}
        fields = [field for role in _ROLES if role in chosen for field in self._fields(role)]
        given = mark is not None
        if not given:
            ages = "value" in chosen and names.is_age(body.head.descriptions[chosen["value"]])
            mark = marks.decimal_mark([field.numerals for field in fields], body.head.delimiter, ages)
        for field in fields:
            self._merge(field, self._convert(field, mark, given))
        self._exact, self._bounded = self._holding("value"), self._holding("lower", "upper")
        self.used: Flags = self._exact | self._bounded

    def _report(self, column: int, rows: Flags, cause: str) -> None:
        """Each row is reported once, for its first fault."""
        if np.count_nonzero(rows):
            self._body.report(self._problems, column, np.flatnonzero(rows & ~self._reported).tolist(), cause)
            self._reported |= rows

    def _holding(self, *roles: str) -> Flags:
        """The rows that have a number in any of these roles."""
        rows = np.zeros(len(self._reported), dtype=bool)
        for role in self.numbers.keys() & roles:
            rows |= self.numbers[role] == self.numbers[role]
        return rows

    def _fields(self, role: str) -> list[_Field]:
        column, results = self._chosen[role], role == "value"
        cells = self._body.cells[column]

        def unreadable(row: int) -> None:
            self._body.report(self._problems, column, [row], why_unreadable(cells.cell(row)))
            self._reported[row] = True

        parts = read_column(cells, results, parse_result if results else parse_number, unreadable)
        self._inline_errors |= parts[1] is not None
        roles = Parts._fields if results else [role]
        return [_Field(own, column, part) for own, part in zip(roles, parts, strict=False) if part]

    def _convert(self, field: _Field, mark: str | None, given: bool) -> Floats:
        _, column, numerals = field
        numbers = marks.read_with(numerals, mark or ".")
        self._report(column, np.isinf(numbers), "is too large to compute with; correct it")
        if mark is None:
            self._report(column, np.isin(numerals.forms, list(AMBIGUOUS.values())), _AMBIGUOUS)
            return numbers
        if numerals.count(contrary := PROVES[marks.OTHER[mark]]):
            cause = f"does not fit the file's decimal mark, '{mark}'; write all numbers alike"
            self._report(column, numerals.forms == contrary, cause)
        doubtful = None if given else marks.out_of_line(numerals, numbers, mark, self._body.head.delimiter)
        if doubtful is not None:
            self._report(column, doubtful, _AMBIGUOUS)
        return numbers

    def _merge(self, field: _Field, new: Floats) -> None:
        """An error or a limit may stand both in the value's cell and in a column of its own."""
        old = self.numbers.setdefault(field.role, new)
        if old is not new:
            cause = "disagrees with the value's cell; keep one of them"
            self._report(field.column, (new < old) | (new > old), cause)
            np.copyto(old, new, where=~np.isnan(new))

    def check_results(self, flags: list[int]) -> None:
        chosen, numbers = self._chosen, self.numbers
        column = chosen["value" if "value" in chosen else "lower" if "lower" in chosen else "upper"]
        if "lower" in numbers or "upper" in numbers:
            cause = "is a value, but the row has a limit too; keep one of them"
            self._report(column, self._exact & self._bounded, cause)
        if "lower" in numbers and "upper" in numbers:
            cause = "the lower limit is not below the upper one; swap or correct them"
            self._report(column, numbers["lower"] >= numbers["upper"], cause)
        for flag in flags:
            signs = {cell for cell in set(self._body.text(flag)) if cell.lower() in _YES}
            cause = "marks a limit, but the value's cell does not; write limits there like <0.5 or >41000"
            self._report(flag, self._body.holding(flag, signs) & self._exact, cause)

    def error_columns(self) -> list[int]:
        """The column of errors, and that of values if any of its cells has an error too."""
        roles = ("error", "value") if self._inline_errors else ("error",)
        return [self._chosen[role] for role in roles if role in self._chosen]

    def standard_errors(self, coverage: float | None) -> Floats:
        body, size, column = self._body, len(self.used), self.error_columns()[0]
        error = self.numbers["error"] if "error" in self.numbers else absent(size)
        if np.count_nonzero(error > 0) < size:
            cause = "gives an error that is not positive; give the standard deviation"
            self._report(column, self.used & (error <= 0), cause)
            for line in body.lines[self._exact & np.isnan(error) & ~self._reported].tolist():
                self._problems.add_line(line, _NO_ERROR, body.head.title(column))
        if "coverage" not in self._chosen:
            return error if coverage is None else error / coverage
        factor = self.numbers.get("coverage", absent(size))
        unusable = self.used & ~np.isnan(error) & ~(factor >= 1)
        self._report(self._chosen["coverage"], unusable, "the coverage factor must be a number, at least 1")
        standard: Floats = error / np.where(factor >= 1, factor, np.nan)
        return standard
