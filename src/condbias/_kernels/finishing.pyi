from condbias._problem import Problem
from condbias._types import Array, Floats, Positions

LEAST_SHARE: float
OUTCOME_FIELDS: tuple[str, ...]

def symmetrise(matrix: Floats, work: Floats) -> tuple[int, int]: ...
def check_units(
    problem: Problem, start: int, lower: Floats, upper: Floats, status: Array, culprit: Positions
) -> None: ...
def scales(problem: Problem, rss: Floats, dof: Floats, sigma: Floats, scale: Floats) -> None: ...
def report(
    problem: Problem,
    outputs: dict[str, Array],
    replicates: Positions,
    wholes: Floats,
    outcomes: Floats,
    failed: Array,
) -> None: ...
