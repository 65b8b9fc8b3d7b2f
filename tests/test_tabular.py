import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from condbias._display.tabular import Tabular, format_columns


class Table(Tabular):
    def __init__(self, **columns):
        self._columns = {name: np.asarray(column) for name, column in columns.items()}

    def columns(self):
        return self._columns


def test_text_goes_left_and_numbers_right():
    table = Table(label=["AMS", "L"], n=[5, 12], bias=[-12.34567, np.nan])
    assert repr(table) == "label   n    bias\nAMS     5  -12.35\nL      12     NaN"


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([0.1, 0.25], ["0.10", "0.25"]),
        ([38200.0, 450.0], ["38200", "450"]),
        ([35720.2987, 35721.4411], ["35720.30", "35721.44"]),
        ([1e9 + 0.25, 1e9 + 0.5], ["1000000000.25", "1000000000.50"]),
        ([1.00001, 1.00002, 2.0], ["1.00001", "1.00002", "2.00000"]),
        ([0.95, 0.00012345], ["0.95000", "0.00012"]),
        ([1.23456e-12, 3.0], ["1.235e-12", "3"]),
        ([0.1 + 0.2, 0.3], ["0.3000", "0.3000"]),
        ([-0.0, np.inf], ["0", "inf"]),
    ],
)
def test_figures(values, texts):
    assert repr(Table(x=values)).split()[1:] == texts


@given(st.lists(st.floats(), max_size=8), st.integers(1, 12))
def test_any_floats_fit_the_page(values, count):
    names = [f"column_{k}" for k in range(count)]
    text = repr(Table(label=np.full(len(values), "x" * 200), **dict.fromkeys(names, values)))
    assert max(map(len, text.splitlines())) <= 80
    assert set(names) <= set(text.split())


def test_a_huge_batch_is_elided_without_being_built():
    bias = np.broadcast_to([1.5, 2.5], (10**11, 2))
    assert format_columns({"label": np.array(["a", "b"]), "bias": bias}, max_rows=3).splitlines() == [
        "  replicate  label  bias",
        "          0  a       1.5",
        "          0  b       2.5",
        "        ...  ...     ...",
        "99999999999  b       2.5",
        "[3 of 200,000,000,000 rows]",
    ]


def test_a_batch_is_exported_in_long_form():
    frame = Table(label=["a", "b"], bias=[[1.0, 2.0], [3.0, 4.0]]).to_pandas()
    assert frame.to_dict("list") == {"replicate": [0, 0, 1, 1], "label": list("abab"), "bias": [1, 2, 3, 4]}


def test_labels_stay_text():
    table = Table(**{"<b>": ["<script>\x1b[2J\n"]})
    assert "\x1b" not in repr(table)
    assert len(repr(table).splitlines()) == 2
    assert "<th>&lt;b&gt;</th>" in table._repr_html_()
    assert "<td>&lt;script&gt;" in table._repr_html_()
