"""Turns users' arguments into what the kernels read."""

from condbias._inputs.frames import check_index, check_order, pandas_names
from condbias._inputs.labels import as_labels, as_selection, factorize
from condbias._inputs.numbers import as_numbers
from condbias._inputs.options import choice, fraction, positive_number, whole_number, worker_count
from condbias._inputs.units import Units

__all__ = [
    "Units",
    "as_labels",
    "as_numbers",
    "as_selection",
    "check_index",
    "check_order",
    "choice",
    "factorize",
    "fraction",
    "pandas_names",
    "positive_number",
    "whole_number",
    "worker_count",
]
