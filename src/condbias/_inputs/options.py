"""Arguments that are one word or one number."""

from __future__ import annotations

import operator
import os
from typing import Any

import numpy as np

from condbias._display.text import quote
from condbias._inputs.numbers import as_numbers
from condbias._kernels.figures import LIMIT


def choice(given: Any, name: str, options: tuple[str, ...]) -> str:
    if not isinstance(given, str) or given not in options:
        raise ValueError(f"{name} is {quote(given)}. Choose from: {', '.join(map(repr, options))}.")
    return given


def whole_number(given: Any, name: str, least: int) -> int:
    try:
        number = operator.index(given)
    except TypeError:
        number = least - 1
    if number < least:
        raise ValueError(f"{name} is {quote(given)}. It must be a whole number, at least {least}.")
    return number


def positive_number(given: Any, name: str, pointer: str = "") -> float:
    number = _one_number(given, name, pointer)
    if not 1 / LIMIT <= number <= LIMIT:
        raise ValueError(f"{name} is {number:g}. It must be positive, from {1 / LIMIT:g} to {LIMIT:g}.")
    return number


def fraction(given: Any, name: str) -> float:
    number = _one_number(given, name)
    if not 0 < number < 1:
        raise ValueError(
            f"{name} is {number:g}. It must be a fraction between 0 and 1, such as 0.95 for 95%."
        )
    return number


def _one_number(given: Any, name: str, pointer: str = "") -> float:
    array = as_numbers(given, name)
    if array.ndim:
        raise ValueError(f"{name} is one number, not an array. {pointer}".rstrip())
    return float(array)


def worker_count(workers: Any) -> int:
    """-1 means one for each processor that this process may use."""
    if type(workers) is int and workers > 0:
        return workers
    if isinstance(workers, int | np.integer) and workers == -1:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return whole_number(workers, "workers", 1)
