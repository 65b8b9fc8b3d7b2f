"""The compiled reader of numerals, against float() and the grammar of cells."""

import math
import random
from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from condbias._kernels.delimited import Delimited
from condbias._kernels.numerals import AMBIGUOUS, PROVES, WHOLE, is_plain, read_column
from condbias.table.cells import parse_number, parse_result


def read(cells, results=True, parse=parse_result):
    """The numerals of each part, and the unreadable rows."""
    text = Delimited("".join(f"x|{cell}\n" for cell in cells).encode())
    column, unreadable = text.body("|", 1, ["", ""], {1}, 2, None)[1][1], []
    return read_column(column, results, parse, unreadable.append), unreadable


def random_numeral(draw):
    digits = "".join(draw.choices("0123456789", k=draw.randint(1, 24)))
    cut = draw.randint(1, len(digits))
    zeros = "0" * draw.choice([0, 0, 5])
    number = (
        f"{zeros}{digits[:cut]}.{digits[cut:]}".rstrip(".") if draw.random() < 0.8 else f"0.{zeros}{digits}"
    )
    exponent = draw.choice(["", f"e{draw.randint(-25, 25)}", f"E{draw.randint(-340, 320):+}"])
    return draw.choice(["", "-", "+"]) + number + exponent


def near_a_tie(draw):
    low = draw.uniform(1, 10) * 10.0 ** draw.randint(-5, 38)
    return f"{(Decimal(low) + Decimal(math.nextafter(low, math.inf))) / 2:.{draw.randint(15, 19)}e}"


EDGES = ["-0", "0e999", "5e-324", "2e-324", "1.7976931348623158e308", "1e309", "1e22", "1e23", "9" * 19]
EDGES += [
    str(2**53 + 1),
    str(2**63 + 1024),
    str(2**64),
    f"1e{2**64}",
    "1e-0000000000001",
    f"0.{'0' * 30}1e31",
]


@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize("make", [random_numeral, near_a_tie])
def test_every_bit_agrees_with_float(make, mark):
    draw = random.Random(mark)
    numerals = [make(draw) for _ in range(10_000)] + EDGES
    (found, *_), _ = read([numeral.replace(".", mark) for numeral in numerals], parse=None)
    assert_array_equal(found.values.view(np.int64), np.array(list(map(float, numerals))).view(np.int64))


@pytest.mark.parametrize(
    ("form", "numbers"),
    [
        (WHOLE, {"12": 12, "-350": -350}),
        (AMBIGUOUS["."], {"1.234": 1.234, "-999.000": -999}),
        (AMBIGUOUS[","], {"41,000": 41}),
        (PROVES["."], {"0.123": 0.123, "1234.567": 1234.567, "1.234e3": 1234, ".5": 0.5, "5.": 5}),
        (PROVES["."], {"1,234,567": 1234567, "1,234.5": 1234.5, "1 234.567": 1234.567}),
        (PROVES[","], {"2,5": 2.5, "1.234.567": 1234567, "1.234,5": 1234.5, "1'234,567": 1234.567}),
    ],
)
def test_what_a_numeral_shows_of_the_mark(form, numbers):
    (found, *_), _ = read([*numbers, "7", "41 000", "12e3", ""])
    assert found.values[: len(numbers)].tolist() == list(numbers.values())
    assert found.count(form) == len(numbers)
    assert np.flatnonzero(found.forms == form).tolist() == list(range(len(numbers)))


@pytest.mark.parametrize(("results", "parse"), [(True, parse_result), (False, parse_number)])
def test_usual_cells_are_read_as_the_grammar_reads_them(results, parse):
    draw = random.Random(0)
    pieces = [*"0123456789.,  <>=+-±e", "000", "+/-", "..", "12", "3.5"]
    cells = ["".join(draw.choices(pieces, k=draw.randrange(7))) for _ in range(20_000)] + ["1" * 201]
    assert all(parse(cell).value == cell for cell in cells if is_plain(cell))
    quick, unreadable = read(cells, results, parse)
    # No cell that starts with a tab is usual.
    slow, expected = read([f"\t{cell}" for cell in cells], results, parse)
    assert unreadable == expected
    assert list(map(bool, quick)) == list(map(bool, slow)) == [True, results, results, results]
    for one, other in zip(filter(None, quick), filter(None, slow), strict=True):
        assert_array_equal(one.values, other.values)
        assert_array_equal(one.forms, other.forms)
