"""Checks of the numbers and options that a study is given."""

import math
from numbers import Real
from typing import Any

import numpy as np


def number(name: str, value: Any, minimum: float = -math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, not {value}.")
    if value < minimum:
        raise ValueError(f"{name} must be at least {minimum:g}, not {value}.")
    return float(value)


def positive(name: str, value: Any) -> float:
    if number(name, value) <= 0:
        raise ValueError(f"{name} must be positive, not {value}.")
    return float(value)


def whole(name: str, value: Any, minimum: float = 1) -> int:
    """A whole number, which may be written as a float such as 1e6."""
    if not number(name, value, minimum).is_integer():
        raise ValueError(f"{name} must be a whole number, not {value}.")
    return int(value)


def option(name: str, value: Any, *valid: str) -> None:
    if not isinstance(value, str) or value not in valid:
        raise ValueError(f"{name} must be {' or '.join(map(repr, valid))}, not {value!r}.")


def generator(rng: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise ValueError(f"rng must be a NumPy Generator or a whole number from 0, not {rng!r}.") from None
