from condbias._problems.linear import LinearProblem
from condbias._problems.stratified import StratifiedProblem
from condbias._types import Array, Floats, Poll

COLUMN_NAMES: tuple[str, ...]

def of_strata(
    problem: StratifiedProblem,
    outputs: dict[str, Array],
    tau: Floats | None,
    start: int,
    stop: int,
    poll: Poll,
) -> None: ...
def of_regression(
    problem: LinearProblem, outputs: dict[str, Array], start: int, stop: int, poll: Poll
) -> None: ...
