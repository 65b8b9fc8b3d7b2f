"""Picks replicates out of a batch."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from condbias._problem import Problem
from condbias._types import Array, Positions


def own_arrays(problem: Problem) -> dict[str, Array]:
    """The inputs that differ from one replicate to the next."""
    given = {field.name: getattr(problem, field.name) for field in fields(problem) if field.init}
    return {
        name: array
        for name, array in given.items()
        if isinstance(array, np.ndarray) and array.ndim > 1 and len(array) == problem.replicates > 1
    }


def select(problem: Problem, rows: Positions, replicates: int = 1) -> Problem:
    """A batch of `replicates`, whose inputs are those of `rows`: one for each, or one that they share."""
    own: dict[str, Any] = {name: array[rows] for name, array in own_arrays(problem).items()}
    return replace(problem, replicates=replicates, **own)
