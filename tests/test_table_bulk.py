"""Reading in bulk gives what reading row by row and cell by cell gives."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from condbias.table import TableError, read_table

PLAIN = ["a,1,2", "b,-2.5,1e3", '"c","3","4"', " d ,7,0.25"]
ODD = [
    "",
    ",,",
    " ,5,1",
    "id,age,error",
    "# note",
    "e,>4,",
    "e,,",
    "e,4",
    "e,1,2,",
    '"e\nf",1,2',
    'e,"1\n",2',
]
BAD = ["e,1,2,3", "e;1;2", '"e,1,2', '",1,2', "e,Modern,1", 'e,"1\n2",1', "e,٣,1", "e,1_0,1", "e,1e999,1"]


def outcome(text):
    try:
        table = read_table(io.BytesIO(text.encode()))
    except TableError as error:
        return str(error)
    return repr([column.tolist() for column in table.columns().values()]), table.skipped_lines


@given(
    st.lists(st.sampled_from(PLAIN * 6 + ODD), min_size=1, max_size=30),
    st.lists(st.sampled_from(BAD), max_size=2),
    st.integers(1, 7),
    st.randoms(),
)
def test_bulk_equals_one_at_a_time(rows, bad, size, random):
    text = "\n".join(["id,age,error", *PLAIN, *random.sample(rows + bad, len(rows + bad))])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("condbias.table.source.BLOCK_ROWS", size)
        in_bulk = outcome(text)
        patch.setattr("condbias.table.source.BLOCK_ROWS", 1)
        patch.setattr("condbias.table.body._is_plain", lambda head, rows: False)
        patch.setattr("condbias.table.measurements.rows_to_parse", lambda cells: range(len(cells)))
        assert in_bulk == outcome(text)


def test_a_long_file_keeps_every_bit_and_line():
    rng = np.random.default_rng(0)
    values = rng.standard_normal(3000) * 10.0 ** rng.integers(-30, 30, 3000)
    rows = [f"r{row},{value!r}" for row, value in enumerate(values.tolist())]
    # The line break falls on the edge of a block.
    rows[510] = rows[510].replace("r510", '"r\n510"')
    rows[1000:1000] = ["x,", "y,", "z,", ""]
    table = read_table(io.BytesIO("\n".join(["id,value", *rows]).encode()))
    assert_array_equal(table.value, values)
    assert table.line.tolist() == [*range(2, 513), *range(514, 1003), *range(1007, 3007)]
    assert table.skipped_lines == (1003, 1004, 1005)
