from condbias._problems.base import Problem
from condbias._types import Flags, Floats, Poll

def of_strata(
    problem: Problem,
    chosen: Flags | None,
    coef: Floats | None,
    out: Floats,
    start: int,
    stop: int,
    poll: Poll,
) -> None: ...
def of_regression(
    problem: Problem,
    chosen: Flags | None,
    coef: Floats | None,
    out: Floats,
    start: int,
    stop: int,
    poll: Poll,
) -> None: ...
def group_shares(problem: Problem, out: Floats, start: int, stop: int, poll: Poll) -> None: ...
