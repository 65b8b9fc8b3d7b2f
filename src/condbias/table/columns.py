"""Decide which column plays which part."""

import math
import re
from collections.abc import Callable, Mapping

from condbias.table import names
from condbias.table.cells import Parts, parse_number, parse_result
from condbias.table.header import Head
from condbias.table.marks import roughly
from condbias.table.problems import Problems, listing, option, quote

NO_COLUMN = "none"
LIMIT_SIGNS = frozenset(["<", ">", "<=", ">=", "≤", "≥"])


def _choices(head: Head, columns: list[int] | None = None) -> str:
    return listing(map(head.title, range(len(head.names)) if columns is None else columns))


def locate(head: Head, name: str, role: str, problems: Problems) -> int | None:
    """The column that an option names: as spelt, else in any case, else by a number such as #3."""
    spelt = " ".join(name.split())
    found = [column for column, own in enumerate(head.names) if own == spelt]
    found = found or [column for column, own in enumerate(head.names) if names.key(own) == names.key(name)]
    if not found and re.fullmatch(r"#[1-9][0-9]{0,5}", spelt) and int(spelt[1:]) <= len(head.names):
        return int(spelt[1:]) - 1
    if len(found) == 1:
        return found[0]
    cause = f"several columns are named {quote(name)}" if found else f"there is no column {quote(name)}"
    problems.add(f"{cause}; give {option(role)} one of {_choices(head, found or None)}")
    return None


class _Chooser:
    def __init__(self, head: Head, problems: Problems) -> None:
        self.head = head
        self.problems = problems
        self.chosen: dict[str, int] = {}

    def free(self, fits: Callable[[str], bool]) -> list[int]:
        taken = self.chosen.values()
        return [column for column, name in enumerate(self.head.names) if column not in taken and fits(name)]

    def take(self, role: str, found: list[int]) -> None:
        if len(found) == 1:
            self.chosen[role] = found[0]
        elif found:
            self.problems.add(
                f"several columns could hold the {role}: {_choices(self.head, found)}; "
                f"choose with {option(role)}"
            )

    def value(self) -> None:
        found = self.free(names.is_value)
        if len(found) > 1:
            # "age ±" beside "age" holds errors, and "date" may be the day of measurement.
            found = [column for column in found if "±" not in self.head.names[column]] or found
            found = [column for column in found if self.head.has_numbers(column)] or found
        self.take("value", found)
        if not found:
            self.problems.add(
                f"no column has a usual name for the values; "
                f"give {option('value')} one of {_choices(self.head)}"
            )

    def error(self, has_coverage: bool) -> None:
        head, value = self.head, self.chosen.get("value")
        value_name = "" if value is None else head.names[value]
        value_in_percent = value is not None and names.is_percentage(head.descriptions[value])
        found = [
            column
            for column in self.free(lambda name: names.is_error(name, value_name))
            if value_in_percent or not names.is_percentage(head.descriptions[column])
            # In "age, error, d13C" the error is not that of d13C.
            if value in (None, column - 1) or column == 0 or not names.is_value(head.names[column - 1])
        ]
        suited = [column for column in found if names.is_expanded(head.descriptions[column]) == has_coverage]
        self.take("error", suited or found)

    def lab(self) -> None:
        # Groups or samples may themselves be laboratories, so a column in use is not ruled out.
        found = [column for column, name in enumerate(self.head.names) if names.is_lab(name)]
        plain = [column for column in found if names.is_plain_lab(self.head.names[column])]
        self.take("lab", plain[:1] or found)

    def label(self) -> None:
        for column in self.free(names.is_label):
            cells = [cell for cell in self.head.sample(column) if cell]
            if 2 * len(set(cells)) > len(cells):
                self.chosen["label"] = column
                return
        if "lab" in self.chosen:
            self.chosen["label"] = self.chosen["lab"]


def choose_columns(
    head: Head, asked: Mapping[str, str], has_coverage: bool, problems: Problems
) -> dict[str, int]:
    """The column of each role, from the options and otherwise from the usual headers."""
    chooser = _Chooser(head, problems)
    for role, name in asked.items():
        if name == NO_COLUMN and role in ("error", "lab"):
            continue
        if (column := locate(head, name, role, problems)) is not None:
            chooser.chosen[role] = column
    if "value" not in asked and (asked.keys().isdisjoint(("lower", "upper")) or chooser.free(names.is_value)):
        chooser.value()
    if "error" not in asked:
        chooser.error(has_coverage)
    if "lab" not in asked:
        chooser.lab()
    if "label" not in asked:
        chooser.label()
    numeric = [column for role, column in chooser.chosen.items() if role in Parts._fields]
    if len(set(numeric)) < len(numeric):
        problems.add(f"values, errors and limits need a column each; the columns are {_choices(head)}")
    return chooser.chosen


def censoring_flags(head: Head) -> list[int]:
    """Columns that say, apart from the number, that it is only a limit."""
    return [
        column
        for column, name in enumerate(head.names)
        if names.is_censoring_flag(name) or _holds_bare_sign(head, column)
    ]


def _holds_bare_sign(head: Head, column: int) -> bool:
    # Searching the joined cells is quicker than looking each one up, and most columns have no sign.
    joined = "".join(head.samples[column])
    return any(map(joined.__contains__, "<>≤≥")) and not LIMIT_SIGNS.isdisjoint(head.sample(column))


def _looks_like_errors(head: Head, column: int, value: int) -> bool:
    """Whether a column holds positive numbers that are mostly smaller than the values."""
    errors = [(parse_number(cell) or Parts()).value for cell in head.sample(column)]
    values = [(parse_result(cell) or Parts()).value for cell in head.sample(value)]
    for mark in ".,":
        numbers = [roughly(error, mark) for error in errors]
        sizes = [abs(roughly(own, mark)) for own in values]
        smaller = sum(number < size for number, size in zip(numbers, sizes, strict=True))
        if not any(number < 0 for number in numbers) and 2 * smaller > sum(map(math.isfinite, sizes)):
            return True
    return False


def check_overlooked_errors(head: Head, chosen: Mapping[str, int], problems: Problems) -> None:
    """For a table that gave no errors: fitting it unweighted must not be an accident."""
    value = chosen.get("value")
    suspects = [
        column
        for column, name in enumerate(head.names)
        if column not in chosen.values()
        if (names.may_be_error(name) and any(re.search(r"\d", cell) for cell in head.sample(column)))
        or (value == column - 1 and not names.is_count(name) and _looks_like_errors(head, column, column - 1))
    ]
    if suspects:
        problems.add(
            f"no errors were found, but {_choices(head, suspects)} may hold them; name the column with "
            f"{option('error')}, or give equal weights with {option('error', NO_COLUMN)}"
        )


def check_standard_errors(head: Head, column: int, has_coverage: bool, problems: Problems) -> None:
    """Errors are taken for standard deviations only if the header does not say otherwise."""
    description, title = head.descriptions[column], quote(head.title(column))
    if names.is_relative(description):
        problems.add(f"column {title} holds relative errors; give errors in the units of the values")
    beside_factor = any(map(names.is_coverage, head.names)) and not names.is_standard(description)
    in_title = names.speaks_of_expanded(head.preamble) and not names.is_one_sigma(description)
    if not has_coverage and (names.is_expanded(description) or beside_factor or in_title):
        problems.add(
            f"column {title} seems to hold expanded uncertainties; give {option('coverage')} their coverage "
            "factor, such as 2, or the column that holds it; give 1 if they are standard deviations"
        )
