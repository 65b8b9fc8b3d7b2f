from collections.abc import Sequence
from typing import Any

from condbias._problems.base import Problem
from condbias._types import Array

COLUMN_NAMES: tuple[str, ...]
LIMIT: float

def new_outputs(problem: Problem, names: Sequence[str], width: int) -> dict[str, Array]: ...
def read_only(array: Array) -> Array: ...
def shaped(problem: Problem, rows: Array) -> Any: ...
